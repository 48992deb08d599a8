import numpy as np
import pytest
from scipy import stats

from doable import InputError
from tests.support import TYPES, assert_recovers, coin, expit, first, node, of_every_type

N = 2000


@pytest.fixture(scope="module")
def shop(fitted):
    """size -> t; t -> m -> y; t -> y, more strongly where c is b; dose -> y along a square."""
    rng = np.random.default_rng(3)
    size, dose, c = rng.normal(size=N), rng.uniform(0, 3, N), rng.choice(["a", "b"], N)
    t = coin(rng, size)
    m = 1.5 * t + rng.normal(size=N)
    y = 10 + size + 2 * m + t * (1 + 2 * (c == "b")) + dose**2 + rng.normal(size=N)
    graph = {
        "size": node("continuous"),
        "dose": node("positive"),
        "c": node("categorical"),
        "t": node("binary", "size"),
        "m": node("continuous", "t"),
        "y": node("continuous", "size", "dose", "c", "t", "m", interactions=[["t", "c"]]),
    }
    return fitted(graph, {"size": size, "dose": dose, "c": c, "t": t, "m": m, "y": y})


def test_the_effect_is_adjusted_and_the_naive_figure_is_not(shop):
    effect = shop.effect("g", "t", "y")
    assert_recovers(first(effect), 5, sd_below=0.15)
    assert effect.effects[0].naive > 5.5
    assert (effect.identification.method, effect.identification.adjusted_for) == (
        "back-door",
        ("size", "dose", "c"),
    )
    assert effect.draws.dims == ("quantity", "draw")
    assert float(effect.draws.mean()) == pytest.approx(first(effect).mean)


def test_the_interval_is_the_posteriors_and_not_the_simulations(shop):
    estimates = [first(shop.effect("g", "t", "y", seed=seed)) for seed in range(4)]
    assert np.std([estimate.mean for estimate in estimates]) < 0.05 * estimates[0].sd
    narrower = first(shop.effect("g", "t", "y", level=0.5))
    assert estimates[0].lower < narrower.lower < narrower.upper < estimates[0].upper


def test_subgroups(shop):
    a, b = shop.effect("g", "t", "y", by="c").effects
    assert (a.subgroup, b.subgroup) == ("a", "b")
    assert_recovers(a.estimate, 4, sd_below=0.15)
    assert_recovers(b.estimate, 6, sd_below=0.15)
    assert first(shop.effect("g", "t", "y", given={"c": "B"})) == b.estimate
    assert len(shop.effect("g", "t", "y", by="size").effects) == 3


def test_the_part_through_a_mediator(shop):
    contrast = shop.effect("g", "t", "y", through="m").effects[0]
    assert_recovers(contrast.indirect, 3, sd_below=0.15)
    assert_recovers(contrast.direct, 2, sd_below=0.1)
    assert contrast.direct.mean + contrast.indirect.mean == pytest.approx(contrast.estimate.mean)
    assert_recovers(first(shop.effect("g", "t", "y", do={"m": 0})), 2, sd_below=0.1)
    with pytest.raises(InputError, match="not on a path"):
        shop.effect("g", "t", "y", through="size")


def test_a_mediator_with_a_recanting_witness_is_refused(fitted, rng):
    graph = {
        "t": node("binary"),
        "w": node("binary", "t"),
        "m": node("binary", "w"),
        "y": node("binary", "m", "w"),
    }
    bench = fitted(graph, {name: rng.integers(2, size=200) for name in graph})
    with pytest.raises(InputError, match="Add w to --through"):
        bench.effect("g", "t", "y", through="m")


def test_shifts_joint_interventions_and_ratios(shop):
    assert_recovers(first(shop.effect("g", "m", "y", "m+1,m")), 2, sd_below=0.05)
    assert_recovers(first(shop.effect("g", "dose", "y", ["dose*0.5", "dose"])), -0.75 * 3, sd_below=0.1)
    shifted, natural = (shop.predict("g", "y", do=do).estimate.mean for do in (["m+=1"], None))
    assert shifted - natural == pytest.approx(2, abs=0.1)
    assert_recovers(first(shop.effect("g", ["t", "m"], "y", "1&2,0&0")), 6, sd_below=0.15)
    assert_recovers(first(shop.effect("g", "t", "y", ratio=True)), 18 / 13, sd_below=0.02)
    assert "of rows" in shop.predict("g", "y", do=["dose+=2"]).warnings[0]


