from doable import Workbench
from doable.simulation.worlds import messaging
from tests.support import assert_recovers


def test_the_truth_is_recovered_where_the_naive_figure_misses_it(tmp_path):
    truths = messaging.simulate(tmp_path / "wa.json", 1500, seed=1)
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    assert bench.backfill(tmp_path / "wa.json", timezone=messaging.TIMEZONE).added == 1500
    bench.fit("messaging", seed=1, workers=1)
    for truth, sd_below in ((truths[0], 0.05), (truths[-1], 0.5)):
        (found,) = bench.effect(
            "messaging", truth.treatment, truth.outcome, [truth.value, truth.versus]
        ).effects
        assert_recovers(found.estimate, truth.effect, sd_below=sd_below)
        assert abs(found.naive - truth.effect) > 3.3 * found.estimate.sd
    assert bench.effect("messaging", "response_delay", "conversation_continued", [5, 600]).effects


def test_a_seed_repeats(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        messaging.simulate(tmp_path / name, 10, seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
