"""A domain's page. Its content is gathered, then masked if it is to be shared, and only then drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from doable.decisions.fields import node_of
from doable.decisions.scoring import DomainScore
from doable.graph.schema import Graph
from doable.models.fit import Fit
from doable.models.health import MAX_RHAT, MIN_ESS, Health
from doable.models.versions import Version
from doable.queries.ends import outcomes
from doable.reports import answers, diagnostics, diagram, doubts, groups, knobs, pages
from doable.reports.activity import Activity
from doable.reports.advice import Counsel, counsel
from doable.reports.chains import Chains
from doable.reports.diagnostics import Checked, Course
from doable.reports.drawing import Drawing
from doable.reports.index import Card
from doable.reports.knobs import Influence
from doable.reports.masking import Mask, private_nodes
from doable.reports.trace import trace_groups
from doable.results import shown


@dataclass(frozen=True)
class Evidence:
    """What a workspace holds of a domain besides its fit."""

    activity: Activity
    score: DomainScore | None
    courses: tuple[Course, ...]
    checked: Checked | None
    pending: int
    troubles: tuple[str, ...]
    """What failed or could not be read."""


@dataclass(frozen=True)
class Coverage:
    name: str
    type: str
    seen: int
    due: int
    """The rows in which it exists."""
    remark: str


@dataclass(frozen=True)
class Content:
    domain: str
    rows: int
    fitted: datetime
    posterior: str
    is_stale: bool
    counsel: Counsel
    influences: tuple[Influence, ...]
    spreads: tuple[groups.Spread, ...]
    coverage: tuple[Coverage, ...]
    health: tuple[tuple[str, Health], ...]
    chains: Chains | None
    notes: tuple[str, ...]
    unweighed: tuple[str, ...]
    """The utility's outcomes that the data lacks or never varies."""
    doubted: tuple[str, ...]
    """The knobs whose effects a failed check can touch."""
    evidence: Evidence

    @property
    def headline(self) -> list[str]:
        stale = "The graph has changed since its fit, so there is no advice until it is fitted again."
        return [stale] if self.is_stale else self.counsel.sentences()

    @property
    def alerts(self) -> list[str]:
        """What should be known before the advice is taken."""
        score, found = self.evidence.score, list(self.evidence.troubles)
        if self.doubted:
            names = shown(self.doubted)
            found.append(f"The data contradicts parts of the graph, which may bias the effects of {names}.")
        for each in score.outcomes if score else ():
            if each.verdict == "worse":
                found.append(f"Past predictions of {each.outcome} did worse than the base rate.")
            if each.drifted:
                found.append(f"The outcomes of {each.outcome} have drifted from their predictions.")
        if self.unweighed:
            found.append(
                f"The advice leaves out {shown(self.unweighed)}, which the data lacks or never varies."
            )
        return list(dict.fromkeys([*found, *(text for each in self.influences for text in each.cautions)]))


