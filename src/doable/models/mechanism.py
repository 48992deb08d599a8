"""One node's structural equation, and the names under which its parameters are stored."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Self

import numpy as np

from doable.arrays import Array
from doable.errors import InputError, did_you_mean
from doable.graph.schema import Node, Prior
from doable.models.dataset import Dataset, Values
from doable.models.families.base import Family
from doable.models.terms import build_terms
from doable.models.terms.base import Term
from doable.models.terms.setting import Setting

SPREAD_LOG_SD = 1.5
SPREAD_FLOOR = 1e-5
"""As a share of the typical value. It keeps the posterior proper when a node is an exact function."""

type Draws = Mapping[str, Array]
"""Parameters by name, each with a leading axis of draws."""
type Axes = tuple[tuple[str, tuple[str, ...]], ...]
"""A parameter's dimensions after the draws: a name and labels for each."""


@dataclass(frozen=True)
class Window(Mapping[str, Array]):
    """Some of the draws of every parameter, taken only when asked for."""

    whole: Draws
    part: slice | Array

    def __getitem__(self, name: str) -> Array:
        return self.whole[name][self.part]

    def __iter__(self) -> Iterator[str]:
        return iter(self.whole)

    def __len__(self) -> int:
        return len(self.whole)


@dataclass(frozen=True)
class Mechanism:
    key: str
    """What each parameter's name begins with: the node's name, or `regression_key` for an extra
    regression."""
    family: Family
    terms: tuple[Term, ...]
    priors: dict[str, Prior]

    @classmethod
    def build(cls, name: str, data: Dataset, node: Node | None = None) -> Self:
        """The node as the graph declares it, or as `node` does."""
        node = node or data.graph.nodes[name]
        terms = build_terms(Setting(name, node, data, data.informative[name]))
        mechanism = cls(name, data.families[name], terms, node.priors)
        mechanism._check_priors(data.declared.nodes[name])
        return mechanism

    @classmethod
    def regressing(cls, name: str, inputs: Collection[str], data: Dataset) -> Self:
        """The node on other inputs than its parents. Standing in for a hidden node, they need not add up,
        so inputs with few levels also interact, unless both are parents."""
        node = data.graph.nodes[name]
        if set(inputs) == set(data.inputs(name)):
            return cls.build(name, data)
        kept = {*inputs}
        levelled = [n for n in sorted(kept) if len(getattr(data.families.get(n), "levels", ())) in (2, 3, 4)]
        products = [pair for pair in combinations(levelled, 2) if not set(pair) <= set(node.parents)]
        declared = [product for product in node.interactions if set(product) <= kept]
        changed = {"parents": tuple(sorted(kept)), "interactions": (*declared, *products), "priors": {}}
        return replace(
            cls.build(name, data, node.model_copy(update=changed)), key=regression_key(name, inputs)
        )

    def _check_priors(self, declared: Node) -> None:
        spreads = [name for family in self.family.candidates for name in family.spreads]
        known = [*(term.name for term in self.terms), *declared.parents, *spreads]
        known += ["*".join(product) for product in declared.interactions]
        known += [f"{parent}|{group}" for parent in declared.varying for group in declared.parents]
        for key, prior in self.priors.items():
            if key not in known:
                raise InputError(
                    f"Node {self.family.name!r} has a prior for the unknown {key!r}. "
                    f"{did_you_mean(key, known)}"
                )
            if (
                key in spreads
                and prior.mean is not None
                and (isinstance(prior.mean, dict) or prior.mean <= 0)
            ):
                raise InputError(
                    f"Node {self.family.name!r}: the prior mean of {key!r} must be above 0, got {prior.mean}."
                )
        names = [term.name for term in self.terms] + ["spread"]
        if clash := next((name for name in names if names.count(name) > 1), None):
            raise InputError(
                f"Node {self.family.name!r} uses {clash!r} for a parameter of its own. "
                "Rename that parent, and add `from:`."
            )

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for term in self.terms for name in term.inputs))

    @property
    def spread_prior(self) -> tuple[Array, Array]:
        """The median and the log sd of each spread's lognormal prior."""
        priors = [(self.priors.get(name, Prior()), typical) for name, typical in self.family.spreads.items()]
        medians = np.array([prior.mean or typical for prior, typical in priors], dtype=float)
        return medians, np.array([prior.sd or SPREAD_LOG_SD for prior, _ in priors], dtype=float)

    def scale_count(self) -> int:
        """An unordered node's predictors are alike, and share each scale."""
        return len(self.family.intercepts) if self.family.ordered else 1

    # Names

    def coefficients_name(self, term: Term) -> str:
        return self._name(term.name)

    def scale_name(self, term: Term) -> str:
        return self._name(term.name, "scale")

    @property
    def spread_name(self) -> str:
        return self._name("spread")

    def _name(self, *parts: str) -> str:
        return ":".join(storable(part) for part in (self.key, *parts))

    def parameters(self, groups: Mapping[str, tuple[str, ...]]) -> Iterator[tuple[str, Axes]]:
        predictor = (self._name("predictor", "dim"), tuple(self.family.intercepts))
        for term in self.terms:
            group = (f"{storable(term.group)}:dim", groups[term.group]) if term.group else ("", ("",))
            yield (
                self.coefficients_name(term),
                (group, (self._name(term.name, "dim"), term.labels), predictor),
            )
            if term.scale != "fixed":
                yield self.scale_name(term), (predictor if self.scale_count() > 1 else ("", ("",)),)
        if self.family.spreads:
            yield self.spread_name, ((self._name("spread", "dim"), tuple(self.family.spreads)),)

    # Evaluation

    def coefficients(self, term: Term, draws: Draws) -> Array:
        """Shaped (draw, group, column, predictor). A one-sided term is stored as `e`, before its scale."""
        stored = draws[self.coefficients_name(term)]
        return (
            stored * term.sd[:, None] * draws[self.scale_name(term)][:, None, None]
            if term.one_sided
            else stored
        )

    def predict(self, values: Values, draws: Draws) -> tuple[Array, Array]:
        """`eta` and `spread` as a family takes them. Values are shaped (unit,) or (draw, unit)."""
        return self.add_up(self.terms, values, draws), self.spread(draws)

    def spread(self, draws: Draws) -> Array:
        if not self.family.spreads:
            return np.empty((0, 1, 1))
        return np.asarray(draws[self.spread_name] + SPREAD_FLOOR * self.spread_prior[0]).T[..., None]

    def add_up(self, terms: Iterable[Term], values: Values, draws: Draws) -> Array:
        """What these terms add to `eta`, shaped (predictor, draw, unit)."""
        parts: list[Array] = []
        shared: list[tuple[Array, Array]] = []
        for term in terms:
            coefficients = self.coefficients(term, draws)
            if not term.group and len(term.bases) == 1 and (x := values[term.bases[0].node]).shape[1:] > (1,):
                parts.append(np.moveaxis(term.bases[0].combined(x, coefficients[:, 0]), -1, 0))
                continue
            columns = term.columns(values)
            if term.group:
                parts.append(_by_group(coefficients, values[term.group].astype(int), columns))
            elif columns.ndim == 3:
                parts.append(np.moveaxis(columns @ coefficients[:, 0], -1, 0))
            else:
                shared.append((columns, coefficients[:, 0]))
        if shared:  # one product of matrices serves all the terms whose columns are the same in every draw
            (units,) = np.broadcast_shapes(*(columns.shape[:1] for columns, _ in shared))
            design = np.hstack([np.broadcast_to(columns, (units, columns.shape[1])) for columns, _ in shared])
            parts.append(
                np.concatenate([weights for _, weights in shared], axis=1).transpose(2, 0, 1) @ design.T
            )
        return sum(parts[1:], parts[0]) if parts else np.zeros((1, 1, 1))


def _by_group(coefficients: Array, codes: Array, columns: Array) -> Array:
    used = np.flatnonzero(columns.reshape(-1, columns.shape[-1]).any(axis=0))
    draw = slice(None) if codes.ndim == 1 else np.arange(len(coefficients))[:, None]
    parts = [np.moveaxis(coefficients[draw, codes, c], -1, 0) * columns[..., c] for c in used]
    return sum(parts[1:], parts[0]) if parts else np.zeros((1, 1, 1))


def storable(name: str) -> str:
    """A name that netCDF and PyMC accept, and that cannot be mistaken for a parameter's."""
    return name.replace("%", "%25").replace("/", "%2F").replace(":", "%3A")


def regression_key(name: str, inputs: Iterable[str]) -> str:
    return f"{name} given {', '.join(sorted(inputs))}"
