import pandas as pd

from doable.nightly.history import History
from tests.support import node


def test_the_contrasts_stay_the_same_when_quartiles_and_levels_shift(fitted, rng):
    def table(levels, low):
        dose, kind = rng.uniform(low, 10, 300), rng.choice(levels, 300)
        return pd.DataFrame({"dose": dose, "kind": kind, "y": dose + rng.normal(size=300)})

    knobs = {"dose": node("continuous", knob=True), "kind": node("categorical", knob=True)}
    y = node("continuous", "dose", "kind", shapes={"dose": "linear"})
    bench = fitted(knobs | {"y": y}, table(["b", "c"], 0))
    bench.fit("g", table(["a", "b", "c"], -10), seed=1, workers=1)
    first, second = (
        {e.contrast for e in fit.effects} for fit in History.read(bench.workspace.estimates("g")).fits
    )
    assert len(first) == 2
    assert second == first | {("kind", "y", "a", "b")}


def test_a_lost_history_is_made_up_for_and_a_damaged_one_is_left_alone(shop):
    path = shop.folder / "history.json"
    before = path.read_text()
    path.unlink()
    assert (shop.refit().state, path.read_text()) == ("unchanged", before)
    path.write_text('{"version": 2}')
    done = shop.refit()
    assert (done.exit_code, "Upgrade doable" in done.warnings[0], path.read_text()) == (
        2,
        True,
        '{"version": 2}',
    )
