from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from doable.reports.advice import counsel
from doable.reports.knobs import Influence, Setting


def knob(rng, name, means, outcome="y", sd=1.0, costs=None, shares=None):
    settings = tuple(
        Setting(
            f"v{i}", rng.normal(mean, sd, 300), costs[i] if costs else 0, shares[i] if shares else 0.2, True
        )
        for i, mean in enumerate(means)
    )
    return Influence(name, outcome, effect=SimpleNamespace(quantity=f"mean {outcome}"), settings=settings)


def test_pure_noise_seldom_yields_advice_although_some_interval_often_excludes_zero(rng):
    runs = [counsel([knob(rng, f"k{k}", rng.normal(size=3)) for k in range(6)], {"y": 1}) for _ in range(200)]
    assert np.mean([bool(run.clear) for run in runs]) < 0.1
    assert np.mean([bool(run.clear or run.leads) for run in runs]) > 0.4


def test_the_best_setting_is_held_against_the_one_that_loses_most_as_things_are(rng):
    (advice,) = counsel([knob(rng, "k", [0, 20, 10], shares=[0.01, 0.3, 0.69])], {"y": 1}).clear
    assert (advice.value, advice.versus) == ("v1", "v2")
    assert [each.versus for each in advice.also] == ["v0"]


def test_a_harm_is_lowered(rng):
    (sentence,) = counsel([knob(rng, "k", [0, 20])], {"y": -1}).sentences()
    assert sentence.startswith("Set k to v0 rather than v1. Mean y falls by 20.")
    lower, upper = map(float, sentence.partition("interval ")[2].rstrip(").").split(" to "))
    assert 0 < lower < 20 < upper


def test_a_cost_or_a_harm_can_outweigh_a_gain(rng):
    assert counsel([knob(rng, "k", [0, 20], costs=[0, 20])], {"y": 1}).flat == ("k",)
    both = [knob(rng, "k", [0, 20]), knob(rng, "k", [0, 20], "harm")]
    (advice,) = counsel(both, {"y": 1, "harm": -2}).clear
    assert advice.value == "v0"
    assert "utility rises by" in advice.consequence


def test_nothing_is_advised_from_an_unsupported_value_or_while_a_harm_is_unknown(rng):
    strong = knob(rng, "k", [0, 20])
    unsupported = replace(strong, settings=(strong.settings[0], replace(strong.settings[1], usable=False)))
    for influences in ([unsupported], [strong, Influence("k", "harm", "It is confounded.")]):
        found = counsel(influences, {"y": 1, "harm": -1})
        assert not found.clear
        assert list(found.unknown) == ["k"]


def test_without_a_utility_effects_are_stated_and_not_advised(rng):
    assert counsel([knob(rng, "k", [0, 20])], {}).sentences()[0].startswith("With k at v1 rather than v0")
