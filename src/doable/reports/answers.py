"""The figures of answers: effects, curves, predictions, decisions and failures."""

import numpy as np
from matplotlib.axes import Axes

from doable.arrays import Array
from doable.decisions.policy import OPTIONS_SHOWN, Decision
from doable.errors import InputError
from doable.queries.curves import Curve
from doable.queries.effects import Effect
from doable.queries.hindsight.counterfactuals import Counterfactual
from doable.queries.hindsight.periods import Causes
from doable.queries.hindsight.tracing import Trace
from doable.queries.predictions import Prediction
from doable.reports.drawing import (
    AMBER,
    BLUE,
    FAINT,
    GREEN,
    RED,
    RULE,
    SMALL,
    Drawing,
    legend,
    number_axis,
    room,
)
from doable.reports.forest import WHOLE, Row, forest
from doable.reports.wording import MINUS, clipped, in_words, interval, is_chance
from doable.results import shown

BINS = 30
NOTABLE = 0.02


def effect(found: Effect, limits: tuple[float, float] | None = None) -> Drawing:
    ratio = found.scale == "ratio"
    percent, sign, nothing = is_chance(found.quantity) and not ratio, "" if ratio else "+", float(ratio)
    rows = [
        Row.of(each.label, each.estimate, percent=percent, sign=sign, beside=each.naive)
        for each in found.effects
    ]
    return forest(
        f"Effect of {found.treatment} on {in_words(found.quantity)}",
        rows,
        "percentage points" if percent else f"{found.scale} in {found.quantity}",
        percent=percent,
        sign=sign,
        mark=nothing,
        limits=limits,
        names=(f"effect, {found.level:.0%} interval", f"naive {found.scale}"),
    )


def curve(found: Curve, seen: Array | None = None) -> Drawing:
    """`seen` are the treatment's values in the data, which are drawn along the foot."""
    title, percent = f"{found.quantity} by {found.treatment}", is_chance(found.quantity)
    if any(isinstance(point.value, str | bool) for point in found.points):
        rows = [
            Row.of(
                shown(point.value) + ", beyond the data" * (not point.supported),
                point.estimate,
                percent=percent,
                colour=BLUE if point.supported else FAINT,
            )
            for point in found.points
        ]
        return forest(title, rows, f"{found.quantity}, {found.level:.0%} interval", percent=percent)
    points = sorted(found.points, key=lambda point: float(point.value))
    x, mean, lower, upper = np.array(
        [(p.value, p.estimate.mean, p.estimate.lower, p.estimate.upper) for p in points], dtype=float
    ).T
    supported = np.array([point.supported for point in points])

    def paint(ax: Axes) -> None:
        ax.fill_between(x, lower, upper, color=BLUE, alpha=0.15, linewidth=0, label=f"{found.level:.0%} band")
        ax.plot(x, np.where(supported, mean, np.nan), "-o", color=BLUE, linewidth=2, markersize=4, zorder=3)
        if len(x) == 1:
            ax.vlines(x, lower, upper, color=BLUE)
        if not supported.all():
            ax.plot(x, mean, ":", color=AMBER)
            ax.plot(x[~supported], mean[~supported], "o", color=AMBER, mfc="white", label="beyond the data")
        if seen is not None and len(x) > 1:
            _foot(ax, seen, x[0], x[-1])
        ax.grid(axis="y", color=RULE)
        ax.set_xlabel(clipped(found.treatment, room(ax)[0] / SMALL))
        number_axis(ax.xaxis, whole=not (x % 1).any())
        number_axis(ax.yaxis, percent=percent)
        legend(ax)

    described = "; ".join(f"{shown(p.value)}: {interval(p.estimate, percent=percent)}" for p in points)
    return Drawing(title, paint, margins=(48, 12, 42, 22), description=described)


