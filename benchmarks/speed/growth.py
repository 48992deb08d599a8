"""How the time and memory of a fit grow."""

from typing import Any

from benchmarks.harness import scratch
from benchmarks.speed.clock import Timed, command
from benchmarks.speed.fits import built_in, fit


def show(label: str, timed: Timed) -> None:
    print(f"{label:42}{timed.seconds:7.1f} s{timed.gigabytes:6.2f} GB", flush=True)


def million(seed: int) -> None:
    with scratch(graph := built_in("email")) as bench:
        show("fit, 1,000,000 rows, 20,000 contacts", fitted := fit(bench, graph, 1_000_000, 20_000, seed))
        print({name: (round(h["min_ess"]), h["rounds"]) for name, h in fitted.json["nodes"].items()})
        asked = ("effect", "case", "--treatment", "send_time", "--outcome", "reply_received")
        show("effect", command(bench.workspace.root, *asked, "--values", "morning,evening"))


def chain(nodes: int, levels: int) -> dict[str, Any]:
    """Yes/no nodes, each with the group, a number, a category and the node before it as parents."""
    roots = {
        "g": {"type": "group"},
        "x": {"type": "continuous"},
        "c": {"type": "categorical", "levels": [f"level {i}" for i in range(levels)]},
    }
    rest = {f"y{i}": {"type": "binary", "parents": [*roots, *[f"y{i - 1}"][:i]]} for i in range(nodes)}
    return {"nodes": roots | rest}


def tenfold(seed: int) -> None:
    usual = {"rows": 10_000, "groups": 200, "nodes": 3, "levels": 10}
    for grown in ("nothing", "nothing", *usual):
        size = {name: count * (10 if name == grown else 1) for name, count in usual.items()}
        with scratch(graph := chain(size["nodes"], size["levels"])) as bench:
            label = ", ".join(f"{count:,} {name}" for name, count in size.items())
            show(label, fit(bench, graph, size["rows"], size["groups"], seed))
