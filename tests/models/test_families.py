"""The conformance suite: every family, in every variant, passes all of this."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

from doable import InputError
from doable.graph.schema import Node
from doable.models.families import families
from doable.models.families.levelled import Levelled
from doable.models.sampling.likelihood import likelihood_of


def variants():
    for name, kind in families().items():
        node = Node(type=name)
        examples = [kind.example("y", node)]
        if "noise" in kind.keys:
            examples += [kind.learn("y", node, np.array(cells)) for cells in ([0.4, 0.6], [0, 0.5, 1])]
        yield from {
            family.signature: family for example in examples for family in example.candidates
        }.values()


every_family = pytest.mark.parametrize(
    "family", list(variants()), ids=lambda family: f"{family.type} {family.signature}"
)


def parameters(family, rng, units):
    return rng.normal(0, 0.7, (len(family.intercepts), 1, units)), np.array(
        list(family.spreads.values())
    ).reshape(-1, 1, 1)


def noise(family, rng, draws, units):
    return rng.uniform(1e-9, 1 - 1e-9, (family.noise_size, draws, units))


def test_the_documented_types_exist():
    assert set(families()) == {
        "binary",
        "categorical",
        "ordinal",
        "count",
        "proportion",
        "continuous",
        "positive",
        "duration",
    }


@every_family
def test_draws_have_the_stated_mean_and_cdf(family, rng):
    eta, spread = parameters(family, rng, 3)
    drawn = family.draw(noise(family, rng, 20_000, 3), eta, spread)
    scores = family.scores[drawn.astype(int)] if isinstance(family, Levelled) else drawn
    assert (
        abs(scores.mean(axis=0) - family.mean(eta, spread)[0]) < 4 * scores.std(axis=0) / np.sqrt(20_000)
    ).all()
    for y in drawn[:4]:
        assert np.allclose((drawn <= y).mean(axis=0), family.cdf(y, eta, spread), atol=0.015)
        assert np.allclose((drawn < y).mean(axis=0), family.below(y, eta, spread), atol=0.015)


@every_family
def test_many_draws_at_once_equal_a_few_at_a_time(family, rng):
    eta, spread = parameters(family, rng, 300)
    u, spread = noise(family, rng, 600, 300), spread * rng.lognormal(0, 0.1, (len(spread), 600, 1))
    many, few = family.draw(u, eta, spread)[:20], family.draw(u[:, :20], eta, spread[:, :20])
    assert np.isclose(many, few, rtol=0.01, atol=1e-3).mean() > 0.995


@every_family
def test_numpy_density_is_the_compiled_pymc_likelihood(family, rng):
    eta, spread = parameters(family, rng, 50)
    y, weights = family.draw(noise(family, rng, 1, 50), eta, spread)[0], rng.uniform(1, 2, 50)
    total, by_eta, _ = likelihood_of(family)(eta[:, 0].copy(), spread.ravel(), y, np.zeros(50), weights)
    assert total == pytest.approx(family.log_density(y, eta, spread)[0] @ weights)
    nudged = eta + 1e-6 * (np.arange(len(eta)) == 0)[:, None, None]
    slope = (family.log_density(y, nudged, spread) - family.log_density(y, eta, spread))[0] / 1e-6
    assert np.allclose(by_eta[0], slope * weights, atol=1e-3)


@every_family
def test_pymc_draws_from_the_same_law(family, rng):
    eta, spread = parameters(family, rng, 1)
    tensors = pt.as_tensor(np.repeat(eta[:, 0], 5000, axis=1)), pt.as_tensor(spread.ravel())
    theirs = pm.draw(family.distribution(pm, *tensors), random_seed=1, mode="FAST_COMPILE")
    assert stats.ks_2samp(theirs, family.draw(noise(family, rng, 5000, 1), eta, spread)[:, 0]).pvalue > 1e-3


@every_family
def test_abducted_noise_gives_the_value_back_and_is_uniform(family, rng):
    eta, spread = parameters(family, rng, 4000)
    y = family.draw(noise(family, rng, 1, 4000), eta, spread)
    inferred = family.abduct(y, noise(family, rng, 1, 4000), eta, spread)
    assert np.allclose(family.draw(inferred, eta, spread), y, rtol=1e-6)
    assert min(stats.kstest(part.ravel(), "uniform").pvalue for part in inferred) > 1e-4


@every_family
def test_a_value_survives_being_shown_and_parsed(family, rng):
    for value in family.draw(noise(family, rng, 10, 1), *parameters(family, rng, 1))[:, 0]:
        assert family.parse(str(family.show(value))) == value
    with pytest.raises(InputError, match="'y'"):
        family.parse("no such value")


@pytest.mark.parametrize("law", ["weibull", "lognormal"])
def test_a_censored_duration_counts_its_chance_of_lasting_longer(law, rng):
    family = replace(families()["duration"].example("y", Node(type="duration", noise=law)), censored=True)
    eta, spread = parameters(family, rng, 20)
    y = rng.exponential(size=20)
    total, by_eta, _ = likelihood_of(family)(eta[:, 0].copy(), spread.ravel(), y, np.ones(20), np.ones(20))
    assert total == pytest.approx(np.log(1 - family.cdf(y, eta, spread)).sum())
    assert (by_eta > 0).all()
