"""A study's figures. Each draws from the findings alone, on `ax` or on a new figure, and returns its axes."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rcParams
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from doable.queries.sensitivity import confounding_bias
from doable.studies.findings import Findings, Interval, title
from doable.studies.rules import MAX_SMD

MOST_COVARIATES = 15
GREY = "0.55"
WIDE_FONTS = "CJK|Han Sans|PingFang|Hiragino Sans|YaHei|SimHei|WenQuanYi|Heiti|Arial Unicode"

type Row = tuple[str, Interval, str]
"""A label, what it shows, and a colour."""


def estimates(findings: Findings, ax: Axes | None = None) -> Axes:
    """Each estimand and its subgroups, beside the naive difference in means."""
    rows: list[Row] = []
    naive = {each.arm: each.naive for each in findings.estimands.values()}
    for arm, difference in naive.items():
        rows.append(("naive" if len(naive) == 1 else f"naive [{arm}]", difference, GREY))
        for place, (key, each) in enumerate(findings.estimands.items()):
            if each.arm == arm:
                rows.append((_name(findings, key), each, f"C{place}"))
                rows += [(f"{part.column}: {part.level}", part, f"C{place}") for part in each.subgroups]
    return _forest(rows, f"Effect of {findings.spec.get('treatment')} on {findings.measure}", ax)


def placebo(findings: Findings, ax: Axes | None = None) -> Axes:
    """Effects that should be zero."""
    rows: list[Row] = [
        (_name(findings, key), each.diagnostics.placebo or Interval(), f"C{place}")
        for place, (key, each) in enumerate(findings.estimands.items())
    ]
    outcome = findings.spec.get("placebo_outcome")
    return _forest(rows, f"Placebo: effect {f'on {outcome}' if outcome else 'of a permuted treatment'}", ax)


def balance(findings: Findings, ax: Axes | None = None) -> Axes:
    """The priority covariates, then those that differ most, before and after each estimand's weights."""
    found = {key: each.diagnostics.balance for key, each in findings.estimands.items()}
    tables = {key: {c.covariate: c for c in each.covariates} for key, each in found.items() if each}
    before = {
        name: max(table[name].before for table in tables.values()) for name in next(iter(tables.values()), {})
    }
    priority = findings.priority_covariates
    names = sorted(before, key=lambda name: (name not in priority, -before[name]))[:MOST_COVARIATES]
    ax = _axes(ax, "Balance (priority covariates in bold)", rows=len(names))
    if not names:
        return _empty(ax, "There are no covariates.")
    places = range(len(names))
    ax.plot([before[name] for name in names], places, "x", color=GREY, label="unweighted")
    for place, key in enumerate(found):
        if key in tables:
            after = [tables[key][name].after for name in names]
            ax.plot(after, places, "osD"[place % 3], color=f"C{place}", alpha=0.7, label=_name(findings, key))
    ax.axvline(MAX_SMD, color="black", linestyle=":", linewidth=1)
    _label_rows(ax, names)
    for label, name in zip(ax.get_yticklabels(), names, strict=True):
        label.set_fontweight("bold" if name in priority else "normal")
    ax.set_xlabel("absolute standardised mean difference")
    return _with_legend(ax)


def overlap(findings: Findings, ax: Axes | None = None) -> Axes:
    """Each arm's propensities."""
    ax = _axes(ax, "Overlap")
    for place, (arm, counts) in enumerate(findings.propensities.items()):
        edges, colour = np.linspace(0, 1, len(counts) + 1), f"C{place - 1}" if place else GREY
        label = f"arm {_short(arm)}, {sum(counts):,} rows"
        ax.stairs(np.divide(counts, sum(counts)), edges, fill=True, alpha=0.5, color=colour, label=label)
    limits = next((e.diagnostics.overlap for e in findings.estimands.values() if e.diagnostics.overlap), None)
    for edge in (limits.lower, limits.upper) if limits else ():
        ax.axvline(edge, color="black", linestyle=":", linewidth=1)
    chance = f"chance of arm {_short(''.join(list(findings.arms)[1:2]))}"
    ax.set_xlabel(chance, **_as_text(chance))
    ax.set(xlim=(0, 1), ylabel="share of the arm")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(ax)


