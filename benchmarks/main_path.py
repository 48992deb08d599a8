"""Seconds for each step of the main path, as a new process and again inside one that is running."""

import argparse
import json
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.harness import scratch

OUTCOME = "reply_received"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mails", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with scratch() as bench:

        def timed(label: str, command: str, in_process=None) -> dict:
            line = [
                Path(sys.executable).with_name("doable"),
                *command.split(),
                "--json",
                "--workspace",
                bench.workspace.root,
            ]
            start = time.perf_counter()
            printed = subprocess.run(line, stdout=subprocess.PIPE, check=True).stdout
            report = f"{label:28}{time.perf_counter() - start:7.2f}"
            if in_process:
                in_process()
                start = time.perf_counter()
                in_process()
                report += f"{time.perf_counter() - start:9.3f}"
            print(report, flush=True)
            return json.loads(printed)

        start, mbox = time.perf_counter(), bench.workspace.root / "mail.mbox"
        subprocess.run([sys.executable, "-c", "import pymc"], check=True)
        print(f"{'baseline: import pymc':28}{time.perf_counter() - start:7.2f}")
        timed("init", "init")
        timed("simulate", f"simulate email --rows {arguments.mails} --seed {arguments.seed} --output {mbox}")
        timed("backfill", f"backfill {mbox}")
        timed("backfill again", f"backfill {mbox}")
        fit = timed("fit", f"fit email --seed {arguments.seed}")
        print(
            f"  least ESS {fit['min_ess']:.0f}, R-hat {fit['max_rhat']:.3f}, "
            f"{Path(fit['posterior']).stat().st_size / 1e6:.0f} MB"
        )
        friend = Counter(
            event.context["contact"] for event in bench.workspace.log.events("email")
        ).most_common(1)[0][0]
        effect = f"effect email --treatment send_time --outcome {OUTCOME} --values morning,evening"
        timed("effect", effect, lambda: bench.effect("email", "send_time", OUTCOME, "morning,evening"))
        for who, given in {
            "everybody": [],
            "known": [f"contact={friend}"],
            "new": ["contact=new@example.net"],
        }.items():
            command = " --given ".join([f"predict email --outcome {OUTCOME} --do send_time=morning", *given])
            timed(
                f"predict, {who}",
                command,
                lambda given=given: bench.predict("email", OUTCOME, do="send_time=morning", given=given),
            )
        options = ["send_time=morning", "send_time=evening"]
        command = " --option ".join(
            [f"decide email --action send_followup --given contact={friend}", *options]
        )
        timed(
            "decide",
            command,
            lambda: bench.decide("email", "send_followup", given={"contact": friend}, options=options),
        )
        timed(
            "trace",
            f"trace email --want {OUTCOME}=true",
            lambda: bench.trace("email", want=f"{OUTCOME}=true"),
        )
        timed("check", "check email")


if __name__ == "__main__":
    main()
