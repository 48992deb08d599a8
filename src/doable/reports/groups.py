"""How groups differ in an outcome: each one's raw average, and what partial pooling makes of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from doable.errors import InputError
from doable.models.fit import Fit
from doable.models.mechanism import Window
from doable.queries.statements import Outcome
from doable.reports.drawing import AMBER, BLUE, FAINT, Drawing, legend, number_axis
from doable.reports.forest import Row, forest
from doable.reports.wording import clipped, is_chance
from doable.results import Estimate

DRAWS, ROWS_AT_ONCE = 400, 2000
MOST_DOTS, EXTREMES = 120, 3


@dataclass(frozen=True)
class Member:
    node: str
    value: str
    rows: int
    raw: float
    pooled: Estimate


@dataclass(frozen=True)
class Spread:
    group: str
    quantity: str
    count: int
    overall: float
    middle: tuple[float, float]
    """Where the middle 80% of the groups lie."""
    extremes: tuple[Member, ...]
    dots: tuple[tuple[int, float, float], ...]
    """The rows, the raw average and the pooled one, of groups of every size."""
    is_censored: bool


def spreads(fit: Fit, outcomes: Sequence[str]) -> Iterator[Spread]:
    for text in outcomes:
        try:
            outcome = Outcome.parse(fit.data, text)
        except InputError:
            continue
        yield from (_spread(fit, outcome, g) for g in fit.data.inputs(outcome.name) if g in fit.data.groups)


def _spread(fit: Fit, outcome: Outcome, group: str) -> Spread:
    """Both averages are over a group's own rows, so they differ by the pooling alone."""
    data, name = fit.data, outcome.name
    mechanism, values, rows = fit.mechanisms[name], data.completed(0), np.flatnonzero(data.observed(name))
    codes, place, sizes = np.unique(values[group][rows].astype(int), return_inverse=True, return_counts=True)
    measured = outcome.measure(data.values[name][rows], np.ones(1))
    raw, sums = np.bincount(place, measured) / sizes, np.zeros((len(codes), min(DRAWS, fit.count)))
    for start in range(0, len(rows), ROWS_AT_ONCE):
        part = slice(start, start + ROWS_AT_ONCE)
        inputs = {n: np.nan_to_num(values[n][rows[part]]) for n in mechanism.inputs}
        eta, spread = mechanism.predict(inputs, Window(fit.draws, slice(DRAWS)))
        np.add.at(sums, place[part], outcome.expected(eta, spread, None).T)
    pooled = sums / sizes[:, None]
    ranked = np.argsort(-pooled.mean(axis=1))
    extremes = ranked if len(ranked) <= 2 * EXTREMES else [*ranked[:EXTREMES], *ranked[-EXTREMES:]]
    dotted = np.argsort(sizes)[np.unique(np.linspace(0, len(codes) - 1, MOST_DOTS).astype(int))]
    low, high = np.quantile(pooled, [0.1, 0.9], axis=0).mean(axis=1)
    return Spread(
        group,
        str(outcome),
        len(codes),
        float(measured.mean()),
        (float(low), float(high)),
        tuple(
            Member(group, data.groups[group][codes[i]], int(sizes[i]), float(raw[i]), Estimate.of(pooled[i]))
            for i in extremes
        ),
        tuple((int(sizes[i]), float(raw[i]), float(pooled[i].mean())) for i in dotted),
        bool(data.is_censored(name).any()),
    )


def shrinkage(found: Spread) -> Drawing:
    sizes, raw, pooled = np.array(found.dots).T
    x = sizes * np.exp(np.random.default_rng(0).uniform(-0.06, 0.06, len(sizes)))  # equal sizes stand apart
    dot = 3.5 if len(x) > 30 else 5.5

    def paint(ax: Axes) -> None:
        ax.plot(x, pooled, "o", color=BLUE, markersize=dot, markeredgewidth=0, label="pooled", zorder=4)
        ax.plot(
            x, raw, "D", color=AMBER, mfc="white", markersize=0.85 * dot, markeredgewidth=0.8, label="raw"
        )
        ax.axhline(found.overall, color=FAINT, linestyle="--", linewidth=1, label="overall")
        gaps = np.full(len(x), np.nan)
        ax.plot(np.ravel([x, x, gaps], "F"), np.ravel([raw, pooled, gaps], "F"), c=FAINT, lw=0.8, zorder=1)
        ax.set(xscale="log", xlabel=f"rows of each {clipped(found.group, 16)}")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x.max() < 100 * x.min() else (1,)))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.0f}"))
        ax.xaxis.set_minor_locator(NullLocator())
        number_axis(ax.yaxis, percent=is_chance(found.quantity))
        legend(ax)

    described = f"Raw averages run from {raw.min():.3g} to {raw.max():.3g}, and pooled ones "
    described += f"from {pooled.min():.3g} to {pooled.max():.3g}."
    return Drawing(f"Shrinkage by {found.group}", paint, 220, description=described)


def extremes(found: Spread) -> Drawing:
    percent = is_chance(found.quantity)
    rows = [
        Row.of(member.value, member.pooled, percent=percent, beside=member.raw) for member in found.extremes
    ]
    title, axis = f"The highest and lowest {found.group}", "the tick is the overall average"
    return forest(title, rows, axis, percent=percent, mark=found.overall, names=("pooled, 95%", "raw"))
