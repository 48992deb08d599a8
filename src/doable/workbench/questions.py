"""A graph with its fit, and the questions that it answers. It knows of no workspace."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from doable.graph.schema import Graph
from doable.models.families.base import Value
from doable.models.fit import Fit
from doable.models.store import posterior_tree
from doable.queries import predictions
from doable.queries.population import Population
from doable.queries.question import Question
from doable.queries.statements import Change, Outcome, Settings, pairs, parse_do
from doable.results import LEVEL
from doable.workbench import arguments

if TYPE_CHECKING:
    import pandas as pd
    import pymc as pm
    import xarray as xr

    from doable.checks.verdict import Check
    from doable.queries.curves import Curve
    from doable.queries.effects import Effect
    from doable.queries.hindsight.counterfactuals import Counterfactual
    from doable.queries.hindsight.periods import Causes
    from doable.queries.hindsight.tracing import Trace
    from doable.queries.hindsight.units import Unit
    from doable.workbench.fitted import Fitted
    from doable.workbench.sources import Table

type Row = pd.Series | pd.DataFrame | Unit | None
type Want = str | Mapping[str, Value] | None


@dataclass(frozen=True, repr=False, eq=False)
class FittedGraph:
    """What `doable.fit` returns. Its methods are those of `Workbench`, without the domain."""

    fit: Fit
    graph: Graph
    """As it is now. Its knobs, costs and utility may have changed since the fit."""
    timezone: str = "UTC"

    def predict(
        self,
        outcome: str | None = None,
        *,
        do: Settings = None,
        given: Settings = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> predictions.Prediction:
        """The outcome's mean, chance or quantile under `do`, among the rows that `given` selects."""
        question = self._question(outcome, given, seed)
        return predictions.predict(question, parse_do(self.fit.data, do), quantile=quantile, level=level)

    def effect(
        self,
        treatment: str | Sequence[str],
        outcome: str | None = None,
        values: arguments.Values = None,
        *,
        given: Settings = None,
        do: Settings = None,
        by: str | None = None,
        through: str | Sequence[str] = (),
        ratio: bool = False,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Effect":
        """Each value of the treatment against the last. With several treatments, each value is a tuple."""
        from doable.queries.effects import Comparison, effect

        question, data = self._question(outcome, given, seed), self.fit.data
        arms = arguments.arms(data, arguments.listed(treatment), values)
        comparison = Comparison(arms, parse_do(data, do), ratio, arguments.listed(through), quantile, level)
        return effect(question, comparison, by)

    def curve(
        self,
        treatment: str,
        outcome: str | None = None,
        values: arguments.Values = None,
        *,
        given: Settings = None,
        do: Settings = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Curve":
        """The outcome at each dose of the treatment."""
        from doable.queries.curves import curve, usual_doses

        question, data = self._question(outcome, given, seed), self.fit.data
        doses = [
            Change.parse(data, treatment, value)
            for value in arguments.split(values) or usual_doses(data, treatment)
        ]
        return curve(question, doses, parse_do(data, do), quantile=quantile, level=level)

    def counterfactual(
        self,
        row: Row = None,
        *,
        do: Settings,
        outcome: str | None = None,
        observed: Settings = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Counterfactual":
        """The outcome that a table's row, or a unit described by `observed`, would have had under `do`."""
        from doable.queries.hindsight.counterfactuals import counterfactual

        unit, changes = self._unit(row, observed), parse_do(self.fit.data, do)
        return counterfactual(self.fit, unit, changes, self.outcome(outcome), level=level, seed=seed)

    def trace(
        self,
        row: Row = None,
        *,
        want: Want = None,
        observed: Settings = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Trace":
        """Why a row, or a unit described by `observed`, failed, and which knobs could have saved it."""
        from doable.queries.hindsight.tracing import trace

        unit = self._unit(row, observed)
        return trace(self.fit, self.graph, unit, self.wanted(want), event=None, level=level, seed=seed)

    def causes(
        self,
        data: "Table",
        *,
        want: Want = None,
        period: str = "..",
        versus: str | None = None,
        time: str = "time",
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Causes":
        """The causes of a period's failures or, with `versus`, of the change in the rate since that period.

        A period is `START..END`, with the end left out.
        """
        from doable.queries.hindsight import periods
        from doable.workbench import sources

        fit, wanted, spans = self.fit, self.wanted(want), [period, *([versus] if versus else [])]
        rows = sources.periods(fit, wanted, data, time, spans, self.timezone)
        return (periods.change if versus else periods.failures)(fit, wanted, *rows, level=level, seed=seed)

    def check(self, *, seed: int = 0) -> "Check":
        """Test the graph and the fit on their data."""
        from doable.checks.verdict import check

        return check(self.fit, seed)

    def model(self) -> "pm.Model":
        """The joint PyMC model, for `pm.do` and for posterior predictive sampling with `posterior`."""
        from doable.models.joint import joint_model

        return joint_model(self.fit)

    def posterior(self) -> "xr.DataTree":
        """The draws, as ArviZ takes them."""
        return posterior_tree(self.fit)

    def health(self) -> "Fitted":
        """Each node's rows and sampler diagnostics."""
        from doable.workbench.fitted import Fitted

        return Fitted.of("the graph", self.fit)

    def outcome(self, named: str | None = None) -> Outcome:
        """The outcome named, or else the only one."""
        data = self.fit.data
        return Outcome.parse(data, arguments.only_outcome(self.graph, data) if named is None else named)

    def wanted(self, want: Want = None) -> Outcome:
        """What counts as success: as named, or else as the utility says."""
        return self.outcome(arguments.wanted(want, self.graph, self.fit.data))

    def _question(self, outcome: str | None, given: Settings, seed: int) -> Question:
        return Question(self.fit, self.outcome(outcome), Population.of(self.fit.data, pairs(given)), seed)

    def _unit(self, row: Row, observed: Settings) -> "Unit":
        from doable.workbench import sources

        return sources.described(self.fit.data, row, observed, self.timezone)

    def __repr__(self) -> str:
        return repr(self.health())

    def _repr_html_(self) -> str:
        return self.health()._repr_html_()
