"""A study's page, with the figures of its notebook."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from doable.errors import InputError
from doable.reports import pages
from doable.reports.drawing import (
    BLUE,
    POINTS_PER_INCH,
    SMALL,
    VIOLET,
    Drawing,
    as_svg,
    dress,
    legend,
)
from doable.reports.forest import Row, forest
from doable.reports.masking import Mask
from doable.reports.wording import MINUS, clipped
from doable.studies import figures
from doable.studies.critic import Critique, judge
from doable.studies.findings import MEANINGS, Findings, Interval, kind_of, title
from doable.studies.history import Attempt, critique_of, history
from doable.studies.iterations import latest
from doable.studies.loop import Loop
from doable.studies.report import ADVICE
from doable.studies.runner import Run, read_findings
from doable.studies.spec import Spec


@dataclass(frozen=True)
class Study:
    findings: Findings
    critique: Critique
    attempts: tuple[Attempt, ...] = ()
    iteration: Path | None = None

    @classmethod
    def of(cls, source: Path | str | Findings | Critique | Loop) -> "Study":
        """From a study's folder, one of its iterations, or a result."""
        if isinstance(source, Run):
            source = source.iteration
        elif isinstance(source, Findings):
            listed = Findings(**{field.name: getattr(source, field.name) for field in fields(Findings)})
            return cls(listed, judge(source, Spec.parse(source.spec, "The spec")))
        elif isinstance(source, Loop):
            source = source.report.parent / source.iterations[-1].iteration
        elif isinstance(source, Critique):
            if source.report is None:
                raise InputError("This critique holds no figures. Use the analysis that it judged.")
            source = Path(source.report).parent
        iteration = latest(Path(source).expanduser())
        return cls(
            read_findings(iteration), critique_of(iteration), tuple(history(iteration.parent)), iteration
        )

    def masked(self) -> "Study":
        """A study holds no rows, but its subgroups may be contacts, and its notes may quote a cell."""
        findings = self.findings
        private = [group] if (group := findings.spec.get("group")) else []
        mask = Mask(private, [*private, *findings.covariates, *findings.estimands])
        return mask.over(replace(self, findings=replace(findings, excluded={}), iteration=None))

    def html(self, *, is_masked: bool) -> str:
        findings = self.findings
        return pages.render(
            "study.html",
            findings=findings,
            critique=self.critique,
            attempts=self.attempts,
            masked=is_masked,
            title=title,
            meaning=lambda key: MEANINGS[kind_of(key)],
            advice=ADVICE,
            estimates=[(heading, estimates(part).svg()) for heading, part in _parts(findings) if _rows(part)],
            placebo=_svg(findings, figures.placebo, 30 * len(findings.estimands) + 20),
            balance=_svg(findings, figures.balance, 19 * min(len(findings.covariates), 15) + 40),
            overlap=_svg(findings, figures.overlap, 170) if findings.propensities else None,
            sensitivity=_svg(findings, figures.sensitivity, 170),
        )


def estimates(findings: Findings) -> Drawing:
    if not (rows := _rows(findings)):
        raise InputError("This study has no estimate, so there is nothing to draw. Print it to see why.")
    heading = f"Effect of {findings.spec.get('treatment')} on {findings.measure}"
    names = ("effect, 95% interval", "naive difference")
    return forest(heading, rows, f"difference in {findings.measure}", sign="+", mark=0, names=names)


def _parts(findings: Findings) -> list[tuple[str, Findings]]:
    """With subgroups, each estimand takes a figure of its own."""
    if not any(each.subgroups for each in findings.estimands.values()):
        return [("The estimates", findings)]
    return [(title(key), replace(findings, estimands={key: e})) for key, e in findings.estimands.items()]


def _rows(findings: Findings) -> list[Row]:
    """As the rows of any other effect, so that long names of subgroups fit a phone."""
    parts: list[tuple[str, Interval, str, float | None]] = []
    for key, each in findings.estimands.items():
        parts.append((title(key), each, BLUE, each.naive.estimate))
        parts += [(f"in {part.column}: {part.level}", part, VIOLET, None) for part in each.subgroups]
    return [
        Row(label, str(each).replace("-", MINUS), each.figures[0], each.figures[2:], colour, naive)
        for label, each, colour, naive in parts
        if each.figures
    ]


def _svg(findings: Findings, figure: Callable[[Findings, Axes], Axes], height: float) -> Markup:
    """A notebook's figure, without what stands to its right: a page has those numbers in a table."""

    def draw() -> Axes:
        size = (270 / POINTS_PER_INCH, height / POINTS_PER_INCH)
        ax = figure(findings, dress(Figure(size).add_axes((0, 0, 1, 1))))
        ax.set_title("", loc="left")
        for text in [text for text in ax.texts if text.get_position()[0] > 1]:
            text.remove()
        if ax.get_legend():
            legend(ax, 2 if max(map(len, ax.get_legend_handles_labels()[1])) < 22 else 1)
        if ax.yaxis_inverted():
            labels = [clipped(label.get_text(), 11) for label in ax.get_yticklabels()]
            ax.set_yticks(ax.get_yticks(), labels, size=SMALL)
        ax.locator_params(axis="x", nbins=4)
        return ax

    return as_svg(draw, figure.__name__.title(), figure.__doc__ or "", tight=True)
