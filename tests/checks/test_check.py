import numpy as np
import pandas as pd
import pytest

from tests.support import TYPES, coin, node, of_every_type

N = 1500


@pytest.mark.parametrize("kind", TYPES)
def test_a_dropped_edge_is_found_and_the_true_graph_passes(kind, fitted, rng):
    g, z = rng.integers(30, size=N), rng.normal(size=N)
    warmth = rng.normal(0, 0.7, 30)[g]
    t, bystander = coin(rng, z), warmth + rng.normal(size=N)
    declaration, y, _ = of_every_type(rng, 0.7 * t + 0.4 * z + warmth - 0.4)[kind]
    table = {"g": g, "z": z, "t": t, "bystander": bystander, "y": y}
    graph = {
        "g": node("group"),
        "z": node("continuous"),
        "t": node("binary", "z"),
        "bystander": node("continuous", "g"),
    }
    assert (
        fitted(graph | {"y": declaration | {"parents": ["g", "z", "t"]}}, table).check("g").verdict
        == "consistent"
    )
    check = fitted(graph | {"y": declaration | {"parents": ["g", "t"]}}, table).check("g")
    assert check.verdict == "contradicted"
    assert "the edge z -> y" in check.next_steps[0]


def test_a_dropped_group_interaction_and_curve_are_each_named(fitted, rng):
    g, (a, b) = rng.integers(40, size=N), rng.normal(size=(2, N))
    noise = rng.normal(size=(3, N))
    table = {
        "g": g,
        "a": a,
        "b": b,
        "x": rng.normal(0, 0.5, 40)[g] + noise[0],
        "y": a * b / 3 + noise[1],
        "w": a**2 / 3 + noise[2],
    }
    graph = {"g": node("group"), "a": node("continuous"), "b": node("continuous"), "x": node("continuous")}
    graph |= {"y": node("continuous", "a", "b"), "w": node("continuous", "a", shapes={"a": "linear"})}
    steps = " ".join(fitted(graph, table).check("g").next_steps)
    assert all(
        advice in steps for advice in ("the edge g -> x", "interactions: [[a, b]]", "a on w is not linear")
    )


def test_a_wrong_family_is_miscalibrated(fitted, rng):
    x = rng.normal(size=N)
    table = {"x": x, "y": x + rng.exponential(size=N), "fine": x + rng.normal(size=N)}
    check = fitted(
        {"x": node("continuous"), "y": node("continuous", "x"), "fine": node("continuous", "x")}, table
    ).check("g")
    assert [step.split()[0] for step in check.next_steps] == ["y"]
    fine = next(mechanism for mechanism in check.mechanisms if mechanism.node == "fine")
    assert fine.elpd_loo == pytest.approx(-np.log(2 * np.pi * np.e) / 2, abs=0.05)
    assert fine.coverage == pytest.approx(0.9, abs=0.02)


def test_a_node_with_only_a_group_is_not_called_miscalibrated(fitted, rng):
    g = rng.integers(40, size=N)
    table = {"g": g} | {name: coin(rng, rng.normal(0, 0.6, 40)[g]) for name in "abc"}
    check = fitted({"g": node("group")} | {name: node("binary", "g") for name in "abc"}, table).check("g")
    assert min(mechanism.p_value for mechanism in check.mechanisms) > 0.05


def test_a_yes_no_node_that_never_nears_certainty_is_miscalibrated(fitted, rng):
    x = rng.normal(size=N)
    table = {"x": x, "y": rng.random(N) < np.where(x > 0, 0.8, 0.2)}
    check = fitted({"x": node("continuous"), "y": node("binary", "x", shapes={"x": "linear"})}, table).check(
        "g"
    )
    assert any(step.startswith("y is not distributed") for step in check.next_steps)


def test_a_history_raises_no_alarm_through_its_group(fitted, rng):
    warmth, silences, rows = rng.normal(size=150), np.zeros(150), []
    for _ in range(10):
        t = coin(rng, warmth)
        y = coin(rng, warmth + 0.5 * t - 0.2 * silences)
        rows.append(pd.DataFrame({"g": range(150), "silences": silences, "t": t, "y": y}))
        silences = (silences + 1) * (1 - y)
    graph = {"g": node("group"), "silences": node("count", history=True), "t": node("binary", "g")}
    graph["y"] = node("binary", "g", "silences", "t", shapes={"silences": "linear"})
    check = fitted(graph, pd.concat(rows)).check("g")
    assert check.verdict == "consistent", check.next_steps


def test_a_flexible_node_is_checked_with_the_terms_that_it_found(fitted, rng):
    a, b = rng.normal(size=(2, N))
    graph = {"a": node("continuous"), "b": node("continuous")}
    graph["y"] = node("continuous", "a", "b", surface="flexible")
    assert fitted(graph, {"a": a, "b": b, "y": a * b + rng.normal(size=N)}).check("g").verdict == "consistent"


def test_a_hidden_node_excuses_the_dependence_that_it_explains(fitted, rng):
    u = rng.normal(size=N)
    table = {"a": u + rng.normal(size=N), "b": u + rng.normal(size=N), "c": rng.normal(size=N)}
    graph = {
        "u": node("hidden"),
        "a": node("continuous", "u"),
        "b": node("continuous", "u"),
        "c": node("continuous"),
    }
    check = fitted(graph, table).check("g")
    assert check.verdict == "consistent"
    assert all("c" in (test.node, *test.others) for test in check.independences)


def test_the_prior_check_needs_no_fit_and_finds_a_prior_in_conflict(declared, rng):
    table = pd.DataFrame(
        {kind: values for kind, (_, values, _) in of_every_type(rng, rng.normal(size=200)).items()}
    )
    graph = {
        kind: declaration | {"parents": [] if kind == "continuous" else ["continuous"]}
        for kind, (declaration, _, _) in of_every_type(rng, np.zeros(1)).items()
    }
    assert declared(graph).check("g", table, prior=True).verdict == "consistent"
    graph["continuous"]["priors"] = {"intercept": {"mean": 50, "sd": 1}}
    check = declared(graph).check("g", table, prior=True)
    assert [each.quantity for each in check.expectations if each.conflict] == ["mean continuous"]
