"""The questions that a workspace's fits answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from doable.errors import InputError, did_you_mean
from doable.results import LEVEL
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from doable.models.versions import Version
    from doable.queries.curves import Curve
    from doable.queries.effects import Effect
    from doable.queries.hindsight.counterfactuals import Counterfactual
    from doable.queries.hindsight.periods import Causes
    from doable.queries.hindsight.tracing import Trace
    from doable.queries.predictions import Prediction
    from doable.queries.statements import Settings
    from doable.workbench.arguments import Values
    from doable.workbench.questions import FittedGraph, Want
    from doable.workbench.sources import Table


class Asking(Bench):
    def predict(
        self,
        domain: str | None = None,
        outcome: str | None = None,
        *,
        do: "Settings" = None,
        given: "Settings" = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Prediction":
        """The outcome's mean, chance or quantile under `do`, among the rows that `given` selects."""
        fitted, _ = self._fitted(domain)
        return fitted.predict(outcome, do=do, given=given, quantile=quantile, level=level, seed=seed)

    def effect(
        self,
        domain: str | None = None,
        treatment: str | Sequence[str] = (),
        outcome: str | None = None,
        values: "Values" = None,
        *,
        given: "Settings" = None,
        do: "Settings" = None,
        by: str | None = None,
        through: str | Sequence[str] = (),
        ratio: bool = False,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Effect":
        """Each value of the treatment against the last. With several treatments, each value is a tuple."""
        fitted, _ = self._fitted(domain)
        return fitted.effect(
            treatment,
            outcome,
            values,
            given=given,
            do=do,
            by=by,
            through=through,
            ratio=ratio,
            quantile=quantile,
            level=level,
            seed=seed,
        )

    def curve(
        self,
        domain: str | None = None,
        treatment: str | None = None,
        outcome: str | None = None,
        values: "Values" = None,
        *,
        given: "Settings" = None,
        do: "Settings" = None,
        quantile: float | None = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Curve":
        """The outcome at each dose of the treatment."""
        fitted, _ = self._fitted(domain)
        if treatment is None:
            raise InputError("Name the node to set, as in treatment='price'.")
        return fitted.curve(
            treatment, outcome, values, given=given, do=do, quantile=quantile, level=level, seed=seed
        )

    def counterfactual(
        self,
        domain: str | None = None,
        event: str | None = None,
        *,
        do: "Settings",
        outcome: str | None = None,
        observed: "Settings" = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Counterfactual":
        """The outcome that a logged event, or a unit described by `observed`, would have had under `do`."""
        from doable.workbench import sources

        domain, event = self._domain_and_event(domain, event)
        fitted, version = self._fitted(domain)
        event, unit = sources.unit(self.workspace, domain, fitted.fit.data, event, observed)
        result = fitted.counterfactual(unit, do=do, outcome=outcome, level=level, seed=seed)
        about = {"domain": domain, "posterior": version.reference, "event": event, "seed": seed}
        self._trail().append("counterfactual", about | result.to_dict())
        return result

    def trace(
        self,
        domain: str | None = None,
        event: str | None = None,
        *,
        want: "Want" = None,
        observed: "Settings" = None,
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Trace":
        """Why a unit failed, and which knobs could have saved it. By default, the log's latest failure."""
        from doable.workbench import sources

        domain, event = self._domain_and_event(domain, event)
        fitted, version = self._fitted(domain)
        data, wanted = fitted.fit.data, fitted.wanted(want)
        event, unit = sources.unit(self.workspace, domain, data, event, observed, failing=wanted)
        result = replace(fitted.trace(unit, want=want, level=level, seed=seed), event=event)
        about = {"domain": domain, "posterior": version.reference, "seed": seed}
        self._trail().append("trace", about | result.to_dict())
        return result

    def causes(
        self,
        domain: str | None = None,
        *,
        want: "Want" = None,
        period: str = "..",
        versus: str | None = None,
        data: "Table | None" = None,
        time: str = "time",
        level: float = LEVEL,
        seed: int = 0,
    ) -> "Causes":
        """The causes of a period's failures or, with `versus`, of the change in the rate since that period.

        A period is `START..END`, with the end left out. Its rows come from `data`, or else from the log.
        """
        from doable.workbench import sources

        domain = self._domain(domain)
        fitted = replace(self._fitted(domain)[0], timezone=sources.zone(self.workspace))
        rows = sources.logged(self.workspace, domain) if data is None else data
        return fitted.causes(rows, want=want, period=period, versus=versus, time=time, level=level, seed=seed)

    def model(self, domain: str | None = None) -> "pm.Model":
        """The joint PyMC model, for `pm.do` and for posterior predictive sampling with `posterior`."""
        return self._fitted(domain)[0].model()

    def posterior(self, domain: str | None = None) -> "xr.DataTree":
        """The draws of the fit in use, as ArviZ takes them."""
        return self._fitted(domain)[0].posterior()

    def _fitted(self, domain: str | None) -> "tuple[FittedGraph, Version]":
        from doable.workbench.questions import FittedGraph

        domain = self._domain(domain)
        fit, version = self._in_use(domain)
        return FittedGraph(fit, self._graph(domain)), version

    def _domain_and_event(self, first: str | None, second: str | None) -> tuple[str, str | None]:
        """A lone word that names no graph is an event of the only fitted domain."""
        graphs = self.workspace.require().graphs()
        if first is None or second is not None or first in graphs:
            return self._domain(first), second
        try:
            domain = self._domain(None)
            return domain, self.workspace.log.find(domain, first).id
        except InputError as error:
            raise InputError(
                f"There is no graph for {first!r}. {did_you_mean(first, graphs)} If it is an event: {error}"
            ) from None
