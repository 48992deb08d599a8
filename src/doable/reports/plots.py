"""What `.plot()` draws for each result: the same figures as the pages hold."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch
from typing import Any

from matplotlib.axes import Axes

from doable.decisions.policy import Decision
from doable.decisions.scoring import Score
from doable.errors import InputError
from doable.queries.curves import Curve
from doable.queries.effects import Effect
from doable.queries.hindsight.counterfactuals import Counterfactual
from doable.queries.hindsight.periods import Causes
from doable.queries.hindsight.tracing import Trace
from doable.queries.predictions import Prediction
from doable.reports import answers, diagnostics, diagram
from doable.reports.drawing import Drawing
from doable.reports.forest import Row, forest
from doable.reports.wording import is_chance
from doable.results import Result, shown


def plot(result: Result, ax: Axes | None = None) -> Axes:
    """Draw on `ax`, or on a new figure. A result with nothing to draw raises `InputError`."""
    return drawing(result).on(ax)


@singledispatch
def drawing(result: Result) -> Drawing:
    for kind in type(result).__mro__:
        if own := _BY_NAME.get(f"{kind.__module__}.{kind.__name__}".removeprefix("doable.")):
            return own(result)
    rows = [Row.of(name, estimate) for name, estimate in result.estimates().items()]
    return forest(type(result).__name__, _some(rows, "This result holds no estimate"), "estimate")


drawing.register(Effect, answers.effect)
drawing.register(Curve, answers.curve)
drawing.register(Prediction, answers.prediction)
drawing.register(Decision, answers.decision)
drawing.register(Counterfactual, answers.counterfactual)
drawing.register(Causes, answers.causes)
drawing.register(Trace, diagram.of_trace)


@drawing.register
def _score(result: Score) -> Drawing:
    scores = _some([each for domain in result.domains for each in domain.outcomes], "Nothing is scored yet")
    return diagnostics.calibration([each for each in scores if is_chance(each.outcome)] or scores[:1])


def _moved(moves: list[Any]) -> Drawing:
    rows = [
        Row(
            f"{now.knob} {shown(now.value)} vs {shown(now.versus)} on {now.outcome}",
            f"{now.mean:+.3g}",
            now.mean,
            (now.lower, now.upper),
            beside=before.mean,
        )
        for before, now in ((move.before, move.after) for move in _some(moves, "No effect moved"))
    ]
    return forest("The effects that moved", rows, "effect", sign="+", mark=0, names=("now", "before"))


def _demo(result: Any) -> Drawing:
    rows = [
        replace(
            Row.of(f"{e.treatment}: {e.value} vs {e.versus}", e.estimate, percent=True, sign="+"),
            beside=e.naive,
            truth=e.truth,
        )
        for e in result.effects
    ]
    title, names = "What changes the chance of a reply?", ("effect, 95% interval", "naive difference")
    axis = "percentage points, in a simulated mailbox"
    return forest(title, rows, axis, percent=True, sign="+", mark=0, names=names)


def _simulation(result: Any) -> Drawing:
    rows = [
        Row(
            f"{t.treatment} {shown(t.value)} vs {shown(t.versus)} on {t.outcome}",
            f"{t.effect:+.3g}",
            t.effect,
        )
        for t in _some(list(result.truth), "This graph has no knob that acts on an outcome")
    ]
    return forest("The true effects", rows, "effect", sign="+", mark=0)


def _study(result: Any) -> Drawing:
    from doable.reports import study

    return study.estimates(study.Study.of(result).findings)


def _some[T](items: list[T], lack: str) -> list[T]:
    if not items:
        raise InputError(f"{lack}, so there is nothing to draw. Print the result, or use `.to_frame()`.")
    return items


_BY_NAME: dict[str, Callable[[Any], Drawing]] = {
    "checks.verdict.Check": diagnostics.check,
    "checks.prior.PriorCheck": diagnostics.priors,
    "nightly.summary.Refit": lambda refit: _moved(
        [move for workspace in refit.workspaces for domain in workspace.domains for move in domain.moved]
    ),
    "nightly.summary.Rollback": lambda rollback: _moved(list(rollback.moved)),
    "simulation.run.Simulation": _simulation,
    "studies.critic.Critique": _study,
    "studies.findings.Findings": _study,
    "studies.loop.Loop": _study,
    "workbench.demo.Demo": _demo,
    "workbench.fitted.Fitted": lambda fitted: diagnostics.health(fitted.nodes),
}
"""Results that cannot be imported here: they belong to a layer above, or their modules are slow to load."""
