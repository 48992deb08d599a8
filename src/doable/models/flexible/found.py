"""`surface: flexible` on a graph's node: the search's products, as terms of an ordinary mechanism."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from doable.arrays import Array
from doable.models.dataset import Dataset
from doable.models.families.base import Family
from doable.models.families.levelled import Levelled
from doable.models.flexible.dictionary import Dictionary, Product
from doable.models.flexible.linear import Backbone
from doable.models.flexible.search import Effort, Search
from doable.models.flexible.variables import Variable, refuse_too_many
from doable.models.flexible.working import Outcome, Working
from doable.models.mechanism import Mechanism
from doable.models.terms.base import Basis, Term

EFFORT = Effort(chains=4, rounds=14, candidates=400, records=8)
LEAST_SHARE = 0.03
"""Of the visited models. A rarer product gets no term."""
MOST_TERMS = 120
MOST_LEVELS = 6
"""Of an unordered node, only the commonest levels are searched."""
FEWEST_ROWS = 20
PRIOR_UNITS = 1.5
"""The family's units in one of the search's."""


def with_found_terms(mechanism: Mechanism, data: Dataset, seed: np.random.SeedSequence) -> Mechanism:
    """The main effects stay, and the found terms take the place of the default splines. A parent with a
    declared shape or prior keeps it, and joins no product.

    Each term's prior variance is its mean over the visited models, counting 0 where it was out. Rivals
    therefore all stay in, and the doubt between them shows in the intervals.
    """
    name, values, rng = mechanism.family.name, data.completed(0), np.random.default_rng(seed)
    node = data.graph.nodes[name]
    parents = [parent for parent in mechanism.inputs if parent in data.families]
    free = [parent for parent in parents if parent not in node.shapes and parent not in node.priors]
    rows = data.observed(name) & ~np.isnan(sum(values[parent] for parent in parents))
    if not free or rows.sum() < FEWEST_ROWS:
        return mechanism
    groups = sorted(data.groups.keys() & set(mechanism.inputs), key=lambda g: (len(data.groups[g]), g))
    group = np.unique(values[groups[-1]][rows], return_inverse=True)[1] if groups else None
    variables = [_variable(data.families[p], values[p][rows], free=p in free) for p in parents]
    refuse_too_many(variables)
    dictionary = Dictionary(variables, np.zeros(rows.sum(), dtype=int))
    variances: dict[Product, float] = defaultdict(float)
    for outcome in _views(mechanism.family, values[name][rows]):
        for product, variance in _mean_variances(dictionary, outcome, group, rng).items():
            variances[product] = max(variances[product], variance)
    splines = {f"{parent} curve" for parent in free}
    found = _terms(dictionary, variances, [data.families[parent] for parent in parents], mechanism.family)
    intercept, *declared = (term for term in mechanism.terms if term.name not in splines)
    return replace(mechanism, terms=(intercept, *found, *declared))


def _variable(family: Family, values: Array, *, free: bool) -> Variable:
    variable = Variable.of_numbers(values) if family.ordered else Variable.of_levels(values.astype(int))
    return variable if free else variable.as_main_effect()


def _views(family: Family, y: Array) -> Iterator[Outcome]:
    """Outcomes that the search can model, and that between them bend where the family's predictors do."""
    if family.type in ("binary", "count"):
        yield Outcome("binary" if family.type == "binary" else "count", y)
    elif not family.ordered:
        for level in np.argsort(-np.bincount(y.astype(int)))[:MOST_LEVELS]:
            yield Outcome("binary", 1.0 * (y == level))
    elif family.log_link and (y > 0).any():
        logs = np.log(y[y > 0])
        yield Outcome("continuous", np.log(np.where(y > 0, y, np.exp(logs.mean()))))
        if len(logs) < len(y):
            yield Outcome("binary", 1.0 * (y > 0))
    else:
        yield Outcome("continuous", y)


def _mean_variances(
    dictionary: Dictionary, outcome: Outcome, group: Array | None, rng: np.random.Generator
) -> dict[Product, float]:
    """Of each product that is likely enough, and of the bends, in the search's units."""
    ridges = dictionary.usual_ridges(range(1, len(dictionary.variables)))
    mains = ridges.pop("main effects")
    working = Working.start(outcome, np.zeros(len(outcome.y), dtype=int), group)
    models = Search(dictionary, Backbone.of(dictionary, mains, ridges), working, rng).run(EFFORT)
    pool = list(dict.fromkeys(product for model in models for product in model.widths))
    variances = np.array([model.variances(pool) for model in models])
    shares = (variances > 0).mean(axis=0)
    likeliest = {pool[k] for k in np.argsort(-shares)[:MOST_TERMS] if shares[k] >= LEAST_SHARE}
    # One whole model stays too, lest an effect with many equally likely forms lose them all.
    kept = (likeliest | models[-1].widths.keys()) - set(mains)
    bend = float(np.mean([model.ridge_sds.get("bends", 0.0) ** 2 for model in models]))
    found = dict.fromkeys(ridges["bends"], bend)
    for product, variance in zip(pool, variances.mean(axis=0).tolist(), strict=True):
        if product in kept:
            found[product] = found.get(product, 0.0) + variance
    return found


def _terms(
    dictionary: Dictionary, variances: dict[Product, float], parents: Sequence[Family], family: Family
) -> Iterator[Term]:
    """One term for all the curves of each parent, and one for each product of several."""

    def basis(factors: Sequence[int]) -> Basis:
        owner = dictionary.owners[factors[0]]
        parent, knots = parents[owner - 1], dictionary.variables[owner].values
        labels = tuple(f"{dictionary.curves[f].kind} {f - dictionary.starts[owner]}" for f in factors)
        table = dictionary.table[list(factors), : len(knots)].T.astype(float)
        if not isinstance(parent, Levelled):
            return Basis(parent.name, labels, table, knots)
        by_level = np.zeros((len(parent.levels), len(factors)))
        by_level[knots.round().astype(int)] = table
        return Basis(parent.name, labels, by_level)

    def sds(products: Sequence[Product]) -> Array:
        return np.asarray(PRIOR_UNITS * family.unit * np.sqrt([variances[product] for product in products]))

    alike: dict[tuple[int, ...], list[Product]] = defaultdict(list)
    for product in sorted(variances):
        alike[tuple(dictionary.owners[factor] for factor in product if factor)].append(product)
    for owners, products in alike.items():
        name = "*".join(parents[owner - 1].name for owner in owners)
        if len(owners) == 1:
            yield Term(f"{name} curve", (basis([product[1] for product in products]),), sds(products))
            continue
        for number, product in enumerate(products, 1):
            yield Term(f"{name} curve {number}", tuple(basis([f]) for f in product if f), sds([product]))
