import numpy as np
import pytest

from doable.queries import forward
from tests.support import first, node

N = 12_000


@pytest.fixture(scope="module")
def bench(fitted):
    rng = np.random.default_rng(0)
    x, t, g = rng.normal(size=N), rng.integers(2, size=N), rng.integers(100, size=N)
    rare = np.arange(N) < 3
    y = 0.4 * t * x + 0.3 * t + rng.normal(0, 0.5, 100)[g] + rng.normal(size=N)
    graph = {"g": node("group"), "x": node("continuous"), "t": node("binary"), "rare": node("binary")}
    graph["y"] = node("continuous", "g", "x", "t", interactions=[["x", "t"]], shapes={"x": "linear"})
    graph["spend"] = node("positive", "x", "rare", noise="lognormal", shapes={"x": "linear"})
    spend = np.exp(0.2 * x + 8 * rare + rng.normal(0, 0.5, N))
    return fitted(graph, {"g": g, "x": x, "t": t, "rare": rare, "y": y, "spend": spend})


@pytest.mark.parametrize(
    ("ask", "thinned"),
    [
        (lambda bench: first(bench.effect("g", "t", "y")), True),
        (lambda bench: bench.predict("g", "y", do={"t": 1}).estimate, True),
        (lambda bench: bench.predict("g", "spend").estimate, False),
    ],
    ids=["effect", "mean", "a mean that three rows carry"],
)
def test_rows_stand_in_for_all_only_where_the_answer_stays(ask, thinned, bench, monkeypatch):
    chosen, enough_rows = [], forward.Forward._enough_rows
    monkeypatch.setattr(forward, "BUDGET", 10**9)
    monkeypatch.setattr(
        forward.Forward, "_enough_rows", lambda *args: chosen.append(enough_rows(*args)) or chosen[-1]
    )
    quick = ask(bench)
    assert (chosen[0][0] is not None) == thinned
    monkeypatch.setattr(forward, "FEWEST_ROWS", N)
    full = ask(bench)
    assert quick.mean == pytest.approx(full.mean, abs=0.15 * full.sd)
    assert quick.sd == pytest.approx(full.sd, rel=0.08)