def _foot(ax: Axes, seen: Array, low: float, high: float) -> None:
    stepped = high - low < BINS and not (seen % 1).any()
    counts, edges = np.histogram(seen, np.arange(low - 0.5, high + 1) if stepped else BINS, (low, high))
    bottom, top = ax.get_ylim()
    ax.stairs(
        0.18 * counts / counts.max(initial=1), edges, fill=True, color=FAINT, alpha=0.5,
        transform=ax.get_xaxis_transform(), label="rows",
    )  # fmt: skip
    ax.set_ylim(bottom - 0.22 * (top - bottom), top)


def prediction(found: Prediction) -> Drawing:
    percent = is_chance(found.quantity)
    rows = [Row.of(in_words(found.quantity), found.estimate, percent=percent)]
    if found.predictive and not percent:
        rows.append(Row.of("one outcome", found.predictive, colour=FAINT))
    under = f"under do({shown(found.do)})" if found.do else "as things are"
    title, axis = f"For {shown(found.given) or 'everybody'}, {under}", f"{found.level:.0%} interval"
    return forest(title, rows, axis, percent=percent, limits=WHOLE if percent else None)


def decision(found: Decision) -> Drawing:
    if not found.options:
        raise InputError(f"This decision weighed no option, so there is nothing to draw. {found.reasons[0]}")
    rows = [
        Row.of(
            option.name + (", chosen" if place == found.chosen else ", in doubt" * bool(option.doubts)),
            option.utility,
            colour=GREEN if place == found.chosen else AMBER if option.doubts else BLUE,
        )
        for place, option in enumerate(found.options)
        if place < OPTIONS_SHOWN or place == found.chosen
    ]
    return forest(
        f"{found.verdict.title()}: {found.action}, for {shown(found.given) or 'everybody'}",
        rows,
        f"expected utility, {found.level:.0%} interval; the tick is the baseline",
        mark=found.baseline.utility.mean if found.baseline else 0,
    )


def counterfactual(found: Counterfactual) -> Drawing:
    percent = is_chance(found.quantity)
    return forest(
        f"Had it been {shown(found.do) or 'the same'}",
        [Row.of(in_words(found.quantity), found.estimate, percent=percent, bounds=found.bounds)],
        f"{found.level:.0%} interval",
        percent=percent,
        limits=WHOLE if percent else None,
    )


def fixes(found: Trace) -> Drawing:
    rows = [Row.of(shown(fix.do), fix.probability, percent=True, bounds=fix.bounds) for fix in found.fixes]
    axis = f"chance of success, {found.level:.0%} interval"
    return forest(f"What might have brought {found.want}", rows, axis, percent=True, limits=WHOLE)


def blame(found: Trace) -> Drawing:
    parts = [(n.node, n.blame, RED if n.blame > 0 else GREEN) for n in found.nodes if abs(n.blame) >= NOTABLE]
    parts = sorted([*parts, ("plain bad luck", found.luck, FAINT)], key=lambda part: -part[1])
    rows = [
        Row(name, f"{share:.0%}".replace("-", MINUS), share, colour=colour) for name, share, colour in parts
    ]
    return forest("Shares of the blame", rows, "share of the blame; below 0 it helped", percent=True, mark=0)


def causes(found: Causes) -> Drawing:
    rows = [
        Row(
            each.node + " (mechanism)" * (each.kind == "mechanism"),
            f"{100 * each.mean:+.1f} ({100 * each.lower:+.1f} to {100 * each.upper:+.1f})".replace(
                "-", MINUS
            ),
            each.mean,
            (each.lower, each.upper),
            FAINT if each.kind == "luck" else BLUE,
        )
        for each in found.causes
    ]
    title, axis = (
        (f"Why {found.want} failed", "share of the blame, in percent")
        if found.versus_rate is None
        else (f"Why the rate of {found.want} changed", "part of the change, in percentage points")
    )
    return forest(title, rows, axis, percent=True, sign="+", mark=0)
