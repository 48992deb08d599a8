"""Small inputs that have broken other causal tools, each with the right answer."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from doable import InputError
from tests.support import assert_recovers, coin, first, node

N = 1000
X_TO_Y = {"x": node("continuous"), "y": node("continuous", "x")}
T_TO_Y = {"t": node("binary"), "y": node("continuous", "t")}


def test_an_intervention_reaches_through_a_chain(fitted, rng):
    a = rng.normal(size=N)
    b = 2 * a + rng.normal(size=N)
    graph = {"a": node("continuous"), "b": node("continuous", "a"), "c": node("continuous", "b")}
    bench = fitted(graph, {"a": a, "b": b, "c": 3 * b + rng.normal(size=N)})
    assert_recovers(first(bench.effect("g", "a", "c", [1, 0])), 6, sd_below=0.25)


def test_a_binary_mediator_is_averaged_over(fitted, rng):
    x = rng.integers(2, size=N)
    m = (rng.random(N) < 0.2 + 0.6 * x).astype(int)
    graph = {
        "x": node("binary"),
        "m": node("binary", "x"),
        "y": node("continuous", "m"),
        "z": node("binary", "m"),
    }
    bench = fitted(
        graph, {"x": x, "m": m, "y": 5 * m + rng.normal(size=N), "z": rng.random(N) < 0.05 + 0.9 * m}
    )
    assert_recovers(first(bench.effect("g", "x", "y", [1, 0])), 3, sd_below=0.2)
    assert_recovers(first(bench.effect("g", "x", "z", [1, 0])), 0.54, sd_below=0.04)


def test_a_continuous_mediator_is_not_held_at_its_mean(fitted, rng):
    x = rng.integers(2, size=N)
    m = x + rng.normal(size=N)
    graph = {"x": node("binary"), "m": node("continuous", "x"), "y": node("continuous", "m")}
    bench = fitted(graph, {"x": x, "m": m, "y": m**2 + rng.normal(size=N)})
    assert_recovers(bench.predict("g", "y", do={"x": 0}).estimate, 1, sd_below=0.1)


@pytest.mark.parametrize("type", ["group", "categorical"])
def test_each_group_keeps_its_own_mean(type, fitted, rng):
    code = rng.integers(3, size=N)
    table = {"site": np.array(list("abc"))[code], "y": 10 * (code + 1) + rng.normal(size=N)}
    bench = fitted({"site": node(type), "y": node("continuous", "site")}, table)
    for label, mean in (("c", 30), ("a", 10)):
        assert_recovers(bench.predict("g", "y", given={"site": label}).estimate, mean, sd_below=0.1)


def test_a_treatment_coded_in_numbers_stays_unordered(fitted, rng):
    t = rng.integers(1, 5, N)
    table = {"t": t, "y": np.array([0, 0, 5, 1, 3])[t] + rng.normal(size=N)}
    bench = fitted({"t": node("categorical"), "y": node("continuous", "t")}, table)
    for values, truth in (([2, 1], 5), ([3, 2], -4), ([4, 3], 2)):
        assert_recovers(first(bench.effect("g", "t", "y", values)), truth, sd_below=0.12)


def test_renaming_a_level_keeps_the_event(fitted, rng):
    t = rng.integers(2, size=N)
    ill = coin(rng, t - 1.5)
    answers = []
    for other in ("well", "fine"):
        bench = fitted(
            {"t": node("binary"), "y": node("binary", "t")}, {"t": t, "y": np.where(ill, "ill", other)}
        )
        answers.append(bench.effect("g", "t", "y"))
        assert answers[-1].quantity == "P(y=ill)"
        assert first(bench.effect("g", "t", f"y={other}")).mean == pytest.approx(-first(answers[-1]).mean)
    assert first(answers[0]) == first(answers[1])
    assert first(answers[0]).lower > 0


def test_rows_with_only_some_levels_get_the_answers_of_the_full_table(fitted, rng):
    c, t = rng.integers(4, size=N), rng.integers(2, size=N)
    graph = {"c": node("categorical"), "t": node("binary"), "y": node("continuous", "c", "t")}
    bench = fitted(graph, {"c": np.array(list("wxyz"))[c], "t": t, "y": c**2 + t + rng.normal(size=N)})
    parts = [bench.predict("g", "y", do={"t": 1}, given={"c": level}).estimate for level in "wxyz"]
    for code, part in enumerate(parts):
        assert_recovers(part, code**2 + 1, sd_below=0.1)
    whole = bench.predict("g", "y", do={"t": 1}).estimate
    assert np.allclose(whole.samples, np.bincount(c) @ [part.samples for part in parts] / N)


def test_giving_a_collider_is_refused(fitted, rng):
    x, y = rng.normal(size=(2, N))
    bench = fitted(
        X_TO_Y | {"z": node("continuous", "x", "y")}, {"x": x, "y": y, "z": x + y + rng.normal(size=N)}
    )
    with pytest.raises(InputError, match="'z' follows the treatment 'x'"):
        bench.effect("g", "x", "y", [1, 0], given={"z": 1})


def test_a_count_must_be_whole(fitted, rng):
    graph, counts = {"k": node("count"), "y": node("continuous", "k")}, rng.poisson(2, 200).astype(float)
    with pytest.raises(InputError, match=r"'k'.*0\.4"):
        fitted(graph, {"k": [0.4, *counts[1:]], "y": rng.normal(size=200)})
    with pytest.raises(InputError, match=r"'k'.*1\.5"):
        fitted(graph, {"k": counts, "y": rng.normal(size=200)}).predict("g", "y", do={"k": 1.5})


def test_an_integer_column_declared_continuous_is_not_truncated(fitted, rng):
    x = rng.integers(6, size=N)
    bench = fitted(X_TO_Y, {"x": x, "y": 2 * x + rng.normal(size=N)})
    assert_recovers(bench.predict("g", "y", do={"x": 2.5}).estimate, 5, sd_below=0.1)


def test_small_types_and_large_numbers_change_nothing(fitted, rng):
    age, t = rng.integers(18, 120, N), rng.integers(2, size=N)
    revenue = rng.normal(3e9, 1e8, N).round()
    y = 0.05 * age + (revenue - 3e9) / 1e8 + 2 * t + rng.normal(size=N)
    graph = {
        "age": node("continuous"),
        "revenue": node("continuous"),
        "t": node("binary"),
        "y": node("continuous", "age", "revenue", "t"),
    }
    plain = fitted(graph, {"age": age * 1.0, "revenue": revenue / 1e9, "t": t, "y": y})
    awkward = fitted(
        graph, {"age": age.astype("int8"), "revenue": revenue.astype("uint32"), "t": t, "y": y + 1e6}
    )
    expected, found = (first(bench.effect("g", "t", "y")) for bench in (plain, awkward))
    assert found.mean == pytest.approx(expected.mean, abs=0.15 * expected.sd)
    assert found.sd == pytest.approx(expected.sd, rel=0.1)
    assert_recovers(found, 2, sd_below=0.1)


def test_a_shuffled_log_gives_the_same_effect(declared, rng):
    lines = [
        json.dumps(
            {
                "action": "a",
                "domain": "g",
                "time": f"2025-01-{1 + i % 28:02}T10:00:00Z",
                "context": {"t": i % 2},
                "post_state": {"y": i % 2 + rng.normal()},
            }
        )
        for i in range(200)
    ]
    answers = []
    for order in (lines, rng.permutation(lines)):
        bench = declared(T_TO_Y)
        bench.workspace.log.path.write_text("\n".join(order) + "\n")
        bench.fit("g", seed=1)
        answers.append(bench.effect("g", "t", "y").to_dict())
    assert answers[0] == answers[1]


def test_the_mean_and_one_outcome_each_have_their_own_interval(fitted, rng):
    x = rng.normal(size=5000)
    prediction = fitted(X_TO_Y, {"x": x, "y": x + rng.normal(size=5000)}).predict("g", "y", given={"x": 0.5})
    assert (prediction.predictive.lower, prediction.predictive.upper) == pytest.approx(
        (0.5 - 1.96, 0.5 + 1.96), abs=0.1
    )
    assert_recovers(prediction.estimate, 0.5, sd_below=0.03)
    assert "mean y" in repr(prediction)
    assert "one outcome" in repr(prediction)


def test_a_constant_outcome_is_not_testable(fitted, rng):
    bench = fitted(T_TO_Y, {"t": rng.integers(2, size=N), "y": np.full(N, 3.0)})
    with pytest.raises(InputError, match=r"3 in every row.*not testable"):
        bench.effect("g", "t", "y")


def test_an_exact_outcome_is_finite_and_flagged(fitted, rng):
    t = rng.integers(2, size=N)
    effect = fitted(T_TO_Y, {"t": t, "y": 2.0 * t}).effect("g", "t", "y")
    assert first(effect).mean == pytest.approx(2, abs=1e-4)
    assert any("not testable" in warning for warning in effect.warnings)


def test_sites_without_overlap_are_flagged(fitted, rng):
    site = rng.choice(list("ABC"), N)
    graph = {"site": node("categorical"), "t": node("binary", "site"), "y": node("continuous", "site", "t")}
    effect = fitted(graph, {"site": site, "t": site == "A", "y": rng.normal(size=N)}).effect("g", "t", "y")
    assert any("no overlap" in warning for warning in effect.warnings)


def test_degenerate_and_repeated_columns_leave_the_effect_whole(fitted, rng):
    height = rng.normal(170, 10, N)
    t = coin(rng, (height - 170) / 10)
    table = {"zero": np.zeros(N), "single": np.arange(N) == 5, "cm": height, "inches": height / 2.54, "t": t}
    graph = {name: node("continuous") for name in ("zero", "cm", "inches")} | {
        "single": node("binary"),
        "t": node("binary", "cm"),
    }
    bench = fitted(
        graph | {"y": node("continuous", *table)}, table | {"y": height / 5 + t + rng.normal(size=N)}
    )
    assert_recovers(first(bench.effect("g", "t", "y")), 1, sd_below=0.1)
    said = " ".join(bench.fitted.notes)
    assert all(name in said for name in ("zero", "single", "cm", "inches"))


def test_extrapolation_is_flagged_with_the_range(fitted, rng):
    x = np.linspace(0, 5, N)
    bench = fitted(X_TO_Y, {"x": x, "y": x + rng.normal(size=N)})
    assert "observed range, 0 to 5" in bench.predict("g", "y", do={"x": 100}).warnings[0]
    assert bench.predict("g", "y", do={"x": 3}).warnings == ()


def test_a_counterfactual_keeps_the_units_noise(fitted, rng):
    x = rng.normal(size=N)
    bench = fitted(X_TO_Y, {"x": x, "y": 2 * x + rng.normal(size=N)})
    other, same = (
        bench.counterfactual("g", outcome="y", do={"x": x}, observed={"x": 1, "y": 5}).estimate
        for x in (0, 1)
    )
    assert_recovers(other, 3, sd_below=0.1)
    assert (same.mean, same.lower, same.upper) == (5, 5, 5)


def test_a_column_in_another_case_is_matched_and_a_missing_one_is_named(fitted, rng):
    graph, age = {"Age": node("continuous"), "y": node("continuous", "Age")}, rng.normal(size=N)
    table = {"age": age, "y": age + rng.normal(size=N)}
    assert_recovers(first(fitted(graph, table).effect("g", "Age", "y", [1, 0])), 1, sd_below=0.1)
    with pytest.raises(InputError, match=r"'Age'.*'ages'"):
        fitted(graph, {"ages": age, "y": age})


def test_every_coding_of_a_treatment_gives_the_difference_in_means(fitted, rng):
    t = rng.integers(2, size=N)
    y = t + rng.normal(size=N)
    codings = [t, t * 1.0, t == 1, pd.Categorical(t), np.where(t, "yes", "no")]
    tables = [pd.DataFrame({"t": coded, "y": y}) for coded in codings]
    tables.append(tables[0].set_axis([7, 3, 3, 90] * (N // 4)))
    contrasts = [fitted(T_TO_Y, table).effect("g", "t", "y").effects[0] for table in tables]
    assert all(contrast == contrasts[0] for contrast in contrasts)
    assert (contrasts[0].value, contrasts[0].versus) == (True, False)
    assert contrasts[0].naive == pytest.approx(y[t == 1].mean() - y[t == 0].mean())
    assert contrasts[0].estimate.mean == pytest.approx(contrasts[0].naive, abs=0.01)
    assert contrasts[0].estimate.sd == pytest.approx(2 / np.sqrt(N), rel=0.1)


def test_separation_gives_a_finite_posterior_and_a_warning(fitted, rng):
    x = rng.normal(size=40)
    bench = fitted({"x": node("continuous"), "y": node("binary", "x")}, {"x": x, "y": x > 0})
    effect = bench.effect("g", "x", "y", [0.5, -0.5])
    assert 0.3 < first(effect).mean < 1
    assert all("separation" in " ".join(result.warnings) for result in (bench.fitted, effect))


def test_a_hidden_confounder_is_refused_with_its_path(fitted, rng):
    u = rng.normal(size=N)
    graph = {"u": node("hidden"), "t": node("binary", "u"), "y": node("continuous", "t", "u")}
    with pytest.raises(InputError, match=r"t <- u -> y.*Measure u"):
        fitted(graph, {"t": coin(rng, u), "y": u + rng.normal(size=N)}).effect("g", "t", "y")


def test_odd_names_and_levels_survive_saving_and_loading(fitted, rng, tmp_path):
    graph = """
    nodes:
      ad spend: {type: continuous}
      a.b: {type: binary}
      a/b: {type: categorical, levels: [yes, no, on, NA]}
      0: {type: categorical}
      收入: {type: continuous, parents: [ad spend, a.b, a/b, 0], interactions: [[a/b, a.b]]}
    """
    code, levels = rng.integers(4, size=N), np.array(["yes", "no", "on", "NA"])
    table = {
        "ad spend": rng.normal(size=N),
        "a.b": rng.integers(2, size=N),
        "a/b": levels[code],
        "0": rng.choice(levels, N),
    }
    pd.DataFrame(table | {"收入": code + rng.normal(size=N)}).to_csv(tmp_path / "odd.csv", index=False)
    bench = fitted(graph, tmp_path / "odd.csv")
    effect = bench.effect("g", "a/b", "收入", "NA,on,yes", given=["0=NA", "ad spend>0"])
    assert [contrast.value for contrast in effect.effects] == ["NA", "on"]
    assert_recovers(first(effect), 3, sd_below=0.15)
    assert bench.fitted.missing == {}
    with xr.open_datatree(bench.fitted.posterior) as tree:
        assert list(tree["posterior"]["收入:a%2Fb:dim"].values) == list(levels)
    assert {"ad spend", "a.b", "a%2Fb", "0", "收入"} <= bench.model("g").named_vars.keys()


def test_a_table_as_people_save_it_gives_the_clean_tables_result(fitted, rng, tmp_path):
    times = pd.Timestamp("2026-01-13") + pd.to_timedelta(rng.integers(0, 15 * 24, 200), unit="h")
    t, x = rng.integers(2, size=200), rng.normal(size=200).round(4)
    clean = pd.DataFrame({"when": times, "t": t, "x": x, "y": (t + x + rng.normal(size=200)).round(4)})
    clean.to_csv(tmp_path / "clean.csv", index=False)
    saved = clean.assign(when=times.strftime("%d.%m.%Y %H:%M"), t=np.where(t, "WAHR", "FALSCH")).rename(
        columns=str.upper
    )
    text = saved.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").replace(
        "\r\n", "\r\n;;;\r\n", 3
    )
    (tmp_path / "saved.csv").write_bytes(f"Sales, first quarter;;;\r\n\r\n{text}".encode("utf-8-sig"))
    graph = {
        "weekend": node("binary", **{"from": "when.weekend"}),
        "t": node("binary"),
        "x": node("continuous"),
    }
    graph["y"] = node("continuous", *graph)
    answers = [
        fitted(graph, tmp_path / name).effect("g", "t", "y").to_dict() for name in ("clean.csv", "saved.csv")
    ]
    assert answers[0] == answers[1]
