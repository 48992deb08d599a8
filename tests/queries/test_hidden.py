"""Questions about graphs with hidden nodes, through every command."""

import numpy as np
import pytest

from doable import InputError
from doable.queries.sensitivity import e_value, robustness_value
from tests.support import assert_recovers, coin, expit, first, node

N = 4000
CONFOUNDED = {"u": node("hidden"), "t": node("binary", "u", knob=True)}


def test_the_front_door(fitted, rng):
    u = rng.normal(size=N)
    t = coin(rng, 2 * u)
    m = coin(rng, 3 * t - 1.5)
    table = {"t": t, "m": m, "y": coin(rng, 1.5 * m - 2 * u)}
    bench = fitted(
        CONFOUNDED | {"m": node("binary", "t"), "y": node("binary", "m", "u")}, table, utility={"y": 1}
    )
    truth = [
        (expit(3 * t - 1.5) * expit(1.5 - 2 * u) + expit(1.5 - 3 * t) * expit(-2 * u)).mean() for t in (0, 1)
    ]
    effect = bench.effect("g", "t", "y")
    assert (effect.identification.method, effect.identification.through) == ("front-door", ("m",))
    assert_recovers(first(effect), truth[1] - truth[0], sd_below=0.02)
    assert effect.effects[0].naive < 0 < first(effect).lower
    assert_recovers(bench.predict("g", "y", do={"t": 1}).estimate, truth[1], sd_below=0.02)
    assert bench.decide("g", "go").options[0].do == {"t": True}
    assert bench.trace("g", want="y=1", observed={"t": 0, "m": 0, "y": 0}).fixes[0].do == {"t": True}


def test_a_back_door_through_a_node_that_is_no_parent(fitted, rng):
    u = rng.normal(size=N)
    z = u + rng.normal(size=N)
    t = coin(rng, z)
    graph = {
        "u": node("hidden"),
        "z": node("continuous", "u"),
        "t": node("binary", "z"),
        "y": node("continuous", "t", "u"),
    }
    effect = fitted(graph, {"z": z, "t": t, "y": t + 2 * u + rng.normal(size=N)}).effect("g", "t", "y")
    assert effect.identification.adjusted_for == ("z",)
    assert_recovers(first(effect), 1, sd_below=0.08)


@pytest.mark.parametrize("type", ["binary", "continuous"])
def test_an_instrument(type, fitted, rng):
    u, w = rng.normal(size=(2, N))
    z = coin(rng, w)
    t = coin(rng, 3 * z - 1 + 2 * u) if type == "binary" else z + u + rng.normal(size=N)
    y = 2 * t - 3 * u + w + rng.normal(size=N)
    graph = {
        "u": node("hidden"),
        "w": node("continuous"),
        "z": node("binary", "w"),
        "t": node(type, "z", "u", knob=True),
    }
    bench = fitted(graph | {"y": node("continuous", "t", "u", "w")}, {"w": w, "z": z, "t": t, "y": y})
    effect = bench.effect("g", "t", "y", [1, 0])
    assert (effect.identification.method, effect.identification.adjusted_for, effect.warnings) == (
        "instrument",
        ("w",),
        (),
    )
    assert "only through t" in effect.identification.assumption
    assert_recovers(first(effect), 2, sd_below=0.3)
    assert effect.effects[0].naive < first(effect).lower - 0.5
    assert_recovers(bench.predict("g", "y", do={"t": 0}).estimate, (y - 2 * t).mean(), sd_below=0.2)
    with pytest.raises(InputError, match="t <- u -> y"):
        bench.trace("g", want="y>5", observed={"t": 0, "y": 0})


def test_a_weak_instrument_is_flagged_and_not_acted_on(fitted, rng):
    u, z = rng.normal(size=500), rng.integers(2, size=500)
    t = coin(rng, 0.1 * z + u)
    graph = {
        "u": node("hidden"),
        "z": node("binary"),
        "t": node("binary", "z", "u", knob=True),
        "y": node("binary", "t", "u"),
    }
    bench = fitted(graph, {"z": z, "t": t, "y": coin(rng, t + u)}, utility={"y": 1})
    assert "weak instrument" in bench.effect("g", "t", "y").warnings[0]
    assert bench.decide("g", "go", options=["t=1"]).verdict == "escalate"


@pytest.mark.parametrize("confounder", [node("hidden"), node("continuous", optional=True)])
def test_every_command_refuses_what_cannot_be_known(confounder, fitted, rng):
    table = {"t": rng.integers(2, size=200), "y": rng.integers(2, size=200)}
    bench = fitted(CONFOUNDED | {"u": confounder, "y": node("binary", "t", "u")}, table, utility={"y": 1})
    for ask in (
        lambda: bench.predict("g", "y", do={"t": 1}),
        lambda: bench.curve("g", "t", "y"),
        lambda: bench.counterfactual("g", outcome="y", do={"t": 1}, observed={"t": 0, "y": 0}),
        lambda: bench.trace("g", want="y=1", observed={"t": 0, "y": 0}),
    ):
        with pytest.raises(InputError, match="t <- u -> y"):
            ask()
    decision = bench.decide("g", "go", options=["t=1"])
    assert decision.verdict == "escalate"
    assert "t <- u -> y" in decision.reasons[0]
    assert bench.predict("g", "y", given={"t": 1}).estimate.mean == pytest.approx(
        table["y"][table["t"] == 1].mean(), abs=0.02
    )


def test_selecting_on_a_collider_of_hidden_nodes_is_refused(fitted, rng):
    graph = {
        "a": node("hidden"),
        "b": node("hidden"),
        "s": node("binary", "a", "b"),
        "t": node("binary", "a"),
        "y": node("binary", "t", "b"),
    }
    bench = fitted(graph, {name: rng.integers(2, size=200) for name in "sty"})
    assert bench.effect("g", "t", "y").identification.adjusted_for == ()
    with pytest.raises(InputError, match="t <- a -> s <- b -> y"):
        bench.effect("g", "t", "y", given={"s": 1})


def test_an_absent_optional_mediator_is_bridged_and_named(fitted, rng):
    t = rng.integers(2, size=1000)
    graph = {"t": node("binary"), "m": node("binary", "t", optional=True), "y": node("continuous", "m")}
    effect = fitted(graph, {"t": t, "y": t + rng.normal(size=1000)}).effect("g", "t", "y")
    assert_recovers(first(effect), 1, sd_below=0.1)
    assert effect.notes[0].endswith("wired to their children: m.")


def test_a_confounder_as_strong_as_the_robustness_value_erases_the_effect(fitted, rng):
    u = rng.normal(size=N)
    t, y = (np.sqrt(0.2) * u + np.sqrt(0.8) * rng.normal(size=N) for _ in "ty")
    bench = fitted(
        {"t": node("continuous"), "y": node("continuous", "t", shapes={"t": "linear"})}, {"t": t, "y": y}
    )
    assert bench.effect("g", "t", "y", [1, 0]).effects[0].sensitivity.robustness_value == pytest.approx(
        0.2, abs=0.04
    )


def test_the_sensitivity_formulas_give_published_figures():
    assert robustness_value(4.184, 783) == pytest.approx(
        0.1388, abs=1e-4
    )  # Cinelli and Hazlett's Darfur example
    assert e_value(2) == e_value(0.5) == pytest.approx(2 + np.sqrt(2))
