"""The questions that a fit answers."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from doable.models.families.base import Value
from doable.models.store import posterior_tree
from doable.queries import curves, effects, predictions
from doable.queries.statements import Change, Outcome, Settings, parse_do
from doable.results import LEVEL
from doable.workbench import arguments, sources
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr

    from doable.queries.hindsight.counterfactuals import Counterfactual
    from doable.queries.hindsight.periods import Causes
    from doable.queries.hindsight.tracing import Trace


class Asking(Bench):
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
    ) -> "Counterfactual":
        """The outcome that a logged event, or a unit described by `observed`, would have had under `do`."""
        from doable.queries.hindsight.counterfactuals import counterfactual

        fit, version = self._in_use(domain)
        event, unit = sources.unit(self.workspace, domain, fit.data, event, observed)
        result = counterfactual(
            fit, unit, parse_do(fit.data, do), Outcome.parse(fit.data, outcome), level=level, seed=seed
        )
        about = {"domain": domain, "posterior": version.reference, "event": event, "seed": seed}
        self._trail().append("counterfactual", about | result.to_dict())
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
    ) -> "Trace":
        """Why a unit failed, and which knobs could have saved it. By default, the log's latest failure."""
        from doable.queries.hindsight import tracing

        fit, version = self._in_use(domain)
        wanted = Outcome.parse(fit.data, arguments.wanted(want))
        event, unit = sources.unit(self.workspace, domain, fit.data, event, observed, failing=wanted)
        result = tracing.trace(fit, self._graph(domain), unit, wanted, event=event, level=level, seed=seed)
        about = {"domain": domain, "posterior": version.reference, "seed": seed}
        self._trail().append("trace", about | result.to_dict())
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
    ) -> "Causes":
        """The causes of a period's failures or, with `versus`, of the change in the rate since that period.

        A period is `START..END`, with the end left out. Its rows come from `data`, or else from the log.
        """
        from doable.queries.hindsight import periods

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
