"""Rows of intervals. Each label stands above its interval, so long names fit a narrow screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from matplotlib.axes import Axes

from doable.reports.drawing import (
    AMBER,
    BLUE,
    FAINT,
    FONT,
    GREEN,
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

PITCH, LINE = 40, 15
MOST_ROWS, MOST_LINES = 24, 3
EMS = 27
"""The room in a row on a page, which is the least that is planned for."""
WHOLE = (-0.03, 1.05)
"""The limits of a chance."""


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
    truth: float | None = None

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
        ems = max(width / FONT, EMS)
        places = _places(rows, ems)
        size = max(min(FONT, 1.25 * FONT * height / places[-1], width / EMS), 5)
        for place, row in zip(places, rows, strict=True):
            _marks(ax, place, row, names)
            texts = [(0, up, "left", line, INK) for up, line in enumerate(reversed(_lines(row, ems)))]
            for x, up, side, text, colour in [*texts, (1, 0, "right", row.text, MUTED)]:
                ax.annotate(
                    text, (x, place), (0, (0.9 + 1.2 * up) * size), xycoords=ax.get_yaxis_transform(),
                    textcoords="offset points", ha=side, size=size, color=colour,
                )  # fmt: skip
        ax.hlines(places, 0, 1, transform=ax.get_yaxis_transform(), color=RULE, linewidth=1, zorder=0)
        if mark is not None:
            ax.plot([mark] * len(rows), places, "|", color=INK, markersize=13, markeredgewidth=1, zorder=2)
        ax.margins(x=0.06)
        ax.set(ylim=(places[-1] + 14, 12), yticks=[], xlim=limits)
        ax.set_xlabel(clipped(axis, width / SMALL))
        number_axis(ax.xaxis, percent=percent, sign=sign)
        if has_legend:
            legend(ax)

    description = "; ".join(f"{row.label}: {row.text}" for row in rows)
    margins = (6, 6, 36, 22 if has_legend else 2)
    return Drawing(title, paint, _places(rows, EMS)[-1] + 2, margins=margins, description=description)


def _places(rows: Sequence[Row], ems: float) -> list[int]:
    return list(accumulate(PITCH + LINE * (len(_lines(row, ems)) - 1) for row in rows))


def _lines(row: Row, ems: float) -> list[str]:
    """The label, wrapped. Its last line shares the room with the row's numbers."""
    lines = [""]
    for word in clipped(row.label, 10 * EMS).split():
        if lines[-1] and len(lines) < MOST_LINES and breadth(f"{lines[-1]} {word}") > ems:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".lstrip()
    if breadth(lines[-1]) > ems - 1 - breadth(row.text):
        lines.append("")
    return [clipped(line, ems) for line in lines]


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
    if row.truth is not None:
        ax.plot(
            row.truth, place, "x", color=GREEN, markersize=9, markeredgewidth=2, zorder=5, label=once("truth")
        )
