"""A Takeout mailbox in which warm contacts get more morning mail."""

from pathlib import Path

from doable.simulation.correspondence import LOG_ODDS
from doable.simulation.mailbox import simulate_mailbox
from doable.simulation.worlds import TrueEffect

SUFFIX = ".mbox"
BACKFILL_OPTIONS = ""


def simulate(path: Path, rows: int, seed: int) -> list[TrueEffect]:
    truth = simulate_mailbox(path, rows, seed)
    return [
        TrueEffect(knob, "reply_received", level, last, truth.effect(knob, level, last))
        for knob, (*levels, last) in LOG_ODDS.items()
        for level in levels
    ]
