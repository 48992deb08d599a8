"""The chain against the exact posterior, on a pool small enough to enumerate."""

import math
from itertools import product

import numpy as np
import pytest

from doable.models.flexible.dictionary import Dictionary, times
from doable.models.flexible.moves import GROWTH, walk
from doable.models.flexible.urns import chances, urns_for
from doable.models.flexible.variables import Variable

VARIANCES = np.array([0.05, 1.0])


@pytest.fixture(scope="module")
def small():
    rng = np.random.default_rng(1)
    x, arm = rng.normal(size=(2, 60)), rng.integers(2, size=60)
    dictionary = Dictionary([Variable.of_numbers(column) for column in x], arm, 2)
    a, b = dictionary.main_effects([1, 2])
    pool = [a, b, (1, *a[1:]), (0, a[1] + 3, 0, 0), times(a, b[1])]
    ((_, columns),) = dictionary.columns(pool, np.arange(60))
    y = np.array([1.0, 0.8, 0, 0, 1.8]) @ columns + rng.normal(size=60)
    return dictionary, pool, 0.3 * columns @ columns.T, 0.3 * columns @ y


def log_prior(dictionary, pool, order):
    """Of drawing these products in this order."""
    total, chance = 0.0, np.empty(len(order))
    for drawn in range(len(order)):
        chances(urns_for(dictionary, [pool[k] for k in order], in_use=drawn), chance)
        total += math.log(chance[drawn])
    return total


def test_the_prior_ignores_the_order_of_the_products(small):
    dictionary, pool, _, _ = small
    assert log_prior(dictionary, pool, [0, 1, 2, 3, 4]) == pytest.approx(
        log_prior(dictionary, pool, [4, 2, 3, 1, 0])
    )


def test_the_chain_visits_each_product_and_width_as_often_as_the_posterior_says(small):
    dictionary, pool, gram, pull = small
    models, heights = np.array(list(product(range(3), repeat=len(pool)))), []
    for model in models:
        inside = np.flatnonzero(model)
        variances, size = VARIANCES[model[inside] - 1], len(inside)
        precision = gram[np.ix_(inside, inside)] + np.diag(1 / variances)
        evidence = pull[inside] @ np.linalg.solve(precision, pull[inside])
        evidence -= np.linalg.slogdet(precision)[1] + np.log(variances).sum()
        widths = math.lgamma(1 + (model == 1).sum()) + math.lgamma(1 + (model == 2).sum())
        products = log_prior(dictionary, pool, inside) + size * math.log(GROWTH) + math.lgamma(size + 1)
        heights.append(evidence / 2 + products + widths - math.lgamma(size + 2))
    weights = np.exp(heights) / np.exp(heights).sum()
    assert weights.max() < 0.5

    start = np.zeros(len(pool), dtype=int)
    visited = walk(gram, pull, urns_for(dictionary, pool), VARIANCES, start, np.ones(30_000), 10, 1)
    for width in (1, 2):
        np.testing.assert_allclose((visited == width).mean(axis=0), weights @ (models == width), atol=0.015)
