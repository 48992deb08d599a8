"""The main job from end to end, through the same methods that users call."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from doable.backfill.summary import Backfilled
from doable.decisions.policy import Decision
from doable.queries.hindsight.tracing import Trace
from doable.queries.predictions import Prediction
from doable.results import Estimate, Result, Table
from doable.simulation.mailbox import simulate_mailbox
from doable.workbench.acting import Acting
from doable.workbench.asking import Asking
from doable.workbench.preparing import Preparing
from doable.workbench.progress import progress_bar

OUTCOME = "reply_received"
CONTRASTS = (
    ("send_time", "morning", "evening"),
    ("asks_question", "true", "false"),
    ("mail_length", "short", "long"),
)
OPTIONS = ("send_time=morning", "send_time=afternoon", "send_time=evening")
YOUR_TURN = """\
Now on your own mail. Export it as mbox (for Gmail: takeout.google.com), then:
  doable init
  doable backfill "All mail Including Spam and Trash.mbox"
  doable fit email
  doable effect email --treatment send_time --values morning,evening
  doable decide email --action send_followup --given contact=ADDRESS
  doable trace email
  doable report email
In a checkout, the command is .venv/bin/doable."""


@dataclass(frozen=True)
class AgainstTruth:
    treatment: str
    value: str
    versus: str
    estimate: Estimate
    naive: float | None
    truth: float


@dataclass(frozen=True, repr=False)
class Demo(Result):
    backfill: Backfilled
    min_ess: float
    max_rhat: float
    effects: tuple[AgainstTruth, ...]
    predictions: dict[str, Prediction]
    decision: Decision
    trace: Trace
    seconds: dict[str, float]

    def estimates(self) -> Mapping[str, Estimate]:
        return {f"{e.treatment}: {e.value} vs {e.versus}": e.estimate for e in self.effects}

    def blocks(self) -> Iterator[str | Table]:
        yield (
            "1. Backfill a simulated mailbox. Warm contacts get more morning mail, "
            "and warmth is recorded nowhere."
        )
        yield from self.backfill.blocks()
        yield f"\n2. Fit the email graph: least ESS {self.min_ess:,.0f}, largest R-hat {self.max_rhat:.3f}."
        yield "\n3. What changes the chance of a reply?"
        rows = [
            (label, f"{e.estimate:+}", e.naive and f"{e.naive:+.3f}", f"{e.truth:+.3f}")
            for label, e in zip(self.estimates(), self.effects, strict=True)
        ]
        yield Table(("", "estimate (95% interval)", "naive", "truth"), rows)
        yield "4. Will a morning mail get a reply?"
        yield Table(
            ("to", "chance (95% interval)"),
            [(who, prediction.estimate) for who, prediction in self.predictions.items()],
        )
        yield "5. Should I follow up?"
        yield from self.decision.blocks()
        yield "6. Why did this mail get no reply?"
        yield from self.trace.blocks()
        yield "\nSeconds: " + ", ".join(f"{step} {seconds:.1f}" for step, seconds in self.seconds.items())
        yield "\n" + YOUR_TURN


class _Workbench(Preparing, Asking, Acting):
    """The part of `Workbench` that the demo uses."""


def demo(mails: int, seed: int) -> Demo:
    seconds: dict[str, float] = {}

    @contextmanager
    def timed(step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[step] = time.perf_counter() - start

    with TemporaryDirectory(prefix="doable-demo-", ignore_cleanup_errors=True) as scratch:
        bench, mailbox = _Workbench(Path(scratch) / "workspace"), Path(scratch) / "mail.mbox"
        with timed("simulate"), progress_bar("Simulating a mailbox"):
            truth = simulate_mailbox(mailbox, mails, seed)
        with timed("backfill"):
            bench.init()
            backfilled = bench.backfill(mailbox)
        with timed("fit"):
            fitted = bench.fit("email", seed=seed)
        with timed("effect"):
            found = [bench.effect("email", knob, OUTCOME, values).effects[0] for knob, *values in CONTRASTS]
        events = bench.workspace.log.events("email")
        friend = Counter(
            event.context["contact"] for event in events if event.action == "send_followup"
        ).most_common(1)[0][0]
        with timed("predict"):
            people = {
                friend: {"contact": friend},
                "a new contact": {"contact": "stranger@example.net"},
                "everybody": {},
            }
            predictions = {
                who: bench.predict("email", OUTCOME, do={"send_time": "morning"}, given=given)
                for who, given in people.items()
            }
        with timed("decide"):
            decision = bench.decide("email", "send_followup", given={"contact": friend}, options=OPTIONS)
        with timed("trace"):
            unanswered = [
                event for event in events if event.post_state.get(OUTCOME) is False and not event.pending
            ]
            late = [event for event in unanswered if event.time.hour >= 17] or unanswered
            trace = bench.trace("email", late[-1].id, want=f"{OUTCOME}=true")
    effects = tuple(
        AgainstTruth(*contrast, each.estimate, each.naive, truth.effect(*contrast))
        for contrast, each in zip(CONTRASTS, found, strict=True)
    )
    return Demo(backfilled, fitted.min_ess, fitted.max_rhat, effects, predictions, decision, trace, seconds)
