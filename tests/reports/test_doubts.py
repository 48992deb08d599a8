import numpy as np
import pandas as pd
import pytest

from doable.graph.schema import Graph
from doable.reports.diagnostics import Checked, Violation
from doable.reports.doubts import touches
from tests.reports.desk import Page
from tests.support import node

NODES = {
    "who": {"type": "group"},
    "past": node("count", history=True),
    "before": node("binary"),
    "beside": node("binary"),
    "aside": node("binary"),
    "knob": node("binary", "before", knob=True),
    "mediator": node("binary", "knob"),
    "y": node("binary", "who", "past", "before", "beside", "mediator"),
    "after": node("binary", "y"),
}


def touched(*pairs, kind="independence", misfits=(), imputing=(), nodes=NODES, verdict="contradicted"):
    tests = tuple(Violation(kind, name, tuple(others)) for name, *others in map(str.split, pairs))
    checked = Checked(verdict, (), tests, (), (), misfits)
    return touches(checked, Graph.parse({"nodes": nodes}, ""), "knob", ["y"], imputing)


@pytest.mark.parametrize("pair", ["knob who", "knob past", "knob aside", "beside before", "after beside"])
def test_an_edge_that_leaves_the_way_to_the_outcome_alone_is_harmless(pair):
    assert not touched(pair)


@pytest.mark.parametrize("pair", ["y aside", "y knob", "mediator before", "aside mediator", "knob beside"])
def test_a_possible_confounder_or_mediator_is_not(pair):
    assert touched(pair)


def test_edges_that_are_harmless_alone_can_open_a_way_together():
    assert not touched("beside aside")
    assert touched("knob aside", "beside aside")


def test_only_the_mechanisms_on_the_way_matter():
    assert not touched(misfits=("knob", "after"))
    assert touched(misfits=("mediator",))
    assert not touched("knob before", kind="shape")
    assert touched("y before beside", kind="interaction")


def test_imputed_cells_and_hidden_nodes_spread_a_fault():
    hidden = NODES | {"u": {"type": "hidden"}, "beside": node("binary", "u"), "aside": node("binary", "u")}
    assert touched("knob who", imputing=["knob", "mediator"])
    assert not touched("knob who", imputing=["beside", "y"])
    assert touched("knob who", nodes=hidden)
    assert not touched(nodes=hidden, verdict="consistent")


@pytest.mark.parametrize("gaps", [0, 30])
def test_a_page_warns_only_if_the_failed_test_reaches_the_effect(declared, gaps):
    """The graph lacks who -> knob. That matters only where the knob's own mechanism imputes it."""
    rng = np.random.default_rng(0)
    who = rng.integers(6, size=400)
    knob = rng.random(400) < 0.15 + 0.14 * who
    table = pd.DataFrame({"who": who, "knob": knob * 1.0, "y": rng.random(400) < 0.2 + 0.4 * knob})
    table.loc[: gaps - 1, "knob"] = np.nan
    nodes = {"who": {"type": "group"}, "knob": node("binary", knob=True), "y": node("binary", "who", "knob")}
    bench = declared(nodes, utility={"y": 1})
    bench.fit("g", data=table, seed=1, workers=1)
    report = bench.report()
    assert any("may bias the effects of knob" in text for text in report.warnings) == bool(gaps)
    assert ("none that these effects rest on" in Page(report.path).sections["advice"]) == (not gaps)