@dataclass(frozen=True)
class DomainPage:
    content: Content
    drawing: Drawing
    graph: Graph
    is_masked: bool

    @classmethod
    def of(
        cls, domain: str, version: Version, graph: Graph, evidence: Evidence, *, mask: bool, seed: int
    ) -> "DomainPage":
        fit, is_stale = version.fit, version.is_stale(graph)
        private = private_nodes(graph) | private_nodes(fit.data.declared)
        graph = fit.data.declared if is_stale else graph
        weighed, influences = outcomes(graph, fit.data), knobs.influences(fit, graph, seed)
        ends = [node_of(text, graph) for text in weighed]
        main = next((name for name in ends if name in fit.mechanisms), fit.data.modelled[-1])
        content = Content(
            domain=domain,
            rows=fit.data.length,
            fitted=version.created,
            posterior=version.path.name,
            is_stale=is_stale,
            counsel=counsel(influences, graph.utility),
            influences=tuple(influences),
            spreads=tuple(groups.spreads(fit, weighed)),
            coverage=tuple(_coverage(fit, name) for name in graph.nodes),
            health=tuple(fit.health.items()),
            chains=Chains.slowest(fit, main),
            notes=fit.data.notes,
            unweighed=tuple(text for text in graph.utility if node_of(text, graph) not in fit.data.modelled),
            doubted=_doubted(fit, evidence.checked, influences, ends),
            evidence=evidence,
        )
        if mask:
            activity = evidence.activity
            private |= {name for each in (*activity.decisions, *activity.waiting) for name in each.groups}
            private |= {name for each in activity.traces for name in trace_groups(each.trace)}
            content = Mask(private, [*graph.nodes, domain], fit.data).over(content)
        observed = {*fit.data.values, *fit.data.constants}
        return cls(content, diagram.of_graph(graph, observed, ends), graph, mask)

    def card(self) -> Card:
        content = self.content
        return Card(
            rows=content.rows,
            fitted=content.fitted,
            headline=tuple(content.headline),
            alerts=tuple(content.alerts),
            waiting=content.evidence.activity.waiting_count,
            check=content.evidence.checked.verdict if content.evidence.checked else None,
        )

    def html(self, *, links_to_index: bool) -> str:
        content, evidence = self.content, self.content.evidence
        estimated = [each for each in content.influences if each.effect]
        return pages.render(
            "domain.html",
            page=content,
            masked=self.is_masked,
            links_to_index=links_to_index,
            graph=self.drawing.svg(),
            nodes=self.graph.nodes,
            most_nodes=diagram.MOST_NODES,
            effects=[
                (each, answers.effect(each.effect, _limits(each, estimated)).svg())
                for each in sorted(
                    estimated, key=lambda each: -len(each.effect.effects if each.effect else ())
                )
                if each.effect
            ],
            curves=[(each, answers.curve(each.curve, each.seen).svg()) for each in estimated if each.curve],
            spreads=[(s, groups.shrinkage(s).svg(), groups.extremes(s).svg()) for s in content.spreads],
            scores=[
                (each, diagnostics.calibration([each]).svg())
                for each in (evidence.score.outcomes if evidence.score else ())
            ],
            courses=[(each, diagnostics.course(each).svg()) for each in evidence.courses],
            chains=content.chains and content.chains.drawing().svg(),
            limits={"ess": MIN_ESS, "rhat": MAX_RHAT},
        )


def _doubted(
    fit: Fit, checked: Checked | None, influences: Sequence[Influence], ends: Sequence[str]
) -> tuple[str, ...]:
    filling = doubts.imputing(fit)
    found = (
        each.knob
        for each in influences
        if checked
        and each.effect
        and doubts.touches(checked, fit.graph, each.knob, [*ends, node_of(each.outcome, fit.graph)], filling)
    )
    return tuple(dict.fromkeys(found))


def _limits(own: Influence, estimated: Sequence[Influence]) -> tuple[float, float] | None:
    """One scale for all effects on an outcome, so that they can be compared by eye."""
    alike = [c for e in estimated if e.effect and e.outcome == own.outcome for c in e.effect.effects]
    values = [0, *(value for c in alike for value in (c.estimate.lower, c.estimate.upper, c.naive or 0))]
    margin = 0.05 * (max(values) - min(values))
    return (min(values) - margin, max(values) + margin) if margin else None


def _coverage(fit: Fit, name: str) -> Coverage:
    data, node = fit.data, fit.data.declared.nodes[name]
    nothing = Coverage(name, node.type, 0, data.length, "hidden" if node.is_hidden else "not in the data")
    if name in data.constants:
        only = shown(data.families[name].show(data.constants[name])) if name in data.families else "the same"
        return replace(nothing, seen=data.length, remark=f"always {only}")
    if name not in data.values:
        return nothing
    running = int(data.is_censored(name).sum())
    remarks = [
        f"{len(data.groups[name]):,} of them" if name in data.groups else "",
        f"where {gate}" if (gate := data.graph.nodes[name].when) else "",
        f"{running:,} still running" if running else "",
    ]
    seen, due = int(data.observed(name).sum()), int(data.exists(name, data.values).sum())
    return Coverage(name, node.type, seen, due, ", ".join(filter(None, remarks)))
