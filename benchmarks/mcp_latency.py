"""How long a warm call to `doable mcp` takes, over stdio and on a simulated mailbox of 2,000 mails."""

import asyncio
import sys
import time
from pathlib import Path

import numpy as np
from harness import scratch
from mcp import Client, StdioServerParameters

from doable import Workbench

CALLS, WARM_UP = 40, 3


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
    print("| call | least ms | median ms |\n| --- | --- | --- |")
    async with Client(command) as client:
        for name, (tool, arguments) in cases.items():
            took = []
            for _ in range(WARM_UP + CALLS):
                start = time.perf_counter()
                result = await client.call_tool(tool, arguments)
                took.append(1000 * (time.perf_counter() - start))
                assert not result.is_error, result.content
            print(f"| {name} | {min(took[WARM_UP:]):.1f} | {np.median(took[WARM_UP:]):.1f} |", flush=True)


if __name__ == "__main__":
    with scratch() as bench:
        mailbox = bench.workspace.root / "mail.mbox"
        bench.simulate("email", output=mailbox, rows=2000, seed=1)
        bench.backfill(mailbox)
        bench.fit("email", seed=1)
        asyncio.run(measure(bench))
