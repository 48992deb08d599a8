import numpy as np
import pandas as pd
import pytest

from doable import InputError
from tests.support import coin, expit, node

N = 3000
PIPELINE = {
    "load": node("continuous"),
    "cache": node("continuous"),
    "queue": node("continuous", "load"),
    "latency": node("continuous", "queue", "cache"),
}


def pipeline(rng, n, **shifts):
    noise = {name: rng.normal(shifts.get(name, 0), 1, n) for name in PIPELINE}
    queue = noise["load"] + noise["queue"]
    return pd.DataFrame(noise | {"queue": queue, "latency": queue + noise["cache"] + noise["latency"]})


@pytest.fixture(scope="module")
def service(fitted):
    return fitted(PIPELINE, pipeline(np.random.default_rng(0), N))


@pytest.mark.parametrize(
    ("unit", "culprit", "broken"),
    [
        ((3.4, 0, 3.4, 3.6), "load", set()),
        ((0.2, 0, 4, 4), "queue", {("load", "queue")}),
        ((0, 0.2, 0, 4), "latency", {("queue", "latency"), ("cache", "latency")}),
    ],
)
def test_the_blame_goes_to_the_cause_and_not_to_what_passed_it_on(service, unit, culprit, broken):
    trace = service.trace("g", want="latency<3", observed=dict(zip(PIPELINE, unit, strict=True)))
    assert (trace.nodes[0].node, trace.nodes[0].as_expected) == (culprit, False)
    assert all(finding.as_expected for finding in trace.nodes[1:])
    assert {(link.parent, link.child) for link in trace.broken_links} == broken
    assert sum(finding.blame for finding in trace.nodes) + trace.luck == pytest.approx(1)
    assert trace.fixes == ()


def test_it_can_say_that_nothing_was_wrong(service):
    trace = service.trace("g", want="latency<0.5", observed=dict(zip(PIPELINE, (0, 0, 0, 1), strict=True)))
    assert trace.verdict.startswith("Nothing was wrong")
    assert trace.luck > 0.9
    with pytest.raises(InputError, match="no failure to trace"):
        service.trace("g", want="latency<2", observed={"latency": 1})


@pytest.mark.parametrize(
    ("changed", "kind"), [("cache", "input"), ("queue", "mechanism"), ("latency", "mechanism"), (None, None)]
)
def test_what_changed_between_two_periods(service, changed, kind, rng):
    table = pd.concat(
        [
            pipeline(rng, 800).assign(time="2026-01-15"),
            pipeline(rng, 800, **{changed or "none": 0.8}).assign(time="2026-02-15"),
        ]
    )
    causes = service.causes("g", want="latency<1", period="2026-02-01..", versus="..2026-02-01", data=table)
    assert sum(cause.mean for cause in causes.causes) == pytest.approx(causes.rate - causes.versus_rate)
    assert causes.verdict.startswith(f"The {kind} {changed} changed" if changed else "No input or mechanism")
    assert causes.verdict.count("changed") == 1


def test_the_causes_of_a_periods_failures(service, rng):
    causes = service.causes("g", want="latency<3", data=pipeline(rng, 500, queue=2.5))
    assert causes.causes[0].node == "queue"
    assert sum(cause.mean for cause in causes.causes) == pytest.approx(1)


@pytest.fixture(scope="module")
def ten_knobs(fitted):
    """k0 helps; k1 and k2 help only together; k3 helps through m; more effort helps; the rest do nothing."""
    rng = np.random.default_rng(1)
    table = {f"k{i}": rng.integers(2, size=6000) for i in range(9)} | {"effort": rng.uniform(0, 10, 6000)}
    table["m"] = coin(rng, 3 * table["k3"] - 1.5)
    table["y"] = coin(
        rng,
        -3
        + table["k0"]
        + 2.5 * table["k1"] * table["k2"]
        - 0.3 * (table["k1"] + table["k2"])
        + table["m"]
        + table["effort"] / 5,
    )
    knobs = {f"k{i}": node("binary", knob=True) for i in range(9)} | {
        "effort": node("positive", knob={"range": [0, 6], "cost": 0.001})
    }
    direct = [name for name in knobs if name != "k3"]
    return fitted(
        knobs | {"m": node("binary", "k3"), "y": node("binary", *direct, "m", interactions=[["k1", "k2"]])},
        table,
    )