def test_a_dose_response_curve_marks_where_the_data_ends(shop):
    *inside, outside = shop.curve("g", "dose", "y", [0.5, 1.5, 2.5, 6]).points
    assert np.diff([point.estimate.mean for point in inside]) == pytest.approx([2, 4], abs=0.25)
    assert [point.supported for point in (*inside, outside)] == [True, True, True, False]
    assert len(shop.curve("g", "dose", "y").points) == 11


def test_tail_chances_and_quantiles(fitted, rng):
    t = rng.integers(2, size=N)
    table = {"t": t, "y": np.exp(t + rng.normal(0, 0.8, N)), "k": rng.poisson(3 + 4 * t)}
    bench = fitted({"t": node("binary"), "y": node("positive", "t"), "k": node("count", "t")}, table)
    assert bench.fitted.noise == {"y": "lognormal"}
    assert_recovers(
        bench.predict("g", "y>5", do={"t": 1}).estimate, stats.norm.sf(np.log(5), 1, 0.8), sd_below=0.02
    )
    assert_recovers(bench.predict("g", "k>=7", do={"t": 1}).estimate, stats.poisson.sf(6, 7), sd_below=0.02)
    top = np.exp(0.8 * stats.norm.ppf(0.9))
    assert_recovers(first(bench.effect("g", "t", "y", quantile=0.9)), (np.e - 1) * top, sd_below=0.3)
    assert bench.predict("g", "k", do={"t": 0}, quantile=0.5).estimate.mean == 3


def test_a_censored_duration(fitted, rng):
    t = rng.integers(2, size=N)
    wait = 10 * np.exp(0.5 * t) * rng.weibull(1.5, N)
    table = {
        "t": t,
        "wait": np.minimum(wait, 15),
        "open": np.where(wait > 15, "yes", "no"),
        "cost": wait + rng.normal(0, 5, N),
    }
    bench = fitted(
        {
            "t": node("binary"),
            "wait": node("duration", "t", censored="open"),
            "cost": node("continuous", "wait", shapes={"wait": "linear"}),
        },
        table,
    )
    mean, by_ten = (bench.predict("g", outcome, do={"t": 1}) for outcome in ("wait", "wait<=10"))
    assert_recovers(mean.estimate, 10 * np.exp(0.5) * 0.9027, sd_below=0.6)
    assert_recovers(by_ten.estimate, 1 - np.exp(-np.exp(-0.75)), sd_below=0.02)
    assert "tail" in mean.warnings[0]
    assert by_ten.warnings == ()
    assert_recovers(first(bench.effect("g", "wait", "cost", [14, 4])), 10, sd_below=0.5)


def test_when_nodes(fitted, rng):
    t = rng.integers(2, size=N)
    replied = rng.random(N) < 0.3 + 0.4 * t
    table = {
        "t": t,
        "replied": replied,
        "delay": np.where(replied, rng.exponential(2, N), np.nan),
        "paid": replied * rng.gamma(5, 2, N),
    }
    graph = {
        "t": node("binary"),
        "replied": node("binary", "t"),
        "delay": node("duration", "t", when="replied"),
        "paid": node("positive", when="replied"),
    }
    bench = fitted(graph, table)
    assert bench.fitted.nodes["delay"].rows == replied.sum()
    assert_recovers(first(bench.effect("g", "t", "paid")), 4, sd_below=0.3)
    assert_recovers(first(bench.effect("g", "t", "delay<=2")), 0.4 * (1 - np.exp(-1)), sd_below=0.03)
    assert_recovers(
        bench.predict("g", "delay>2", do={"t": 0}).estimate, 0.7 + 0.3 * np.exp(-1), sd_below=0.02
    )
    among = bench.predict("g", "delay", do={"t": 1})
    assert_recovers(among.estimate, 2, sd_below=0.1)
    assert "descriptive, not causal" in among.warnings[0]
    with pytest.raises(InputError, match="reached in only"):
        bench.predict("g", "delay", do={"t": 0}, quantile=0.5)


