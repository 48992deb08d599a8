"""How long a warm call to `doable mcp` takes, over stdio and on a simulated mailbox of 2,000 mails."""

import asyncio
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import scratch
from mcp import Client, StdioServerParameters

from doable import Workbench
from doable.workbench.server import server

CALLS, WARM_UP = 20, 3


async def measure(bench: Workbench) -> None:
    known = {"domain": "email", "given": {"contact": bench.workspace.log.events()[-1].context["contact"]}}
    predict = known | {"outcome": "reply_received", "do": {"send_time": "morning"}}
    decide = known | {"action": "send_followup"}
    times = [{"at": "now"}, {"at": "tomorrow morning"}, {"action": "nothing"}]
    cases = {
        "pending": ("pending", {}),
        "predict for a contact": ("predict", predict),
        "predict for everybody": ("predict", predict | {"given": {}}),
        "decide among three options": ("decide", decide | {"options": times}),
        "decide, searching the knobs": ("decide", decide),
    }
    program = str(Path(sys.executable).with_name("doable"))
    command = StdioServerParameters(command=program, args=["mcp", "--workspace", str(bench.workspace.root)])
    print("| call | over stdio, median ms | in one process with the client, CPU ms |\n| --- | --- | --- |")
    async with Client(command) as remote, Client(server(bench)) as local:
        for name, call in cases.items():
            wall, cpu = (
                await median(remote, call, time.perf_counter),
                await median(local, call, time.process_time),
            )
            print(f"| {name} | {wall:.1f} | {cpu:.1f} |", flush=True)


async def median(client: Client, call: tuple[str, dict[str, Any]], clock: Callable[[], float]) -> float:
    took = []
    for _ in range(WARM_UP + CALLS):
        start = clock()
        result = await client.call_tool(*call)
        took.append(1000 * (clock() - start))
        assert not result.is_error, result.content
    return float(np.median(took[WARM_UP:]))


if __name__ == "__main__":
    with scratch() as bench:
        mailbox = bench.workspace.root / "mail.mbox"
        bench.simulate("email", output=mailbox, rows=2000, seed=1)
        bench.backfill(mailbox)
        bench.fit("email", seed=1)
        asyncio.run(measure(bench))
