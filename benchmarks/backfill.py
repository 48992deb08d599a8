"""Time and memory of `doable backfill` on a large Takeout mbox, beside merely parsing it."""

import argparse
import base64
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from textwrap import fill
from zoneinfo import ZoneInfo

ME = "ada@example.org"
ZONE = ZoneInfo("Europe/Berlin")
START, SPAN = datetime(2014, 1, 1, tzinfo=UTC), timedelta(days=3650)
WORDS = "the of and budget meeting draft please thanks next week report could we you review plan it is"
LEAST_SPEEDUP, MOST_MEGABYTES = 3, 500
PARSE = "import mailbox, sys\nfor message in mailbox.mbox(sys.argv[1], create=False): pass"


class Writer:
    """A fifth of the mail is sent, a tenth answers it, and the rest is letters and newsletters."""

    def __init__(self, count: int) -> None:
        self.count, self.random = count, Random(0)
        self.texts = [self.prose(self.random.randint(10, 250)) for _ in range(500)]
        self.noise = base64.encodebytes(self.random.randbytes(3_000_000)).decode()

    def prose(self, words: int) -> str:
        return fill(" ".join(self.random.choices(WORDS.split(), k=words))) + self.random.choice("..?")

    def messages(self) -> Iterator[str]:
        unanswered: list[tuple[int, str]] = []
        for number in range(self.count):
            contact = f"person{int(self.random.paretovariate(0.4)) % 5000}@company{number % 3}.example"
            draw = self.random.random()
            if draw < 0.2:
                unanswered = [*unanswered[-5:], (number, contact)]
                yield self.message(number, ME, contact, number)
            elif draw < 0.3 and unanswered:
                parent, contact = unanswered.pop()
                yield self.message(number, contact, ME, parent)
            else:
                yield self.message(
                    number, contact if draw < 0.5 else f"news@shop{number % 300}.example", ME, number
                )

    def message(self, number: int, sender: str, to: str, thread: int) -> str:
        moment = START + SPAN * (number + self.random.random()) / self.count
        date = format_datetime(moment.astimezone(ZONE))
        headers = [
            f"From {10**18 + number}@xxx {moment:%a %b %d %H:%M:%S +0000 %Y}",
            f"X-GM-THRID: {10**18 + thread}",
            f"X-Gmail-Labels: {'Sent' if sender == ME else 'Inbox,Opened'}",
        ]
        if sender != ME:
            signature = self.noise[: 77 * 5].replace("\n", "\n        ").rstrip()
            headers += [
                f"Delivered-To: {ME}",
                *(f"Received: from mx{hop}.example by mx.example.org;\n        {date}" for hop in range(3)),
                *(
                    f"{name}: v=1; b={signature}"
                    for name in ("ARC-Seal", "ARC-Message-Signature", "DKIM-Signature")
                ),
                f"Return-Path: <{sender}>",
                "Authentication-Results: mx.example.org;\n       dkim=pass;\n       spf=pass",
            ]
        if thread != number:
            headers += [f"In-Reply-To: <{thread}@mail.example>", f"References: <{thread}@mail.example>"]
        subject = f"{'Re: ' * (thread != number)}Plans for item {thread}"
        headers += [
            "MIME-Version: 1.0",
            f"Date: {date}",
            f"Message-ID: <{number}@mail.example>",
            f"Subject: {'=?UTF-8?Q?Gr=C3=BC=C3=9Fe?= ' * (thread % 10 == 0)}{subject}",
            f'From: "{sender.partition("@")[0].title()}" <{sender}>',
            f"To: {to}",
        ]
        return "\n".join([*headers, self.body(newsletter=sender.startswith("news"))])

    def body(self, *, newsletter: bool) -> str:
        text = self.random.choice(self.texts)
        html = f'<div style="font-family:sans-serif">{text}</div>\n' * (10 if newsletter else 1)
        body = multipart("alternative", f"{TEXT.format('plain')}{text}", f"{TEXT.format('html')}{html}")
        if self.random.random() > 0.03:
            return body
        size = min(int(self.random.lognormvariate(6.6, 1.2)) * 77, len(self.noise))
        return multipart("mixed", body, ATTACHMENT + self.noise[:size])


TEXT = 'Content-Type: text/{}; charset="UTF-8"\n\n'
ATTACHMENT = (
    "Content-Type: application/pdf\nContent-Disposition: attachment; filename=a.pdf\n"
    "Content-Transfer-Encoding: base64\n\n"
)


def multipart(kind: str, *parts: str) -> str:
    inner = "".join(f"--{kind}\n{part}\n" for part in parts)
    return f'Content-Type: multipart/{kind}; boundary="{kind}"\n\n{inner}--{kind}--\n\n'


def measure(*command: str | Path) -> tuple[float, float, float, str]:
    """Seconds on the clock and on the processor, peak megabytes, and the output."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=200_000)
    count = parser.parse_args().messages
    doable = Path(sys.executable).with_name("doable")
    with TemporaryDirectory() as folder:
        path, workspace = Path(folder) / "mail.mbox", Path(folder) / "workspace"
        print(f"Writing {count:,} messages", file=sys.stderr)
        with path.open("w", newline="\r\n") as file:
            file.writelines(Writer(count).messages())
        os.sync()  # or the first to be timed would share the machine with the writing
        measure(doable, "init", "--workspace", workspace)
        print("Backfilling", file=sys.stderr)
        ours = measure(doable, "backfill", path, "--workspace", workspace, "--json")
        print("Parsing with the standard library", file=sys.stderr)
        standard = measure(sys.executable, "-c", PARSE, path)
        megabytes, events = path.stat().st_size / 1e6, json.loads(ours[3])["added"]
    print(f"{count:,} messages, {megabytes:,.0f} MB, {events:,} events")
    for name, (seconds, processor, peak, _) in (("doable backfill", ours), ("mailbox and email", standard)):
        print(f"{name:18} {seconds:6.1f} s {processor:6.1f} s of processor {peak:5.0f} MB")
    print(
        f"{standard[0] / ours[0]:.1f} times as fast ({standard[1] / ours[1]:.1f} in processor time). "
        f"The target at full size: {LEAST_SPEEDUP} times, in under {MOST_MEGABYTES} MB."
    )


if __name__ == "__main__":
    main()