def test_a_given_root_brings_along_the_roots_that_go_with_it(fitted, rng):
    age = rng.normal(size=N)
    income = 0.8 * age + rng.normal(0, 0.6, N)
    graph = {"age": node("continuous"), "income": node("continuous"), "y": node("continuous", "income")}
    bench = fitted(graph, {"age": age, "income": income, "y": income + rng.normal(size=N)})
    assert bench.predict("g", "y", given={"age": 1}).estimate.mean == pytest.approx(0.8, abs=0.1)
    assert bench.predict("g", "y", do={"age": 1}).estimate.mean == pytest.approx(0, abs=0.1)


def test_a_given_child_reweights_its_parents(fitted, rng):
    z = rng.normal(size=N)
    x = z + rng.normal(size=N)
    graph = {"z": node("continuous"), "x": node("continuous", "z"), "y": node("continuous", "z", "x")}
    bench = fitted(graph, {"z": z, "x": x, "y": 2 * z + x + rng.normal(size=N)})
    assert bench.predict("g", "y", given={"x": 1}).estimate.mean == pytest.approx(2, abs=0.15)
    assert bench.predict("g", "y", do={"x": 1}).estimate.mean == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("kind", TYPES)
def test_confounding_by_group_is_removed_in_every_family(kind, fitted, rng):
    warmth, g = rng.normal(size=250), np.arange(1500) % 250
    t = coin(rng, 1.5 * warmth[g])
    declaration, y, ask = of_every_type(rng, 0.8 * warmth[g])[kind]
    bench = fitted(
        {"g": node("group"), "t": node("binary"), "y": declaration | {"parents": ["g", "t"]}},
        {"g": g, "t": t, "y": y},
    )
    contrast = bench.effect("g", "t", f"y{ask}").effects[0]
    assert_recovers(contrast.estimate, 0, sd_below=contrast.naive / 4)


def test_nested_and_crossed_groups_with_varying_slopes(fitted, rng):
    school, room, rater, x = (
        rng.integers(8, size=N),
        rng.integers(3, size=N),
        rng.integers(10, size=N),
        rng.integers(2, size=N),
    )
    slopes, rooms, raters = rng.normal(1, 1, 8), rng.normal(size=(8, 3)), rng.normal(size=10)
    y = school + rooms[school, room] + raters[rater] + slopes[school] * x + rng.normal(size=N)
    graph = {
        "school": node("group"),
        "room": node("group", "school"),
        "rater": node("group"),
        "x": node("binary"),
    }
    table = {"school": school, "room": room, "rater": rater, "x": x, "y": y}
    bench = fitted(graph | {"y": node("continuous", *graph, varying=["x"])}, table)
    for contrast, slope in zip(bench.effect("g", "x", "y", by="school").effects, slopes, strict=True):
        assert_recovers(contrast.estimate, slope, sd_below=0.2)
    known, new_room, new_school = (
        bench.predict("g", "y", do={"x": 0}, given={"school": s, "room": r})
        for s, r in ((5, 1), (5, 9), (99, 1))
    )
    assert known.estimate.mean == pytest.approx(5 + rooms[5, 1] + raters.mean(), abs=0.5)
    assert known.estimate.sd < new_room.estimate.sd / 3 < new_school.estimate.sd / 5
    assert (known.new, new_room.new, set(new_school.new)) == ((), ("room",), {"school", "room"})
    with pytest.raises(InputError, match="in full"):
        bench.predict("g", "y", given={"room": 1})


@pytest.mark.parametrize(
    ("shape", "curve"),
    [
        ("increasing", lambda x: expit(2 * x - 5)),
        ("decreasing", lambda x: -x / 5),
        ("diminishing", np.log1p),
        ("diminishing", lambda x: np.exp(-x)),
    ],
)
def test_a_shape_holds_in_every_draw_and_finds_the_curve(shape, curve, fitted, rng):
    x, doses = rng.uniform(0, 5, 800), np.linspace(0.25, 4.75, 7)
    bench = fitted(
        {"x": node("continuous"), "y": node("continuous", "x", shapes={"x": shape})},
        {"x": x, "y": curve(x) + rng.normal(0, 0.5, 800)},
    )
    draws = bench.curve("g", "x", "y", doses).draws.values
    steps = np.diff(draws, axis=0) * np.sign(curve(5) - curve(0))
    assert (steps >= -1e-9).all()
    assert shape != "diminishing" or (np.diff(steps, axis=0) <= 1e-9).all()
    assert draws.mean(axis=1) == pytest.approx(curve(doses), abs=0.15)


