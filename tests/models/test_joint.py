"""Our do-samples against `pm.do` and posterior predictive sampling on the joint model."""

import numpy as np
import pymc as pm
import pytest

from doable.simulation.mailbox import simulate_mailbox
from tests.support import KINDS, coin, node, of_every_type

pytestmark = pytest.mark.filterwarnings("error::pymc.exceptions.ImplicitFreezeWarning")


def by_pymc(bench, domain, treatment, code, outcomes):
    """Draws of each outcome, shaped (draw, row)."""
    model = bench.model(domain)
    setting = np.full(len(model.coords["row:dim"]), code, dtype=model[treatment].dtype)
    with pm.do(model, {treatment: setting}):
        sampled = pm.sample_posterior_predictive(
            bench.posterior(domain),
            var_names=outcomes,
            random_seed=1,
            progressbar=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
        )
    return {name: sampled["posterior_predictive"][name].values.reshape(-1, len(setting)) for name in outcomes}


def assert_agree(ours, theirs):
    """Draw by draw, PyMC's mean over the rows is ours plus the noise of single outcomes."""
    count = len(ours.samples)
    misses = theirs[:count].mean(axis=1) - ours.samples
    noise = theirs.std() / np.sqrt(theirs.shape[1])
    assert abs(misses.mean()) < 0.12 * noise + 4 * misses.std() / np.sqrt(count)
    assert misses.std() < 1.1 * noise
    assert abs(np.corrcoef(misses, ours.samples)[0, 1]) < 0.2


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_as_outcome_and_as_mediator(kind, fitted, rng):
    n = 240
    g, x = rng.integers(8, size=n), rng.normal(size=n)
    t = coin(rng, x)
    declaration, m, ask = of_every_type(rng, 0.9 * t + 0.4 * x + rng.normal(0, 0.4, 8)[g] - 0.4)[kind]
    size = (m == "a") * 1.0 if ask else np.log1p(abs(m)) * np.sign(m)
    graph = {
        "g": node("group"),
        "x": node("continuous"),
        "t": node("binary", "x"),
        "m": declaration | {"parents": ["g", "x", "t"], "varying": ["t"]},
        "y": node("continuous", "m", "t"),
    }
    bench = fitted(graph, {"g": g, "x": x, "t": t, "m": m, "y": 2 * size + t + rng.normal(size=n)})
    theirs = by_pymc(bench, "g", "t", 1, ["m", "y"])
    assert_agree(
        bench.predict("g", f"m{ask}", do={"t": 1}).estimate, theirs["m"] == 0 if ask else theirs["m"]
    )
    assert_agree(bench.predict("g", "y", do={"t": 1}).estimate, theirs["y"])


def test_a_censored_duration_and_a_when_node(fitted, rng):
    n = 300
    t = coin(rng, np.zeros(n))
    bought, wait = coin(rng, t), np.exp(t / 2) * rng.weibull(2, n)
    graph = {
        "t": node("binary"),
        "wait": node("duration", "t", censored="running"),
        "bought": node("binary", "t"),
        "spend": node("positive", "t", when="bought"),
    }
    table = {
        "t": t,
        "wait": np.minimum(wait, 1.5),
        "running": wait > 1.5,
        "bought": bought,
        "spend": bought * rng.gamma(3, 1 + t),
    }
    bench = fitted(graph, table)
    theirs = by_pymc(bench, "g", "t", 1, ["wait", "bought", "spend"])
    for name in ("wait", "spend"):
        assert_agree(bench.predict("g", name, do={"t": 1}).estimate, theirs[name])


def test_the_email_graph(declared, tmp_path):
    bench = declared({"y": node("binary")})
    simulate_mailbox(tmp_path / "mail.mbox", 400, seed=2)
    bench.backfill(tmp_path / "mail.mbox")
    bench.fit("email", seed=1, workers=1)
    for code, level in ((0, "morning"), (2, "evening")):
        theirs = by_pymc(bench, "email", "send_time", code, ["reply_received"])["reply_received"]
        assert_agree(bench.predict("email", "reply_received", do={"send_time": level}).estimate, theirs)
