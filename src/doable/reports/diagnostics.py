"""The figures that say how far to trust a fit: calibration, checks, health and movement over refits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from doable.decisions.scoring import OutcomeScore
from doable.errors import InputError
from doable.models.families.base import Value
from doable.models.health import MIN_ESS, Health
from doable.reports.drawing import AMBER, BLUE, FAINT, RED, RULE, SERIES, Drawing, legend, number_axis
from doable.reports.forest import WHOLE, Row, forest
from doable.reports.wording import clipped, in_words, interval, is_chance
from doable.results import Estimate, shown

if TYPE_CHECKING:
    from doable.checks.prior import PriorCheck

Z = 1.96
MOST_DATES = 4


@dataclass(frozen=True)
class Violation:
    kind: str
    node: str
    others: tuple[str, ...]


@dataclass(frozen=True)
class Fitness:
    node: str
    coverage: float
    miscalibration: float
    influential_rows: int


@dataclass(frozen=True)
class Checked:
    """What is shown of a `Check`, whose own module loads PyMC."""

    verdict: str
    next_steps: tuple[str, ...]
    violations: tuple[Violation, ...]
    independences: tuple[Violation, ...]
    mechanisms: tuple[Fitness, ...]
    misfits: tuple[str, ...]
    """The nodes that are not distributed as their type predicts."""


@dataclass(frozen=True)
class Course:
    """One knob's effects on one outcome, fit after fit."""

    knob: str
    quantity: str
    dates: tuple[datetime, ...]
    contrasts: dict[tuple[Value, Value], dict[int, Estimate]]
    """Of a value against another, each by the place of its fit in `dates`."""
    in_use: int | None


def calibration(scores: Sequence[OutcomeScore]) -> Drawing:
    """Of chances, or else of one number."""
    percent = is_chance(scores[0].outcome)

    def paint(ax: Axes) -> None:
        for place, score in enumerate(scores):
            count, predicted, seen = np.array(
                [(b.count, b.predicted, b.observed) for b in score.calibration]
            ).T
            colour, name = SERIES[place % len(SERIES)], clipped(score.outcome, 24)
            ax.plot(predicted, seen, "o", color=colour, label=name if len(scores) > 1 else "observed")
            if percent:  # Wilson's interval
                centre = (seen * count + Z**2 / 2) / (count + Z**2)
                half = Z * np.sqrt(seen * (1 - seen) * count + Z**2 / 4) / (count + Z**2)
                ax.vlines(predicted, centre - half, centre + half, color=colour, linewidth=2, alpha=0.5)
        ends = (
            (0, 1) if percent else (min(*ax.get_xlim(), *ax.get_ylim()), max(*ax.get_xlim(), *ax.get_ylim()))
        )
        ax.plot(ends, ends, "--", color=FAINT, linewidth=1, label="perfect", zorder=1)
        ax.set(xlim=ends, ylim=ends, xlabel="predicted")
        ax.grid(color=RULE)
        number_axis(ax.xaxis, percent=percent)
        number_axis(ax.yaxis, percent=percent)
        legend(ax)

    bins = "; ".join(
        f"{b.predicted:.3g} predicted, {b.observed:.3g} seen" for s in scores for b in s.calibration
    )
    title = f"Calibration of {in_words(scores[0].outcome)}" if len(scores) == 1 else "Calibration"
    return Drawing(title, paint, 200, margins=(44, 20, 42, 24), description=bins)


def course(found: Course) -> Drawing:
    percent = is_chance(found.quantity)
    contrasts = [(f"{shown(a)} vs {shown(b)}", own) for (a, b), own in found.contrasts.items()][: len(SERIES)]

    def paint(ax: Axes) -> None:
        for place, (label, estimates) in enumerate(contrasts):
            x = np.array(list(estimates)) + 0.07 * (place - (len(contrasts) - 1) / 2)
            mean, lower, upper = np.array([(e.mean, e.lower, e.upper) for e in estimates.values()]).T
            ax.vlines(x, lower, upper, color=SERIES[place], alpha=0.35, linewidth=2.5)
            ax.plot(x, mean, "-o", color=SERIES[place], markersize=4, label=clipped(label, 12))
        if found.in_use is not None:
            ax.axvspan(found.in_use - 0.3, found.in_use + 0.3, color=RULE, linewidth=0, zorder=0)
        ax.axhline(0, color=FAINT, linewidth=1)
        places = np.unique(np.linspace(0, len(found.dates) - 1, MOST_DATES).round().astype(int))
        form = "%H:%M" if found.dates[0].date() == found.dates[-1].date() else "%d %b"
        ax.set_xticks(places, [format(found.dates[place], form) for place in places])
        ax.set_xlim(-0.5, len(found.dates) - 0.5)
        number_axis(ax.yaxis, percent=percent, sign="+")
        legend(ax, 2)

    described = "; ".join(
        f"{label}: " + ", then ".join(interval(e, percent=percent, sign="+") for e in estimates.values())
        for label, estimates in contrasts
    )
    margins = (44, 14, 24, 8 + 14 * ((len(contrasts) + 1) // 2))
    return Drawing(f"Effect of {found.knob} over refits", paint, 120, margins=margins, description=described)


def health(nodes: Mapping[str, Health]) -> Drawing:
    rows = [
        Row(name, f"{h.min_ess:,.0f}, R-hat {h.max_rhat:.3f}", h.min_ess, colour=RED if h.faults else BLUE)
        for name, h in sorted(nodes.items(), key=lambda pair: pair[1].min_ess)
    ]
    return forest("Sampler health", rows, f"least effective sample size; {MIN_ESS} passes", mark=MIN_ESS)


def check(found: Checked) -> Drawing:
    if not found.mechanisms:
        raise InputError("No node of this graph has a parent, so its check has nothing to draw. Print it.")
    failed = {test.node for test in found.violations}
    rows = [
        Row(
            each.node + ", fails a test" * (each.node in failed),
            f"{each.miscalibration:.1%}",
            each.miscalibration,
            colour=RED if each.node in failed else BLUE,
        )
        for each in sorted(found.mechanisms, key=lambda each: (each.node not in failed, -each.miscalibration))
    ]
    axis = "largest gap between a predicted and an observed share"
    return forest(f"The graph is {found.verdict}", rows, axis, percent=True, mark=0)


def priors(found: "PriorCheck") -> Drawing:
    """The quantities have different units, so each is shown by its rank among the prior's draws."""
    if not found.expectations:
        raise InputError("No node has a complete row, so this check has nothing to draw.")
    rows = [
        Row(
            each.quantity,
            f"{each.observed:.3g} (prior {each.prior.lower:.3g} to {each.prior.upper:.3g})",
            float((each.prior.samples < each.observed).mean()),
            colour=AMBER if each.conflict else BLUE,
        )
        for each in sorted(found.expectations, key=lambda each: not each.conflict)
    ]
    axis = "share of the prior's draws below what was observed"
    return forest(f"The priors are {found.verdict}", rows, axis, percent=True, limits=WHOLE)