def sensitivity(findings: Findings, ax: Axes | None = None) -> Axes:
    """The estimate that is left under an unmeasured confounder, which is zero at the robustness value."""
    ax = _axes(ax, "Sensitivity to an unmeasured confounder")
    for place, (key, each) in enumerate(findings.estimands.items()):
        if not (each.figures and (found := each.diagnostics.sensitivity)):
            continue
        mean, sd, *_ = each.figures
        shares = np.linspace(0, min(1.15 * found.robustness_value, (1 + found.robustness_value) / 2), 50)
        left = [mean - np.sign(mean) * confounding_bias(sd, found.freedom, s, s) for s in shares]
        e_value = f", E-value {found.e_value:.3g}" if found.e_value else ""
        label = f"{_name(findings, key)}: robustness {found.robustness_value:.1%}{e_value}"
        ax.plot(shares, left, color=f"C{place}", label=label)
    if not ax.lines:
        return _empty(ax, "There is no estimate.")
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(xlabel="share that it explains of both treatment and outcome", ylabel="effect")
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return _with_legend(ax)


def _forest(rows: Sequence[Row], heading: str, ax: Axes | None) -> Axes:
    ax = _axes(ax, heading, rows=len(rows))
    for place, (_, interval, colour) in enumerate(rows):
        if interval.figures:
            mean, _, lower, upper = interval.figures
            ax.plot([lower, mean, upper], [place] * 3, "-o", markevery=[1], color=colour, linewidth=2)
        ax.text(1.02, place, str(interval), transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    ax.axvline(0, color="black", linewidth=0.8)
    ax.set_xlabel("effect, with its 95% interval")
    _label_rows(ax, [label for label, *_ in rows])
    return ax


def _axes(ax: Axes | None, heading: str, rows: int = 7) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        # Fixed margins, since a layout engine doubles the time of a drawing.
        height = 1 + 0.28 * min(max(rows, 3), 150)
        margins = {"left": 0.25, "right": 0.7, "bottom": 0.6 / height, "top": 1 - 0.4 / height}
        _, ax = pyplot.subplots(figsize=(11, height), gridspec_kw=margins)
    ax.set_title(_short(heading, 80), loc="left", y=1, **_as_text(heading))
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _label_rows(ax: Axes, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), [_short(label) for label in labels], **_as_text("".join(labels)))
    ax.set_ylim(len(labels) - 0.5, -0.5)


def _with_legend(ax: Axes) -> Axes:
    for text in ax.legend(
        frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1)
    ).get_texts():
        text.set(**_as_text(text.get_text()))
    return ax


def _as_text(text: str) -> dict[str, Any]:
    """No formulas between dollar signs, and a font for the scripts that the usual one lacks."""
    fonts = {} if text.isascii() else {"fontfamily": [*rcParams["font.family"], *wide_fonts()]}
    return {"parse_math": False, **fonts}


@cache
def wide_fonts() -> tuple[str, ...]:
    names = {font.name for font in font_manager.fontManager.ttflist if re.search(WIDE_FONTS, font.name)}
    return tuple(sorted(names, key=lambda name: ("Serif" in name or "Mono" in name, "SC" not in name))[:1])


def _empty(ax: Axes, why: str) -> Axes:
    ax.set_axis_off()
    ax.text(0, 0.5, why, transform=ax.transAxes)
    return ax


def _name(findings: Findings, key: str) -> str:
    """With several arms, even the first is named."""
    several = len(findings.arms) > 2 and "[" not in key
    return _short(title(f"{key}[{findings.estimands[key].arm}]" if several else key))


def _short(text: str, most: int = 40) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"
