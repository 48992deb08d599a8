"""The posterior of a surface, averaged over the models that a search visited."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.linear import Solved
from doable.models.flexible.search import Model, Search
from doable.models.flexible.working import Working

DRAWS = 4000
NEWTON_STEPS = 20
FEW = 8
"""So many of the models steer the Newton steps."""


@dataclass(frozen=True)
class Average:
    dictionary: Dictionary
    working: Working
    products: list[Product]
    mean: Array
    draws: Array
    """Of the coefficients, shaped (draw, product). A product outside a draw's model has 0."""
    settled: bool
    """Whether the Newton steps converged."""

    @classmethod
    def of(cls, search: Search, models: Sequence[Model], draws: int = DRAWS) -> Self:
        dictionary, working, rng = search.dictionary, search.working, search.rng
        pool = list(inclusion(models))
        products, rows = [*search.backbone.products, *pool], np.arange(len(working.arm))
        priors = [search.variances(model, pool) for model in models]
        for step in range(NEWTON_STEPS):
            gram, pull = working.gram(dictionary, products, rows)
            few = [Solved(gram, pull, priors[k]) for k in np.linspace(0, len(priors) - 1, FEW).astype(int)]
            some = np.vstack([fit.draws(3, rng) for fit in few])
            etas = dictionary.predict(products, np.vstack([np.mean([fit.mean for fit in few], axis=0), some]))
            renewed = working.renewed(etas[0], etas[1:])
            moved = ((renewed.eta - working.eta) ** 2 / working.variance).sum()
            if settled := working.outcome.kind == "continuous" or (step > 0 and moved < 1 + len(rows) / 1000):
                break
            working = renewed

        # The noise is what the residuals show, row by row, whatever the working likelihood assumes.
        noise = gram if working.outcome.kind == "binary" else np.zeros_like(gram)
        if working.outcome.kind != "binary":
            for columns, response in working.whitened(dictionary, products, rows):
                columns *= np.sqrt(((response - some @ columns) ** 2).mean(axis=0))
                noise += columns @ columns.T
        root = np.linalg.cholesky(noise + np.diag(1e-9 * np.diag(noise) + 1e-30))
        pairs, freedom, drawn = -(-draws // (2 * len(models))), working.freedom, []
        for variances, jolts in zip(
            priors, rng.standard_normal((len(models), pairs, len(products))) @ root.T, strict=True
        ):
            fit = Solved(gram, pull, variances)
            jolts[:, fit.inside] += rng.normal(0, variances[fit.inside] ** -0.5, (pairs, len(fit.inside)))
            departures = fit.solve(jolts) * np.sqrt(freedom / rng.chisquare(freedom, (pairs, 1)))
            drawn += [fit.mean + departures, fit.mean - departures]  # in pairs, so their mean is exact
        every = np.vstack(drawn)
        return cls(dictionary, renewed, products, every.mean(axis=0), every, settled)

    def eta(self, arm: int | None = None) -> Array:
        """The mean predictor of each row, in its own arm or in the one given."""
        return self.dictionary.predict(self.products, self.mean, arm) + self.working.group_effects


def inclusion(models: Sequence[Model]) -> dict[Product, float]:
    """The share of the models that has each product, the commonest first."""
    counts = Counter(product for model in models for product in model.widths)
    return {product: count / len(models) for product, count in counts.most_common()}