def test_a_prior_override_is_in_the_parents_own_units(fitted, rng):
    x = rng.normal(50, 10, 30)
    outcome = node("continuous", "x", shapes={"x": "linear"}, priors={"x": {"mean": 0.3, "sd": 0.001}})
    bench = fitted({"x": node("continuous"), "y": outcome}, {"x": x, "y": rng.normal(0, 5, 30)})
    assert_recovers(first(bench.effect("g", "x", "y", [55, 45])), 3, sd_below=0.011)


def test_hillstroms_randomised_effects(fitted, shared):
    graph = {
        "segment": node("categorical", knob=True),
        "womens": node("binary"),
        "visit": node("binary", "segment", "womens", interactions=[["segment", "womens"]]),
        "conversion": node("binary", "segment", "womens", interactions=[["segment", "womens"]], when="visit"),
        "spend": node(
            "positive", "segment", "womens", interactions=[["segment", "womens"]], when="conversion"
        ),
    }
    bench, arms = (
        fitted(graph, shared / "datasets" / "hillstrom.csv.gz"),
        ["Mens E-Mail", "Womens E-Mail", "No E-Mail"],
    )
    found = {
        outcome: bench.effect("g", "segment", outcome, arms).effects
        for outcome in ("visit", "conversion", "spend")
    }
    found["by womens"] = bench.effect("g", "segment", "visit", arms[1:], by="womens").effects
    found["between"] = bench.effect("g", "segment", "spend", arms[:2]).effects
    randomised = {
        "visit": [(0.0700, 0.0832), (0.0389, 0.0516)],
        "conversion": [(0.0050, 0.0086), (0.0015, 0.0047)],
        "spend": [(0.485, 1.055), (0.169, 0.680)],
        "by womens": [(0.0024, 0.0198), (0.0641, 0.0822)],
        "between": [(0.033, 0.658)],
    }
    for key, intervals in randomised.items():
        for contrast, (lower, upper) in zip(found[key], intervals, strict=True):
            assert (contrast.estimate.lower, contrast.estimate.upper) == pytest.approx(
                (lower, upper), abs=(upper - lower) / 6
            )


def test_a_when_node_follows_what_the_rows_say_of_its_gate(fitted, rng):
    city = rng.integers(2, size=N)
    member = rng.random(N) < 0.1 + 0.8 * city
    bought = rng.random(N) < 0.3
    table = {"city": city, "member": member, "dues": member * rng.gamma(10, 1, N), "bought": bought}
    table |= {"spend": bought * rng.gamma(10, 1, N), "thanked": rng.random(N) < 0.05 + 0.9 * bought}
    graph = {name: node("binary") for name in ("city", "member")} | {"bought": node("binary", "city")}
    graph |= {
        "dues": node("positive", when="member"),
        "spend": node("positive", when="bought"),
        "thanked": node("binary", "bought"),
    }
    bench = fitted(graph, table)
    for outcome, given in (("dues", "city"), ("spend", "thanked")):
        assert_recovers(
            bench.predict("g", outcome, given={given: 1}).estimate,
            table[outcome][table[given] == 1].mean(),
            sd_below=0.2,
        )


def test_a_range_that_follows_a_given_value_counts_as_evidence(fitted, rng):
    x = rng.normal(size=N)
    m = x + rng.normal(size=N)
    graph = {
        "x": node("continuous"),
        "m": node("continuous", "x"),
        "s": node("continuous", "m"),
        "y": node("continuous", "m"),
    }
    bench = fitted(graph, {"x": x, "m": m, "s": m + rng.normal(size=N), "y": 2 * m + rng.normal(size=N)})
    truth = 2 + stats.truncnorm.mean(2 / np.sqrt(2), np.inf, scale=np.sqrt(2))
    assert_recovers(bench.predict("g", "y", given=["x=1", "s>3"]).estimate, truth, sd_below=0.2)


def test_a_treatment_given_to_whole_groups_is_as_sure_as_their_number_allows(fitted, rng):
    g = np.arange(N) % 20
    table = {"g": g, "t": g % 2, "y": g % 2 + rng.normal(size=20)[g] + rng.normal(size=N)}
    effect = fitted(
        {"g": node("group"), "t": node("binary"), "y": node("continuous", "g", "t")}, table
    ).effect("g", "t", "y")
    assert first(effect).sd == pytest.approx(2 / np.sqrt(20), rel=0.35)
    assert "never varies within a g" in effect.warnings[0]
