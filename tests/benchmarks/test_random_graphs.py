import numpy as np
import pandas as pd
import pytest
from scipy import special

from benchmarks.random_graphs import LAWS, Law, Node, draw_case, true_effect


def test_the_truth_integrates_over_a_mediator_and_keeps_the_other_rows():
    """m = t + noise and E y = exp(m / 2 + z), so E y = exp(t / 2 + 1 / 8 + z)."""
    rng = np.random.default_rng(0)
    normal = Law(draw=lambda eta, u: eta + special.ndtri(u), mean=np.exp)
    nodes = [
        Node("z", "continuous", normal),
        Node("t", "continuous", normal, ["z"]),
        Node("m", "continuous", normal, ["t"], predictor=lambda values: values["t"]),
        Node("y", "positive", normal, ["m", "z"], predictor=lambda values: values["m"] / 2 + values["z"]),
    ]
    seen = {node.name: rng.normal(size=500) for node in nodes}
    truth, error = true_effect(rng, {node.name: node for node in nodes}, seen, "t", (1, 0), "y")
    assert truth == pytest.approx(np.expm1(0.5) * np.exp(1 / 8 + seen["z"]).mean(), abs=3 * error)
    assert error < 0.01 * truth


@pytest.mark.parametrize("kind", LAWS)
@pytest.mark.parametrize("seed", range(6))
def test_each_law_draws_what_its_formulas_say(kind, seed):
    law = LAWS[kind](np.random.default_rng(seed))
    eta = np.linspace(0, 1, law.size) if kind == "categorical" else np.array(0.4)
    draws = law.draw(eta, (np.arange(20_000) + 0.5) / 20_000)
    if law.mean:
        assert draws.mean() == pytest.approx(law.mean(eta), abs=0.002 * draws.std())
    if law.cdf:
        point = np.quantile(draws, 0.4, method="lower")
        assert (draws <= point).mean() == pytest.approx(law.cdf(eta, point), abs=0.001)


def test_a_seed_repeats():
    first, second = draw_case(3), draw_case(3)
    assert (first.graph, first.questions) == (second.graph, second.questions)
    pd.testing.assert_frame_equal(first.table, second.table)
