"""Rows of intervals. Each label stands above its interval, so long names fit a narrow screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes

from doable.reports.drawing import (
    AMBER,
    BLUE,
    FAINT,
    FONT,
    INK,
    MUTED,
    RULE,
    SMALL,
    Drawing,
    legend,
    number_axis,
    room,
)
from doable.reports.wording import breadth, clipped, interval
from doable.results import Estimate

PITCH = 37
MOST_ROWS = 24


@dataclass(frozen=True)
class Row:
    label: str
    text: str
    mean: float
    span: tuple[float, float] | None = None
    """Without one, the row is a bar from zero."""
    colour: str = BLUE
    beside: float | None = None
    """A figure to compare with, such as the naive one."""
    bounds: tuple[float, float] | None = None

    @classmethod
    def of(
        cls,
        label: str,
        estimate: Estimate,
        *,
        percent: bool = False,
        sign: str = "",
        colour: str = BLUE,
        beside: float | None = None,
        bounds: tuple[float, float] | None = None,
    ) -> "Row":
        text = interval(estimate, percent=percent, sign=sign)
        return cls(label, text, estimate.mean, (estimate.lower, estimate.upper), colour, beside, bounds)


def forest(
    title: str,
    rows: Sequence[Row],
    axis: str,
    *,
    percent: bool = False,
    sign: str = "",
    mark: float | None = None,
    limits: tuple[float, float] | None = None,
    names: tuple[str, str] = ("estimate", "naive"),
) -> Drawing:
    """`mark` is a value to hold the rows against. `names` are those of the intervals and of `beside`."""
    if len(rows) > MOST_ROWS:
        rows, axis = rows[:MOST_ROWS], f"{axis} (the first {MOST_ROWS} of {len(rows):,})"
    has_legend = any(row.beside is not None or row.bounds for row in rows)

    def paint(ax: Axes) -> None:
        width, height = room(ax)
        size = min(FONT, max(height / len(rows) / 2.3, 6))
        for place, row in enumerate(rows):
            _marks(ax, place, row, names)
            ems = width / size - breadth(row.text) - 0.8
            for x, side, text, colour in (
                (0, "left", clipped(row.label, max(ems, 8)), INK),
                (1, "right", row.text, MUTED),
            ):
                ax.annotate(
                    text, (x, place), (0, 0.8 * size), xycoords=ax.get_yaxis_transform(),
                    textcoords="offset points", ha=side, size=size, color=colour,
                )  # fmt: skip
        places = range(len(rows))
        ax.hlines(places, 0, 1, transform=ax.get_yaxis_transform(), color=RULE, linewidth=1, zorder=0)
        if mark is not None:
            ax.plot([mark] * len(rows), places, "|", color=INK, markersize=13, markeredgewidth=1, zorder=2)
        ax.margins(x=0.06)
        ax.set(ylim=(len(rows) - 0.65, -0.7), yticks=[], xlim=limits)
        ax.set_xlabel(clipped(axis, width / SMALL))
        number_axis(ax.xaxis, percent=percent, sign=sign)
        if has_legend:
            legend(ax)

    description = "; ".join(f"{row.label}: {row.text}" for row in rows)
    margins = (12, 12, 42, 20 if has_legend else 2)
    return Drawing(title, paint, PITCH * len(rows) + 2, margins=margins, description=description)


def _marks(ax: Axes, place: int, row: Row, names: tuple[str, str]) -> None:
    def once(name: str) -> str | None:
        return None if any(line.get_label() == name for line in ax.lines) else name

    if row.span is None:
        ax.plot([0, row.mean], [place] * 2, color=row.colour, linewidth=8, solid_capstyle="butt", zorder=1)
    else:
        ax.plot(
            [row.span[0], row.mean, row.span[1]], [place] * 3, "-o", markevery=[1], color=row.colour,
            linewidth=3, markersize=8, markeredgecolor="white", solid_capstyle="round", zorder=3,
            clip_on=False, label=once(names[0]),
        )  # fmt: skip
    if row.bounds:
        ax.plot(
            row.bounds, [place] * 2, color=FAINT, alpha=0.4, linewidth=10, solid_capstyle="butt", zorder=1,
            label=once("bounds, whatever the noise"),
        )  # fmt: skip
    if row.beside is not None:
        ax.plot(
            row.beside, place, "D", color=AMBER, markerfacecolor="white", markersize=5.5,
            markeredgewidth=1.5, zorder=4, clip_on=False, label=once(names[1]),
        )  # fmt: skip
