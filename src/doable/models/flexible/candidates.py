"""Which products the chains get to choose among: the near relatives of those in the model, and whatever
best matches its residuals."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from doable.arrays import Array
from doable.models.flexible import kernels
from doable.models.flexible.dictionary import ONE, Dictionary, Product, times, without
from doable.models.flexible.working import Working

PARENTS = 128
MATCHES = 800
RELATIVES = 2400
SHIFTS: tuple[int, ...] = (1, 2, 4, 9)


class Scout:
    def __init__(self, dictionary: Dictionary, rng: np.random.Generator) -> None:
        self.dictionary, self.rng = dictionary, rng
        self.owners: list[int] = dictionary.owners.tolist()
        self.arms = (0, *dictionary.arms)
        self.similar = cache(self._similar)

    def propose(self, model: Sequence[Product], working: Working, rows: Array) -> list[Product]:
        relatives = self._some([r for product in model for r in self._relatives(product, model)], RELATIVES)
        return list(dict.fromkeys([*relatives, *self._matches(self._parents(model), working, rows)]))

    def _some(self, products: Sequence[Product], most: int) -> list[Product]:
        distinct = list(dict.fromkeys(products))
        return [distinct[i] for i in self.rng.permutation(len(distinct))[:most]]

    def _relatives(self, product: Product, model: Sequence[Product]) -> Iterator[Product]:
        """In another arm; with one factor dropped, or changed for a similar one; or with one added that
        a product over some of the same variables has."""
        _, a, b, c = product
        yield from ((arm, a, b, c) for arm in self.arms)
        for factor in filter(None, (a, b, c)):
            rest = without(product, factor)
            if b:
                yield from ((arm, *rest[1:]) for arm in self.arms)
            yield from (times(rest, other) for other in self.similar(factor))
        own = {self.owners[factor]: factor for factor in (a, b, c) if factor}
        for other in model:
            if any(self.owners[factor] in own for factor in other[1:]):
                for factor in filter(None, other[1:]):
                    if rival := own.get(self.owners[factor]):
                        yield times(without(product, rival), factor)
                    elif not c:
                        yield times(product, factor)

    def _similar(self, factor: int) -> list[int]:
        """The variable's smooth curves, and its steps and hinges near this one."""
        curves, own = self.dictionary.curves, self.dictionary.curves[factor]
        runs: dict[tuple[str, bool], list[int]] = {}
        for other in self.dictionary.factors(self.owners[factor]):
            runs.setdefault((curves[other].kind, curves[other].rising), []).append(other)
        similar = []
        for run in runs.values():
            if factor in run:
                nearest, shifts = run.index(factor), SHIFTS
            else:
                distances = [abs(curves[other].code - own.code) for other in run]
                nearest = (
                    distances.index(min(distances)) if own.code and curves[run[-1]].code else len(run) // 2
                )
                shifts = ()
            places = {nearest + sign * shift for shift in (0, *shifts) for sign in (-1, 1)}
            similar += [run[place] for place in sorted(places) if 0 <= place < len(run)]
        return similar

    def _parents(self, model: Sequence[Product]) -> list[Product]:
        """What a new factor may multiply. Main effects are among them, since two variables can matter
        together though neither does alone."""
        parts = [without(product, f) for product in model for f in product[1:] if f]
        parts += [product for product in model if not product[3]]
        moved = [(arm, *part[1:]) for part in parts for arm in self.arms]
        mains = self.dictionary.main_effects(range(len(self.dictionary.variables)))
        mains = [main for main in mains if self.dictionary.curves[main[1]].scanned]
        first = [(arm, *ONE[1:]) for arm in self.arms]
        first += self._some(parts, PARENTS // 2) + self._some(moved, PARENTS // 2)
        return list(dict.fromkeys(first + self._some(mains, PARENTS)))[:PARENTS]

    @cached_property
    def _scanned(self) -> list[Array]:
        """For each variable, the factors that a scan tries."""
        curves, variables = self.dictionary.curves, range(len(self.dictionary.variables))
        return [np.array([f for f in self.dictionary.factors(v) if curves[f].scanned]) for v in variables]

    def _matches(self, parents: Sequence[Product], working: Working, rows: Array) -> list[Product]:
        """For each parent and variable, the factor whose product with the parent best fits the residuals.
        Sums by code give that for all factors at once."""
        dictionary = self.dictionary
        starts = np.cumsum([0, *(dictionary.codes.max(axis=1).astype(int) + 1)])
        sums = np.zeros((starts[-1], 2 * len(parents)), dtype=np.float32)
        root = working.variance**-0.5
        misses = ((working.response - working.eta) * root).astype(np.float32)
        for chunk, columns in dictionary.columns(parents, rows, scale=root, dtype=np.float32):
            values = np.ascontiguousarray(np.vstack([columns * misses[chunk], columns**2]).T)
            kernels.add_by_code(dictionary.codes.take(chunk, axis=1), starts, values, sums)
        shape = (len(dictionary.variables), len(parents))
        gains, best = np.full(shape, -np.inf), np.zeros(shape, dtype=int)
        for variable, factors in enumerate(self._scanned):
            if variable and len(factors):
                pulls, squares = np.hsplit(sums[starts[variable] : starts[variable + 1]], 2)
                table = dictionary.table[factors, : len(pulls)]
                whole, shared = table**2 @ squares, table @ squares
                means = shared / (squares.sum(axis=0) + 1e-20)
                gain = (table @ pulls - means * pulls.sum(axis=0)) ** 2
                gain /= 2 * (np.abs(whole - means * shared) + 1e-4 * whole + 1e-3)
                gain += np.log(dictionary.shares[factors, None]) / 2
                gains[variable], best[variable] = gain.max(axis=0), factors[gain.argmax(axis=0)]
        gains[dictionary.owners[np.array(parents)[:, 1:]].T, np.arange(len(parents))] = -np.inf
        gains += 2.0 * np.array([parent.count(0) for parent in parents])  # the prior favours few factors
        variables, places = np.unravel_index(np.argsort(-gains, axis=None)[:MATCHES], shape)
        return [
            times(parents[place], int(best[variable, place]))
            for variable, place in zip(variables, places, strict=True)
            if gains[variable, place] > -np.inf
        ]
