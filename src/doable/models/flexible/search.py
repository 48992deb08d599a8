"""Explores the posterior over models, in rounds: find candidates, let the chains choose among them, and
renew the working likelihood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from doable.arrays import Array
from doable.models.flexible.candidates import Scout
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.linear import PRODUCT_SDS, RIDGE_SDS, Backbone, Model, Solved, ridge_sd
from doable.models.flexible.moves import walk
from doable.models.flexible.shortlist import log_odds
from doable.models.flexible.urns import urns_for
from doable.models.flexible.working import Working

SEARCH_ROWS = 20_000
"""The rounds see about this many rows at most, until they find nothing more in them."""
ROUNDS_ON_ALL_ROWS = 3
ROUNDS_WITHOUT_RIDGES = 2
"""Strong effects must first get products of their own, or the ridges would swallow them."""
PROMISING = 4.0
"""The log odds above which a new candidate calls for more rounds."""
HEATS = (20.0, 8.0, 3.0, 1.5, 1.0, 1.0)
"""Each round melts a chain's model and cools it again, which frees it from its early choices."""
STEPS = 4
"""For each product in the model, at each heat."""
LAPS = 3
"""Of the last round. Each draws the ridges' sds afresh."""


@dataclass(frozen=True)
class Effort:
    chains: int
    rounds: int
    """At most. A search ends sooner when nothing promising is left."""
    candidates: int
    records: int
    """Of models, from each chain in each lap."""


class Search:
    def __init__(
        self, dictionary: Dictionary, backbone: Backbone, working: Working, rng: np.random.Generator
    ) -> None:
        self.dictionary, self.backbone, self.working, self.rng = dictionary, backbone, working, rng
        self._scout = Scout(dictionary, rng)
        self._ridges_fit = np.zeros(len(working.arm))
        self._runs: list[list[Model]] = []
        """For each chain, the models that it visited in the last round."""

    def run(self, effort: Effort) -> list[Model]:
        """Draws from the posterior over models."""
        self._runs = [[Model(dict.fromkeys(self.backbone.ridges, RIDGE_SDS[0]), {})]] * effort.chains
        everyone, rows = np.arange(len(self.working.arm)), self._some_rows()
        calm = 0
        for number in range(effort.rounds - 1):
            ridges = number >= ROUNDS_WITHOUT_RIDGES
            promise = self._round(effort, rows, HEATS, ridges=ridges)
            calm = calm + 1 if ridges and promise < PROMISING else 0
            if calm == 2:
                break
        if len(rows) < len(everyone):
            for _ in range(min(ROUNDS_ON_ALL_ROWS, effort.rounds // 5)):
                if self._round(effort, everyone, HEATS) < PROMISING:
                    break
        self._round(effort, everyone, (1.0,) * effort.records, laps=LAPS)
        return [model for run in self._runs for model in run]

    def variances(self, model: Model, pool: Sequence[Product]) -> Array:
        """The prior variance of each column of the backbone and the pool."""
        outcome = self.working.outcome
        fixed = self.backbone.variances(outcome.wide_sd, model.ridge_sds)
        return np.asarray(outcome.unit**2 * np.append(fixed, model.variances(pool)))

    def _some_rows(self) -> Array:
        """An equal share for each arm, as far as it has the rows."""
        arm = self.working.arm
        counts = np.bincount(arm)
        shares = SEARCH_ROWS / (len(counts) * counts[arm]) if len(arm) > SEARCH_ROWS else 1.0
        return np.flatnonzero(self.rng.random(len(arm)) < shares)

    def _round(
        self, effort: Effort, rows: Array, heats: Sequence[float], *, ridges: bool = True, laps: int = 1
    ) -> float:
        """Returns the log odds of the best new candidate."""
        pool, promise = self._pool(effort.candidates, rows)
        products = [*self.backbone.products, *pool]
        gram, pull = self.working.gram(self.dictionary, products, rows)
        latest = [run[-1] for run in self._runs]
        self._runs = []
        for model in [*latest[1:], latest[0]]:  # so that the chains take turns to lead the scout
            self._runs.append([])
            for _ in range(laps):
                start = self._with_new_ridges(model, pool, gram, pull) if ridges else model
                self._runs[-1] += self._walk(start, pool, gram, pull, heats)
                model = self._runs[-1][-1]
        self._renew(products, [Solved(gram, pull, self.variances(run[-1], pool)) for run in self._runs])
        return promise

    def _pool(self, size: int, rows: Array) -> tuple[list[Product], float]:
        """The products in use and the likeliest others, and the log odds of the best of those."""
        leader, wide = self._runs[0][-1], self.backbone.wide
        kept = dict.fromkeys(product for run in self._runs for model in run for product in model.widths)
        fresh = [p for p in self._scout.propose(list(leader.widths), self.working, rows) if p not in kept]
        if not fresh:
            return list(kept), -np.inf
        variances = self.variances(leader, list(leader.widths))
        variances = np.delete(variances, slice(wide, len(self.backbone.products)))
        inside = [*self.backbone.products[:wide], *leader.widths]
        chunks = self.working.whitened(
            self.dictionary, [*inside, *fresh], rows, offset=self._ridges_fit, dtype=np.float32
        )
        urns = urns_for(self.dictionary, [*leader.widths, *fresh], in_use=len(leader.widths))
        odds = log_odds(chunks, variances, wide, urns, (self.working.outcome.unit * PRODUCT_SDS[1]) ** 2)
        best = np.argsort(-odds)[: max(size - len(kept), size // 2)]
        return [*kept, *(fresh[k] for k in best)], float(odds.max())

    def _with_new_ridges(self, model: Model, pool: Sequence[Product], gram: Array, pull: Array) -> Model:
        for name, ridge in self.backbone.ridges.items():
            sd = ridge_sd(gram, pull, self.variances(model, pool), ridge, self.working.outcome.unit, self.rng)
            model = Model(model.ridge_sds | {name: sd}, model.widths)
        return model

    def _walk(
        self, model: Model, pool: Sequence[Product], gram: Array, pull: Array, heats: Sequence[float]
    ) -> list[Model]:
        """The models at heat 1."""
        if not pool:
            return [model]
        backbone = Solved(gram, pull, self.variances(Model(model.ridge_sds, {}), pool))
        records = walk(
            *backbone.integrated_out(gram, pull, slice(len(self.backbone.products), None)),
            urns_for(self.dictionary, pool),
            (self.working.outcome.unit * PRODUCT_SDS) ** 2,
            np.array([model.widths.get(product, -1) + 1 for product in pool]),
            np.array(heats),
            STEPS * (5 + len(model.widths)),
            int(self.rng.integers(2**31)),
        )
        return [
            Model(model.ridge_sds, {pool[k]: int(record[k]) - 1 for k in np.flatnonzero(record).tolist()})
            for record in records[np.equal(heats, 1)]
        ]

    def _renew(self, products: Sequence[Product], fits: Sequence[Solved]) -> None:
        mean = np.mean([fit.mean for fit in fits], axis=0)
        draws = np.vstack([fit.draws(1 + 11 // len(fits), self.rng) for fit in fits])
        ridges = np.zeros(len(mean))
        for ridge in self.backbone.ridges.values():
            ridges[ridge] = mean[ridge]
        etas = self.dictionary.predict(products, np.vstack([ridges, mean, draws]))
        self._ridges_fit, self.working = etas[0], self.working.renewed(etas[1], etas[2:])
