"""Explores the posterior over models, in rounds: find candidates, let the chains choose among them, and
renew the working likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from doable.arrays import Array
from doable.models.flexible.candidates import Scout
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.linear import PRODUCT_SDS, RIDGE_SDS, Backbone, Solved, ridge_sd
from doable.models.flexible.moves import walk
from doable.models.flexible.urns import chances, urns_for
from doable.models.flexible.working import Working

SEARCH_ROWS = 20_000
"""All but the last rounds see about this many rows at most."""
STEPS = 8
"""For each product in the model, from one heat or record to the next."""
PROMISING = 4.0
"""The log odds above which a new candidate calls for another round."""
HEATS = (4.0, 2.0, 1.4, 1.0, 1.0)


@dataclass(frozen=True)
class Effort:
    chains: int
    rounds: int
    """At most. A search ends sooner when nothing promising is left."""
    candidates: int
    records: int
    """Of models, from each chain in each of the last rounds."""


@dataclass(frozen=True)
class Model:
    ridge_sds: dict[str, float]
    widths: dict[Product, int] = field(default_factory=dict)
    """For each product in the model, the place of its prior sd in `PRODUCT_SDS`."""


class Search:
    def __init__(
        self,
        dictionary: Dictionary,
        backbone: Backbone,
        working: Working,
        rng: np.random.Generator,
        hints: Sequence[Product] = (),
    ) -> None:
        """The prior treats `hints` as if they were in use already."""
        self.dictionary, self.backbone, self.working = dictionary, backbone, working
        self.rng, self.hints = rng, hints
        self.scout = Scout(dictionary, hints, rng)
        self.unit = working.outcome.unit
        self.offsets: Array = np.zeros(len(working.arm))
        self.log = []

    def run(self, effort: Effort) -> list[Model]:
        """Draws from the posterior over models."""
        everyone, rows = np.arange(len(self.working.arm)), self._some_rows()
        chains = [Model(dict.fromkeys(self.backbone.ridges, RIDGE_SDS[0]))] * effort.chains
        visited: list[Model] = []
        calm = 0
        for number in range(effort.rounds):
            last = number == effort.rounds - 1 or calm >= 2
            pool, promise = self._pool(chains[number % len(chains)], visited, effort.candidates, rows)
            # Strong effects must first get products of their own, or the ridges would swallow them.
            heats = (1.0,) * effort.records if last else HEATS
            runs = self._advance(
                chains,
                pool,
                everyone if last else rows,
                heats,
                ridges=number >= 2 or last,
                repeats=3 if last else 1,
            )
            chains, visited = [run[-1] for run in runs], [model for run in runs for model in run]
            calm = calm + 1 if promise < PROMISING and number >= 2 else 0
            self.log.append((round(promise), [len(c.widths) for c in chains]))
            if last:
                break
        return visited

    def _some_rows(self) -> Array:
        """An equal share for each arm, as far as it has the rows."""
        arm = self.working.arm
        counts = np.bincount(arm)
        return np.flatnonzero(self.rng.random(len(arm)) * counts[arm] * len(counts) < SEARCH_ROWS)

    def variances(self, model: Model, pool: Sequence[Product]) -> Array:
        """The prior variance of each column of the backbone and the pool."""
        widths = np.array([model.widths.get(product, -1) for product in pool], dtype=int)
        own = np.append(PRODUCT_SDS**2, 0)[widths]
        return self.unit**2 * np.append(
            self.backbone.variances(self.working.outcome.wide_sd, model.ridge_sds), own
        )

    def _pool(
        self, model: Model, visited: Sequence[Model], size: int, rows: Array
    ) -> tuple[list[Product], float]:
        """The products in use and the likeliest others, and the log odds of the best of those."""
        kept = dict.fromkeys(product for each in visited for product in each.widths)
        fresh = [p for p in self.scout.propose(list(model.widths), self.working, rows) if p not in kept]
        if not fresh:
            return list(kept), -np.inf
        odds = self._log_odds(fresh, model, rows)
        best = np.argsort(-odds)[: max(size - len(kept), size // 2)]
        return [*kept, *(fresh[k] for k in best)], float(odds.max())

    def _log_odds(self, candidates: Sequence[Product], model: Model, rows: Array) -> Array:
        """Roughly, each candidate's odds of joining the model, or of replacing one of its products."""
        wide, own = self.backbone.wide, list(model.widths)
        inside = [*self.backbone.products[:wide], *own]
        size, count = len(inside), len(inside) + len(candidates)
        cross, pull, squares = np.zeros((size, count)), np.zeros(count), np.zeros(count)
        for columns, response in self.working.whitened(
            self.dictionary, [*inside, *candidates], rows, offset=self.offsets, dtype=np.float32
        ):
            cross += columns[:size] @ columns.T
            pull += columns @ response
            squares += np.einsum("ij,ij->i", columns, columns)
        variances = np.delete(self.variances(model, own), slice(wide, len(self.backbone.products)))
        covariance = np.linalg.inv(cross[:, :size] + np.diag(1 / variances + 2e-6 * squares[:size]))
        mean, shadows = covariance @ pull[:size], covariance @ cross[:, size:]
        pull = pull[size:] - mean @ cross[:, size:]
        left = np.maximum(squares[size:] - (shadows * cross[:, size:]).sum(axis=0), 1e-5 * squares[size:])

        prior = np.empty(count - wide)
        chances(urns_for(self.dictionary, [*own, *candidates], [*own, *self.hints]), prior)
        prior, variance = np.log(prior), (self.unit * PRODUCT_SDS[1]) ** 2

        def evidence(pull: Array, left: Array) -> Array:
            return np.asarray(pull**2 / (left + 1 / variance) - np.log1p(left * variance)) / 2

        precision = 1 / np.diag(covariance)[wide:, None]
        freed, shadows = mean[wide:, None] * precision, shadows[wide:]
        # A product's own use is counted in its prior, which the allowance of 3 takes back.
        lost = np.maximum(evidence(freed, precision) + prior[: len(own), None] - 3, 0)
        swaps = evidence(pull + shadows * freed, left + shadows**2 * precision) - lost
        return np.asarray(np.vstack([evidence(pull, left), swaps]).max(axis=0) + prior[len(own) :])

    def _advance(
        self,
        chains: Sequence[Model],
        pool: list[Product],
        rows: Array,
        heats: Sequence[float],
        *,
        ridges: bool,
        repeats: int,
    ) -> list[list[Model]]:
        """Each chain's models at heat 1. The working likelihood then moves to their fit."""
        products, fixed = [*self.backbone.products, *pool], len(self.backbone.products)
        gram, pull = self.working.gram(self.dictionary, products, rows)
        urns = urns_for(self.dictionary, pool, self.hints)
        runs, fits = [], []
        for model in chains:
            run = []
            for _ in range(repeats):
                for name, ridge in self.backbone.ridges.items() if ridges else ():
                    sd = ridge_sd(gram, pull, self.variances(model, pool), ridge, self.unit, self.rng)
                    model = Model(model.ridge_sds | {name: sd}, model.widths)
                variances = self.variances(model, pool) * (np.arange(len(products)) < fixed)
                records = (
                    np.zeros((len(heats), 0), int)
                    if not pool
                    else walk(
                        *Solved(gram, pull, variances).integrated_out(gram, pull, slice(fixed, None)),
                        urns,
                        (self.unit * PRODUCT_SDS) ** 2,
                        np.array([model.widths.get(product, -1) + 1 for product in pool]),
                        np.array(heats),
                        STEPS * (5 + len(model.widths)) // 2,
                        int(self.rng.integers(2**31)),
                    )
                )
                run += [
                    Model(model.ridge_sds, {pool[k]: int(record[k]) - 1 for k in np.flatnonzero(record)})
                    for record, heat in zip(records, heats, strict=True)
                    if heat == 1
                ]
                model = run[-1]
            runs.append(run)
            fits.append(Solved(gram, pull, self.variances(model, pool)))
        mean = np.mean([fit.mean for fit in fits], axis=0)
        draws = np.vstack([fit.draws(1 + 11 // len(fits), self.rng) for fit in fits])
        shrunk = mean * (np.arange(len(mean)) >= self.backbone.wide) * (np.arange(len(mean)) < fixed)
        used = np.flatnonzero(draws.any(axis=0))
        predicted = self.dictionary.predict(
            [products[k] for k in used], np.vstack([shrunk, mean, draws])[:, used]
        )
        self.offsets, self.working = predicted[0], self.working.renewed(predicted[1], predicted[2:])
        return runs
