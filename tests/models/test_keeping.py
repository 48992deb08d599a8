"""Which changes let a node stay. The draws play no part in that, so nothing is sampled here."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from doable.graph.schema import Graph
from doable.models import keeping
from doable.models.encoding import encode
from doable.models.fit import Fit
from doable.models.health import Health
from doable.models.mechanism import Mechanism
from tests.support import node

GRAPH = Graph.parse(
    {
        "nodes": {
            "who": {"type": "group"},
            "kind": node("categorical"),
            "x": node("continuous"),
            "y": node("continuous", "who", "kind", "x"),
        }
    },
    "the test",
)


def rows(count, seed=0, **columns):
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=count)
    table = {"who": rng.integers(100, size=count).astype(str), "kind": rng.choice(list("bcd"), count), "x": x}
    return pd.DataFrame(table | {"y": x + rng.normal(size=count)} | columns)


def built(table):
    data = encode(GRAPH, table, "UTC")
    return data, {name: Mechanism.build(name, data) for name in data.modelled}


def as_fitted(table):
    data, mechanisms = built(table)
    draws = {
        name: np.ones((4, *(len(labels) for _, labels in axes)))
        for mechanism in mechanisms.values()
        for name, axes in mechanism.parameters(data.groups)
    }
    health = dict.fromkeys(mechanisms, Health(len(table), 0, 1000, 1, 0, 1))
    lineage = {name: keeping.fresh_lineage(mechanism, data) for name, mechanism in mechanisms.items()}
    return Fit(data, mechanisms, health, draws, 4, lineage=lineage)


def after(fit, *tables):
    data, mechanisms = built(pd.concat(tables, ignore_index=True))
    kept, reasons = keeping.keep(fit, mechanisms, data, np.random.default_rng(0))
    return replace(fit, data=data, lineage={name: each.lineage for name, each in kept.items()}), reasons


BASE = pd.concat([rows(2000), rows(3, kind="rare")], ignore_index=True)


@pytest.mark.parametrize("seed", range(1, 6))
def test_more_of_the_same_is_kept(seed):
    assert after(as_fitted(BASE), BASE.sample(frac=1, random_state=0), rows(40, seed))[1] == {}


@pytest.mark.parametrize(
    ("more", "sampled", "why"),
    [
        (rows(1, 1, kind="a"), {"kind", "y"}, "levels changed"),
        (rows(2, 1, kind="rare"), {"kind", "y"}, "rare values of kind"),
        (rows(12, 1, who="new"), {"y"}, "many rows of one who"),
        (rows(1, 1, x=2.0), {"y"}, "x left its range"),
        (rows(30, 1, kind="b", y=3.0), {"y"}, "unlike the rest"),
    ],
)
def test_few_rows_can_be_enough(more, sampled, why):
    reasons = after(as_fitted(BASE), BASE, more)[1]
    assert reasons.keys() == sampled
    assert why in reasons["y"]


def test_a_correction_counts_and_its_undoing_cancels():
    corrected = BASE.assign(y=BASE.y + 0.01 * (BASE.index < 5))
    fit, _ = after(as_fitted(BASE), corrected)
    assert [fit.lineage[name].changed for name in ("x", "y")] == [0, 10]
    assert after(fit, BASE)[0].lineage["y"].changed == 0


def test_no_row_waits_for_ever():
    fit = as_fitted(BASE)
    for count in range(1, keeping.MOST_WAITS + 1):
        fit, reasons = after(fit, BASE, rows(10, 1)[:count])
        assert not reasons
    assert "have waited" in after(fit, BASE, rows(10, 1))[1]["y"]


def test_nodes_that_share_imputed_values_are_sampled_together():
    gappy = BASE.assign(x=BASE.x.mask(BASE.index < 50))
    reasons = after(as_fitted(gappy), gappy, rows(12, 1, who="new"))[1]
    assert reasons.keys() == {"x", "y"}
    assert reasons["x"] == "it shares imputed values with y"
