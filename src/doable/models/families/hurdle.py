"""The types that are a continuous law, plus the chance of an exact 0 or 1 where the data has those."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from doable.arrays import Array, Tensor, sigmoid
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Node
from doable.models.families.base import EDGE, TINY, Family, beyond, log_odds
from doable.models.families.laws import Beta, Gamma, Law, LogNormal, Weibull
from doable.models.families.numerics import scipy


@dataclass(frozen=True)
class Hurdle(Family):
    """The predictors are the law's mean, then the log odds of passing 0, then those of going on to 1."""

    noises: tuple[str, ...]
    typical: float = 0.0
    above_zero: float | None = None
    at_one: float | None = None
    censored: bool = False

    laws: ClassVar[dict[str, Law]]
    keys: ClassVar[tuple[str, ...]] = ("noise",)
    requirement = "0 or more"
    bounds = (0.0, math.inf)
    log_link = True

    @classmethod
    def learn(cls, name: str, node: Node, seen: Array) -> Self:
        if node.noise and node.noise not in cls.laws:
            raise InputError(
                f"Node {name!r} has the unknown noise {node.noise!r}. {did_you_mean(node.noise, cls.laws)}"
            )
        family = cls(name, (node.noise,) if node.noise else tuple(cls.laws), censored=bool(node.censored))
        zeros, ones = (seen == 0).sum(), (seen == cls.bounds[1]).sum()
        inner = seen[(seen > 0) & (seen < cls.bounds[1])]
        return replace(
            family,
            typical=float(family.law.link(np.asarray(inner.mean()))) if len(inner) else 0.0,
            above_zero=-log_odds(zeros, len(seen)) if zeros else None,
            at_one=log_odds(ones, len(seen) - zeros) if ones else None,
        )

    @property
    def law(self) -> Law:
        return self.laws[self.law_name]

    @property
    def law_name(self) -> str:
        return self.noises[0]

    @property
    def candidates(self) -> tuple[Self, ...]:
        return tuple(replace(self, noises=(noise,)) for noise in self.noises)

    @property
    def intercepts(self) -> dict[str, float]:
        named = {"mean": self.typical, "above_zero": self.above_zero, "at_one": self.at_one}
        return {name: typical for name, typical in named.items() if typical is not None}

    @property
    def spreads(self) -> dict[str, float]:
        return dict([self.law.spread])

    @property
    def signature(self) -> Hashable:
        return self.law_name, tuple(self.intercepts), self.censored

    @property
    def native(self) -> bool:
        return len(self.intercepts) == 1 and not self.censored

    def _hurdles(self, eta: Tensor) -> list[tuple[float, Tensor]]:
        """Each exact value, with the log odds of stopping there, in the order in which they are met."""
        zero = [] if self.above_zero is None else [(0.0, -eta[1])]
        return zero if self.at_one is None else [*zero, (1.0, eta[-1])]

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        value = self.law.distribution(pm, eta[0], spread[0])
        for exact, odds in reversed(self._hurdles(eta)):
            value = pm.math.switch(pm.Bernoulli.dist(logit_p=odds), exact, value)
        return value

    def log_likelihood(self, pm: Any, y: Tensor, censored: Tensor, eta: Tensor, spread: Tensor) -> Tensor:
        law = self.law.distribution(pm, eta[0], spread[0])
        inner = pm.math.switch((y > 0) & (y < self.bounds[1]), y, 0.5)  # keeps unused gradients finite
        total = pm.logp(law, inner)
        if self.censored:
            total = pm.math.switch(censored, pm.logccdf(law, inner), total)
        for exact, odds in reversed(self._hurdles(eta)):
            total = pm.math.switch(pm.math.eq(y, exact), odds, total) - pm.math.log1pexp(odds)
        return total

    def _masses(self, eta: Array) -> tuple[Array, Array, Array]:
        """The chances of 0, of a value from the law, and of 1."""
        rest, exact = np.ones(()), {0.0: np.zeros(()), 1.0: np.zeros(())}
        for value, odds in self._hurdles(eta):
            exact[value] = rest * sigmoid(odds)
            rest = rest - exact[value]
        return exact[0.0], rest, exact[1.0]

    def mean(self, eta: Array, spread: Array) -> Array:
        _, inner, one = self._masses(eta)
        return np.asarray(inner * self.law.mean(eta[0]) + one)

    def log_density(self, y: Array, eta: Array, spread: Array) -> Array:
        zero, inner, one = self._masses(eta)
        inside = (y > 0) & (y < self.bounds[1])
        density = self.law.evaluate("logpdf", np.where(inside, y, 0.5), eta[0], spread[0])
        mass = np.where(inside, inner, np.where(y == 0, zero, one))
        return np.asarray(np.log(np.maximum(mass, 1e-300)) + np.where(inside, density, 0))

    def cdf(self, y: Array, eta: Array, spread: Array) -> Array:
        zero, inner, one = self._masses(eta)
        return np.asarray(
            zero * (y >= 0) + inner * self.law.evaluate("cdf", y, eta[0], spread[0]) + one * (y >= 1)
        )

    def below(self, y: Array, eta: Array, spread: Array) -> Array:
        zero, _, one = self._masses(eta)
        return np.asarray(self.cdf(y, eta, spread) - zero * (y == 0) - one * (y == 1))

    def draw(self, noise: Array, eta: Array, spread: Array) -> Array:
        zero, inner, one = self._masses(eta)
        u, further = beyond(noise)
        within = np.clip((u - zero) / np.maximum(inner, TINY), EDGE, 1 - EDGE)
        value = self.law.quantile(within, eta[0], spread[0]) * np.exp(further * self.log_link)
        return np.where(u <= zero, 0.0, np.where(u > 1 - one, 1.0, value))

    def abduct(self, y: Array, fresh: Array, eta: Array, spread: Array) -> Array:
        noise = super().abduct(y, fresh, eta, spread)
        outlying = np.isin(noise, (EDGE, 1 - EDGE)) & (y > 0) & self.log_link
        if not outlying.any():
            return noise
        reached = np.maximum(self.draw(noise, eta, spread), 1e-300)
        return np.asarray(noise + np.log(np.where(outlying, y / reached, 1)))


@dataclass(frozen=True)
class Positive(Hurdle):
    type = "positive"
    sample_cells = (0, 1, 2, 3, 4)
    laws: ClassVar[dict[str, Law]] = {"gamma": Gamma(), "lognormal": LogNormal()}

    def is_trusted(self, y: Array, eta: Array, weights: Array) -> bool:
        """A gamma gets means right whatever the noise's shape. A lognormal does only if the shape is its
        own."""
        residuals = np.repeat(np.log(y[y > 0]) - eta[0, y > 0], weights[y > 0].astype(int))
        if self.law_name == "gamma" or not residuals.size or not np.ptp(residuals):
            return self.law_name == "gamma"
        distance, p_value = scipy.stats.kstest(scipy.stats.zscore(residuals), "norm")[:2]
        return bool(distance < 0.04 or p_value > 0.05)


@dataclass(frozen=True)
class Duration(Hurdle):
    type = "duration"
    sample_cells = (5, 15)
    laws: ClassVar[dict[str, Law]] = {"weibull": Weibull(), "lognormal": LogNormal()}
    keys = ("noise", "censored")
    amount = False


@dataclass(frozen=True)
class Proportion(Hurdle):
    type = "proportion"
    sample_cells = (0.3, 0.7)
    laws: ClassVar[dict[str, Law]] = {"beta": Beta()}
    requirement = "between 0 and 1"
    bounds = (0.0, 1.0)
    log_link = False
