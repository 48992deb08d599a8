"""Short ways to write graphs and to judge estimates."""

import numpy as np


def node(type, *parents, **keys):
    return {"type": type, "parents": list(parents), **keys}


def coin(rng, log_odds):
    return (rng.random(np.shape(log_odds)) < expit(log_odds)).astype(int)


def expit(x):
    return 1 / (1 + np.exp(-np.asarray(x, dtype=float)))


def assert_recovers(estimate, truth, *, sd_below):
    """Within 3.3 sds of the truth, with an sd small enough for that to mean something."""
    assert estimate.sd < sd_below, estimate
    assert abs(estimate.mean - truth) < 3.3 * estimate.sd, (estimate, truth)


def first(effect):
    return effect.effects[0].estimate


def of_every_type(rng, eta):
    """For each kind of node: its declaration, its column given a predictor, and how to ask about it."""
    n = len(eta)
    beta = rng.beta(8 * expit(eta), 8 * expit(-eta))
    return {
        "binary": ({"type": "binary"}, coin(rng, eta), ""),
        "categorical": (
            {"type": "categorical"},
            np.array(list("abc"))[(np.c_[eta, -eta, 0 * eta] + rng.gumbel(size=(n, 3))).argmax(axis=1)],
            "=a",
        ),
        "ordinal": ({"type": "ordinal"}, np.digitize(eta + rng.logistic(size=n), [-1, 0.3, 1.5]), ""),
        "count": ({"type": "count"}, rng.poisson(np.exp(1 + eta / 2) * rng.gamma(3, 1 / 3, n)), ""),
        "proportion": ({"type": "proportion"}, beta, ""),
        "proportion with ends": (
            {"type": "proportion"},
            np.where(coin(rng, -2 - eta), 0, np.where(coin(rng, eta - 2), 1, beta)),
            "",
        ),
        "continuous": ({"type": "continuous"}, eta + rng.normal(size=n), ""),
        "positive": ({"type": "positive"}, np.exp(eta / 2 + rng.normal(0, 0.6, n)), ""),
        "positive with zeros": (
            {"type": "positive"},
            coin(rng, 1 + eta) * np.exp(eta / 2) * rng.gamma(2, 1, n),
            "",
        ),
        "duration": ({"type": "duration"}, np.exp(eta / 2) * rng.weibull(1.5, n), ""),
    }


KINDS = list(of_every_type(np.random.default_rng(0), np.zeros(1)))
TYPES = [kind for kind in KINDS if kind not in ("proportion with ends", "positive")]
"""One kind of each type, for the slower tests."""
