"""Bias and coverage of the effect of morning against evening mail, from the mbox to the estimate."""

import pandas as pd

from benchmarks.harness import each, scratch, seeds
from doable.simulation.mailbox import simulate_mailbox

MAILS = 10_000
CONTRASTS = (
    ("send_time", "morning", "evening"),
    ("mail_length", "short", "long"),
    ("asks_question", "true", "false"),
)


def run(seed: int) -> list[dict]:
    with scratch() as bench:
        path = bench.workspace.root / "mail.mbox"
        world = simulate_mailbox(path, MAILS, seed)
        bench.backfill(path)
        bench.fit("email", seed=seed, workers=1)
        found = [
            bench.effect("email", knob, "reply_received", values).effects[0] for knob, *values in CONTRASTS
        ]
    truths = [world.effect(*contrast) for contrast in CONTRASTS]
    return [
        {
            "knob": contrast[0],
            "truth": truth,
            "error": effect.estimate.mean - truth,
            "naive error": effect.naive - truth,
            "sd": effect.estimate.sd,
            "covered": effect.estimate.lower <= truth <= effect.estimate.upper,
        }
        for contrast, effect, truth in zip(CONTRASTS, found, truths, strict=True)
    ]


def main() -> None:
    by_knob = pd.DataFrame([row for rows in each(run, seeds(__doc__, 20)) for row in rows]).groupby("knob")
    print(by_knob.mean().assign(covered=by_knob.covered.sum(), of=by_knob.size()).round(4))


if __name__ == "__main__":
    main()
