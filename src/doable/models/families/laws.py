"""Continuous laws on a half-line or an interval, each set by its mean (on the link scale) and one spread."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from doable.arrays import Array, Tensor, sigmoid
from doable.models.families.numerics import capped_exp, scipy, tabulated

type InScipy = tuple[Any, tuple[Array | int, ...]]


class Law(ABC):
    spread: ClassVar[tuple[str, float]]
    """The spread's name and a typical value."""

    @abstractmethod
    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor: ...

    @abstractmethod
    def in_scipy(self, eta: Array, spread: Array) -> InScipy:
        """The same law as a SciPy distribution and its arguments. Freezing it would cost a millisecond."""

    def evaluate(self, method: str, x: Array, eta: Array, spread: Array) -> Array:
        law, arguments = self.in_scipy(eta, spread)
        return np.asarray(getattr(law, method)(x, *arguments))

    def mean(self, eta: Array) -> Array:
        return capped_exp(eta)

    def link(self, y: Array) -> Array:
        return np.asarray(np.log(np.maximum(y, 1e-300)))

    def quantile(self, u: Array, eta: Array, spread: Array) -> Array:
        return self.mean(tabulated(self._linked_quantile, u, eta, spread))

    def _linked_quantile(self, u: Array, eta: Array, spread: Array) -> Array:
        return self.link(self.evaluate("ppf", u, eta, spread))


class Gamma(Law):
    spread = ("cv", 0.7)

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Gamma.dist(alpha=spread**-2, beta=pm.math.exp(-eta) / spread**2)

    def in_scipy(self, eta: Array, spread: Array) -> InScipy:
        return scipy.stats.gamma, (spread**-2, 0, self.mean(eta) * spread**2)


class LogNormal(Law):
    spread = ("log_sd", 0.7)

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.LogNormal.dist(eta - spread**2 / 2, spread)

    def in_scipy(self, eta: Array, spread: Array) -> InScipy:
        return scipy.stats.lognorm, (spread, 0, self.mean(eta - spread**2 / 2))


class Weibull(Law):
    spread = ("inverse_shape", 0.7)

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Weibull.dist(1 / spread, pm.math.exp(eta - pm.math.gammaln(1 + spread)))

    def in_scipy(self, eta: Array, spread: Array) -> InScipy:
        return scipy.stats.weibull_min, (1 / spread, 0, self.mean(eta - scipy.special.gammaln(1 + spread)))


class Beta(Law):
    spread = ("inverse_precision", 0.15)

    def distribution(self, pm: Any, eta: Tensor, spread: Tensor) -> Tensor:
        return pm.Beta.dist(pm.math.sigmoid(eta) / spread, pm.math.sigmoid(-eta) / spread)

    def in_scipy(self, eta: Array, spread: Array) -> InScipy:
        return scipy.stats.beta, (sigmoid(eta) / spread, sigmoid(-eta) / spread)

    def mean(self, eta: Array) -> Array:
        return sigmoid(np.clip(eta, -200, 34))  # never exactly 0 or 1

    def link(self, y: Array) -> Array:
        return np.asarray(scipy.special.logit(np.clip(y, 1e-300, 1 - 1e-15)))
