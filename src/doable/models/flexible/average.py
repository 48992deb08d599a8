"""The posterior of a surface, averaged over the models that a search visited."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.linear import Model, Solved
from doable.models.flexible.search import Search
from doable.models.flexible.working import Working

DRAWS = 4000
NEWTON_STEPS = 20
FEW = 8
"""So many of the models steer the Newton steps."""
ALLOWANCE = 0.1
"""The candidates were picked on the same rows, and no dictionary holds every shape. In simulations that
makes errors a few percent larger than the posterior's sd, so it is stretched by up to this share."""


@dataclass(frozen=True)
class Average:
    dictionary: Dictionary
    working: Working
    products: list[Product]
    mean: Array
    draws: Array
    """Of the coefficients, shaped (draw, product)."""
    settled: bool
    """Whether the Newton steps converged."""

    @classmethod
    def of(cls, search: Search, models: Sequence[Model], count: int = DRAWS) -> Self:
        dictionary, working, rng = search.dictionary, search.working, search.rng
        pool = list(dict.fromkeys(product for model in models for product in model.widths))
        products, rows = [*search.backbone.products, *pool], np.arange(len(working.arm))
        priors = [search.variances(model, pool) for model in models]
        for step in range(NEWTON_STEPS):
            gram, pull = working.gram(dictionary, products, rows)
            few = [Solved(gram, pull, priors[k]) for k in np.linspace(0, len(priors) - 1, FEW).astype(int)]
            some = np.vstack([fit.draws(3, rng) for fit in few])
            etas = dictionary.predict(products, np.vstack([np.mean([fit.mean for fit in few], axis=0), some]))
            renewed = working.renewed(etas[0], etas[1:])
            moved = ((renewed.eta - working.eta) ** 2 / working.variance).sum()
            settled = working.outcome.kind == "continuous" or (step > 0 and moved < 1 + len(rows) / 1000)
            if settled:
                break
            working = renewed
        # A binary outcome's noise is settled by its mean.
        noise = gram if working.outcome.kind == "binary" else _seen_noise(dictionary, working, products, some)
        draws = _draws(gram, pull, noise, priors, working.freedom, count, rng)
        mean, size = draws.mean(axis=0), np.mean([len(model.widths) for model in models])
        draws = mean + (draws - mean) * (1 + ALLOWANCE * size / (size + 2))
        return cls(dictionary, renewed, products, mean, draws, bool(settled))

    def eta(self, arm: int | None = None) -> Array:
        """The mean predictor of each row, in its own arm or in the one given."""
        return self.dictionary.predict(self.products, self.mean, arm) + self.working.group_effects


def _seen_noise(dictionary: Dictionary, working: Working, products: list[Product], draws: Array) -> Array:
    """The covariance of the pull, from each row's own residual, whatever the working likelihood assumes.
    Residuals from posterior draws, unlike those from the mean, are not too small."""
    noise = np.zeros((len(products), len(products)))
    for columns, response in working.whitened(dictionary, products, np.arange(len(working.arm))):
        columns *= np.sqrt(((response - draws @ columns) ** 2).mean(axis=0))
        noise += columns @ columns.T
    return noise


def _draws(
    gram: Array,
    pull: Array,
    noise: Array,
    priors: Sequence[Array],
    freedom: float,
    count: int,
    rng: np.random.Generator,
) -> Array:
    """Each model's fit, once the data and the prior are jolted by their noise. If that is the noise which
    the working likelihood assumes, these are draws from the model's posterior."""
    root = np.linalg.cholesky(noise + np.diag(1e-9 * np.diag(noise) + 1e-30))
    pairs, draws = -(-count // (2 * len(priors))), []
    every_jolt = rng.standard_normal((len(priors) * pairs, len(pull))) @ root.T
    for variances, jolts in zip(priors, np.split(every_jolt, len(priors)), strict=True):
        fit = Solved(gram, pull, variances)
        jolts[:, fit.inside] += rng.normal(0, variances[fit.inside] ** -0.5, (pairs, len(fit.inside)))
        departures = fit.solve(jolts) * np.sqrt(freedom / rng.chisquare(freedom, (pairs, 1)))
        draws += [fit.mean + departures, fit.mean - departures]  # in pairs, so that their mean is exact
    return np.vstack(draws)
