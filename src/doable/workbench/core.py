"""`Workbench`: one method for each command. Modules that load pandas or PyMC are imported where they are
used."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from secrets import randbelow
from typing import TYPE_CHECKING, Any

from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.decisions.decide import decide
from doable.decisions.policy import Decision
from doable.errors import InputError
from doable.graph.export import export
from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.fit import Fit
from doable.models.store import posterior_tree
from doable.models.versions import Version
from doable.queries import curves, effects, predictions
from doable.queries.hindsight import periods, tracing
from doable.queries.hindsight.counterfactuals import Counterfactual, counterfactual
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Change, Outcome, Settings, pairs, parse_do
from doable.results import LEVEL
from doable.workbench import arguments, sources
from doable.workbench.fitted import Fitted, fit_domain
from doable.workbench.status import Status, status

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from doable.backfill.summary import Backfilled
    from doable.checks.prior import PriorCheck
    from doable.checks.verdict import Check
    from doable.simulation.run import Simulation
    from doable.workbench.demo import Demo


class Workbench:
    """A workspace's log, graphs and fits. Every answer is a frozen result that prints well.

    `do`, `given` and `observed` take `{"name": value}` or `["name=value"]`. An outcome is a node, or a
    condition on one such as `"grade=A"` or `"delay<=24"`.
    """

    def __init__(self, workspace: Path | str | None = None) -> None:
        self.workspace = Workspace.locate(workspace)

    def init(self) -> Status:
        """Make the workspace. What it already holds stays."""
        return status(self.workspace.create())

    def status(self) -> Status:
        return status(self.workspace.require())

    def backfill(
        self,
        *paths: Path | str | Sequence[Path | str],
        me: str | Sequence[str] = (),
        timezone: str | None = None,
        format: str | None = None,
        until: datetime | str | None = None,
        date_order: str | None = None,
        recipe: str | Path | Callable[..., Any] | None = None,
        dry_run: bool = False,
    ) -> "Backfilled":
        """Rebuild past actions and their outcomes from exports: files, folders or archives."""
        from doable.backfill.run import backfill
        from doable.workbench.outlook import outlook

        exports = [Path(path).expanduser() for each in paths for path in arguments.listed(each)]
        return backfill(
            self.workspace,
            exports,
            me=me,
            timezone=timezone,
            format=format,
            until=until,
            date_order=date_order,
            recipe=recipe,
            dry_run=dry_run,
            assess=outlook,
        )

    def simulate(
        self, domain: str, *, output: Path | str | None = None, rows: int = 2000, seed: int | None = None
    ) -> "Simulation":
        """Write data with known effects: a mailbox for `email`, or a table drawn from any graph."""
        from doable.simulation.run import simulate

        return simulate(domain, self._graph(domain), Path(output) if output else None, rows, _or_random(seed))

    def fit(
        self,
        domain: str,
        data: "sources.Table | None" = None,
        *,
        draws: int = 2000,
        seed: int | None = None,
        workers: int | None = None,
    ) -> Fitted:
        """Fit the domain's graph on a table, or else on the log. A fit that fails its checks raises
        `FitError`."""
        dataset = sources.dataset(self.workspace, domain, self._graph(domain), data)
        return fit_domain(
            self.workspace, domain, dataset, draws=draws, seed=_or_random(seed), workers=workers
        )

    def check(
        self,
        domain: str,
        data: "sources.Table | None" = None,
        *,
        prior: bool = False,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Check | PriorCheck":
        """Test the graph and the fit on their data. With `prior`, test the priors instead, which needs no
        fit."""
        if prior:
            from doable.checks.prior import prior_check

            graph, version = self._graph(domain), self._version(domain)
            reusable = data is None and version and not version.is_stale(graph)
            dataset = (
                version.fit.data
                if version and reusable
                else sources.dataset(self.workspace, domain, graph, data)
            )
            return prior_check(dataset, level=level, seed=seed)
        if data is not None:
            raise InputError(
                "`check` tests a fit on its own rows. "
                f"Run `doable fit {domain} --data ...` first, or add --prior."
            )
        from doable.checks.verdict import check

        return check(self._fit(domain), seed)

    def graph(self, domain: str, format: str = "dot") -> str:
        """The graph as DOT or Mermaid text."""
        return export(self._graph(domain), format)

    def predict(
        self,
        domain: str,
        outcome: str,
        *,
        do: Settings = None,
        given: Settings = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> predictions.Prediction:
        """The outcome's mean, chance or quantile under `do`, among the rows that `given` selects."""
        question = self._question(domain, outcome, given, seed)
        return predictions.predict(question, parse_do(question.fit.data, do), quantile=quantile, level=level)

    def effect(
        self,
        domain: str,
        treatment: str | Sequence[str],
        outcome: str,
        values: "arguments.Values" = None,
        *,
        given: Settings = None,
        do: Settings = None,
        by: str | None = None,
        through: str | Sequence[str] = (),
        ratio: bool = False,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> effects.Effect:
        """Each value of the treatment against the last. With several treatments, each value is a tuple."""
        question = self._question(domain, outcome, given, seed)
        data = question.fit.data
        arms = arguments.arms(data, arguments.listed(treatment), values)
        comparison = effects.Comparison(
            arms, parse_do(data, do), ratio, arguments.listed(through), quantile, level
        )
        return effects.effect(question, comparison, by)

    def curve(
        self,
        domain: str,
        treatment: str,
        outcome: str,
        values: "arguments.Values" = None,
        *,
        given: Settings = None,
        do: Settings = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> curves.Curve:
        """The outcome at each dose of the treatment."""
        question = self._question(domain, outcome, given, seed)
        data = question.fit.data
        doses = [
            Change.parse(data, treatment, value)
            for value in arguments.split(values) or curves.usual_doses(data, treatment)
        ]
        return curves.curve(question, doses, parse_do(data, do), quantile=quantile, level=level)

    def decide(
        self,
        domain: str,
        action: str,
        *,
        given: Settings = None,
        options: Sequence[Settings] = (),
        level: float = LEVEL,
        seed: int = 0,
    ) -> Decision:
        """Rank the options by expected utility, say act, escalate or refuse, and put that on the audit
        trail."""
        asked = [
            arguments.option(option)
            for option in ([options] if isinstance(options, str | Mapping) else options)
        ]
        return decide(
            self.workspace,
            domain,
            self._graph(domain),
            self._version(domain),
            action,
            given,
            asked,
            level=level,
            seed=seed,
        )

    def counterfactual(
        self,
        domain: str,
        event: str | None = None,
        *,
        outcome: str,
        do: Settings,
        observed: Settings = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> Counterfactual:
        """The outcome that a logged event, or a unit described by `observed`, would have had under `do`."""
        fit = self._fit(domain)
        event, unit = sources.unit(self.workspace, domain, fit.data, event, observed)
        result = counterfactual(
            fit, unit, parse_do(fit.data, do), Outcome.parse(fit.data, outcome), level=level, seed=seed
        )
        self._audit("counterfactual", domain, {"event": event, "seed": seed, **result.to_dict()})
        return result

    def trace(
        self,
        domain: str,
        event: str | None = None,
        *,
        want: str | Mapping[str, Value],
        observed: Settings = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> tracing.Trace:
        """Why a unit failed, and which knobs could have saved it. By default, the log's latest failure."""
        fit = self._fit(domain)
        wanted = Outcome.parse(fit.data, arguments.wanted(want))
        event, unit = sources.unit(self.workspace, domain, fit.data, event, observed, failing=wanted)
        result = tracing.trace(fit, self._graph(domain), unit, wanted, event=event, level=level, seed=seed)
        self._audit("trace", domain, {"seed": seed, **result.to_dict()})
        return result

    def causes(
        self,
        domain: str,
        *,
        want: str | Mapping[str, Value],
        period: str = "..",
        versus: str | None = None,
        data: "sources.Table | None" = None,
        time: str = "time",
        level: float = LEVEL,
        seed: int = 0,
    ) -> periods.Causes:
        """The causes of a period's failures or, with `versus`, of the change in the rate since that period.

        A period is `START..END`, with the end left out. Its rows come from `data`, or else from the log.
        """
        fit = self._fit(domain)
        wanted = Outcome.parse(fit.data, arguments.wanted(want))
        rows = sources.periods(
            self.workspace, domain, fit, wanted, data, time, [period, *([versus] if versus else [])]
        )
        return (periods.change if versus else periods.failures)(fit, wanted, *rows, level=level, seed=seed)

    def model(self, domain: str) -> "pm.Model":
        """The joint PyMC model, for `pm.do` and for posterior predictive sampling with `posterior`."""
        from doable.models.joint import joint_model

        return joint_model(self._fit(domain))

    def posterior(self, domain: str) -> "xr.DataTree":
        """The draws of the fit in use, as ArviZ takes them."""
        return posterior_tree(self._fit(domain))

    @staticmethod
    def demo(*, mails: int = 2000, seed: int = 0) -> "Demo":
        """The whole path on a simulated mailbox, in a scratch workspace."""
        from doable.workbench.demo import demo

        return demo(Workbench, mails, seed)

    def _graph(self, domain: str) -> Graph:
        return sources.graph(self.workspace.graph_path(domain))

    def _version(self, domain: str) -> Version | None:
        return _remembered(Version.current(self.workspace.estimates(domain)))

    def _fit(self, domain: str) -> Fit:
        graph, version = self._graph(domain), self._version(domain)
        if version is None:
            raise InputError(f"There is no fitted model for {domain!r}. Run `doable fit {domain}`.")
        if version.is_stale(graph):
            stale = (
                f"The graph of {domain} has changed since its fit, and this rests on the "
                f"old one. Run `doable fit {domain}`."
            )
            return replace(version.fit, warnings=(stale,))
        return version.fit

    def _question(self, domain: str, outcome: str, given: Settings, seed: int) -> Question:
        fit = self._fit(domain)
        return Question(fit, Outcome.parse(fit.data, outcome), Population.of(fit.data, pairs(given)), seed)

    def _audit(self, kind: str, domain: str, body: dict[str, Any]) -> None:
        version = self._version(domain)
        AuditTrail(self.workspace.audit_path).append(
            kind, {"domain": domain, "posterior": version and version.reference, **body}
        )


@lru_cache(maxsize=16)
def _remembered(version: Version | None) -> Version | None:
    """The first of equal versions, which has its fit loaded already."""
    return version


def _or_random(seed: int | None) -> int:
    return randbelow(2**31) if seed is None else seed
