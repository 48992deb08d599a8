"""The commands that should feel instant: as a new process, in a running one, and over MCP."""

import asyncio
import json
import sys
import time
from collections import Counter
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import pymc as pm
from mcp import Client, StdioServerParameters

from benchmarks.harness import scratch
from benchmarks.speed.clock import DOABLE, command, process, typical
from doable import Workbench

OUTCOME = "reply_received"
LONG_LOG, LONG_TRAIL = 1_000_000, 2000

type Case = tuple[str, str, dict[str, Any]]
"""A label, a command line, and the same as the arguments of a method or a tool."""


def cases(contact: str) -> list[Case]:
    asked = {"domain": "email", "outcome": OUTCOME}
    predict, morning = f"predict email --outcome {OUTCOME} --do send_time=morning", {"send_time": "morning"}
    return [
        *(
            (
                f"predict, {who}",
                f"{predict} --given contact={name}",
                asked | {"do": morning, "given": {"contact": name}},
            )
            for who, name in (("known contact", contact), ("new contact", "new@example.net"))
        ),
        ("predict, everybody", predict, asked | {"do": morning}),
        (
            "decide, two options",
            f"decide email --action send_followup --given contact={contact} "
            "--option send_time=morning --option send_time=evening",
            {
                "domain": "email",
                "action": "send_followup",
                "given": {"contact": contact},
                "options": [morning, {"send_time": "evening"}],
            },
        ),
        (
            "effect",
            f"effect email --treatment send_time --outcome {OUTCOME} --values morning,evening",
            asked | {"treatment": "send_time", "values": ["morning", "evening"]},
        ),
        ("trace", f"trace email --want {OUTCOME}=true", {"domain": "email", "want": f"{OUTCOME}=true"}),
        ("record", "record email --action send_email", {"domain": "email", "action": "send_email"}),
        ("pending", "pending", {}),
    ]


async def over_mcp(bench: Workbench, asked: list[Case]) -> list[float]:
    served = StdioServerParameters(
        command=str(DOABLE), args=["mcp", "--workspace", str(bench.workspace.root)]
    )
    async with Client(served) as client:

        async def once(line: str, arguments: dict[str, Any]) -> float:
            start = time.perf_counter()
            result = await client.call_tool(line.split()[0], arguments)
            assert not result.is_error, result.content
            return time.perf_counter() - start

        return [median([await once(*case[1:]) for _ in range(6)][1:]) for case in asked]


def table(bench: Workbench, asked: list[Case]) -> None:
    root = bench.workspace.root
    print(f"{'milliseconds':24}{'command':>9}{'Python':>9}{'MCP':>9}")
    for (label, line, arguments), served in zip(asked, asyncio.run(over_mcp(bench, asked)), strict=True):
        name, *rest = line.split()
        cold, warm = (
            typical(partial(command, root, name, *rest)),
            typical(partial(getattr(bench, name), **arguments)),
        )
        print(f"{label:24}{1000 * cold:9.0f}{1000 * warm:9.1f}{1000 * served:9.1f}", flush=True)
    others = {
        "observe": partial(
            command, root, "observe", bench.record("email", "send_email").id, "--outcome", "unknown"
        ),
        "status": partial(command, root, "status"),
        "--help": partial(process, DOABLE, "--help"),
        "import pymc": partial(process, sys.executable, "-c", "import pymc"),
    }
    for label, call in others.items():
        print(f"{label:24}{1000 * typical(call):9.0f}", flush=True)


def by_pymc(bench: Workbench) -> None:
    model, posterior = bench.model("email"), bench.posterior("email")
    morning = np.zeros(len(model.coords["row:dim"]), dtype="int64")

    def predict() -> None:
        with pm.do(model, {"send_time": morning}):
            pm.sample_posterior_predictive(posterior, var_names=[OUTCOME], progressbar=False)

    print(f"{'pm.do and predictive':24}{'':9}{1000 * typical(predict, 1):9.0f}", flush=True)


def lengthen(bench: Workbench, decide: dict[str, Any]) -> None:
    with (bench.workspace.root / "action_log.jsonl").open("a") as log:
        for i in range(LONG_LOG):
            line = {
                "id": f"old{i}",
                "domain": "email",
                "action": "send_email",
                "time": "2020-01-01T09:00:00Z",
            }
            line |= {"context": {"contact": f"p{i % 20_000}@example.net"}, "post_state": {OUTCOME: False}}
            log.write(json.dumps(line | {"outcome": "no_reply"}) + "\n")
    for _ in range(LONG_TRAIL):
        bench.decide(**decide)


def main(seed: int) -> None:
    for mails in (2000, 20_000):
        with scratch() as bench:
            root, mbox = bench.workspace.root, bench.workspace.root / "mail.mbox"
            bench.simulate("email", output=mbox, rows=mails, seed=seed)
            print(f"\n{mails:,} mails")
            for line in (("backfill", mbox), ("fit", "email"), ("check", "email"), ("report", "email")):
                print(f"{line[0]:24}{1000 * command(root, *line).seconds:9.0f}", flush=True)
            contacts = Counter(event.context["contact"] for event in bench.workspace.log.events("email"))
            asked = cases(contacts.most_common(1)[0][0])
            table(bench, asked)
            by_pymc(bench)
            if mails == 20_000:
                lengthen(bench, asked[3][2])
                print(f"\nwith {LONG_LOG:,} more lines in the log, and {LONG_TRAIL:,} more decisions")
                table(bench, [case for case in asked if case[0] != "trace"])