def test_fixes_are_minimal_in_range_and_right(ten_knobs):
    fixes = ten_knobs.trace(
        "g", want={"y": True}, observed={f"k{i}": 0 for i in range(9)} | {"effort": 1, "m": 0}
    ).fixes
    by_knobs = {frozenset(fix.do): fix for fix in fixes}
    assert {frozenset(knobs) for knobs in (["k0"], ["k3"], ["effort"], ["k1", "k2"])} <= by_knobs.keys()
    assert all(("k1" in fix.do) == ("k2" in fix.do) for fix in fixes)
    assert all(fix.do.keys() <= {"k0", "k1", "k2", "k3", "effort"} for fix in fixes if len(fix.do) > 1)
    assert all(fix.bounds[0] <= fix.probability.mean <= fix.bounds[1] for fix in fixes)
    worth = [fix.probability.mean - fix.cost for fix in fixes]
    assert worth == sorted(worth, reverse=True)
    effort = by_knobs[frozenset(["effort"])]
    assert (effort.do, effort.cost) == ({"effort": 6}, pytest.approx(0.005))
    saved = (expit(-1.8) - expit(-2.8)) / expit(2.8)
    flips = (expit(1.5) - expit(-1.5)) / expit(1.5)
    for knob, truth in (("k0", saved), ("k3", flips * saved)):
        assert by_knobs[frozenset([knob])].probability.mean == pytest.approx(truth, abs=0.025)


def test_no_fix_is_invented_when_every_knob_was_at_its_best(fitted, rng):
    t = rng.integers(2, size=500)
    trace = fitted(
        {"t": node("binary", knob=True), "y": node("binary", "t")}, {"t": t, "y": coin(rng, t)}
    ).trace("g", want="y=true", observed={"t": 1})
    assert trace.fixes == ()
    assert "No change of knobs" in repr(trace)


def test_a_number_is_moved_no_further_than_needed_and_large_sets_are_found(fitted, rng):
    table = {name: rng.uniform(0, 1, N) for name in "abcde"}
    graph = {name: node("continuous", knob=True) for name in table}
    bench = fitted(
        graph | {"y": node("continuous", *table)}, table | {"y": sum(table.values()) + rng.normal(0, 0.1, N)}
    )
    unit = dict.fromkeys(table, 0.05) | {"y": 0.25}
    near = bench.trace("g", want="y>0.6", observed=unit).fixes
    assert all(len(fix.do) == 1 and 0.4 < max(fix.do.values()) < 0.6 for fix in near[:5])
    assert len(bench.trace("g", want="y>3.5", observed=unit).fixes[0].do) == 4


def test_causes_count_running_rows_and_know_nested_groups(fitted, rng):
    school, room = rng.integers(3, size=(2, 1000))
    wait, last_seen = (
        np.exp(rng.normal(0, 1.5, (3, 3))[school, room] + rng.normal(0, 0.3, 1000)),
        rng.exponential(2, 1000),
    )
    table = pd.DataFrame(
        {"school": school, "room": room, "wait": np.minimum(wait, last_seen), "open": wait > last_seen}
    )
    graph = {
        "school": node("group"),
        "room": node("group", "school"),
        "wait": node("duration", "room", censored="open"),
    }
    causes = fitted(graph, table).causes("g", want="wait<=1.5", data=table)
    assert (causes.rows, causes.rate) == (1000, pytest.approx((wait <= 1.5).mean(), abs=0.03))
    assert causes.causes[0].node == "room"
