from doable import Workbench
from doable.simulation.worlds import calendar
from tests.support import assert_recovers


def test_effects_are_recovered_from_the_export_where_the_naive_figures_miss(tmp_path):
    truths = calendar.simulate(tmp_path / "work.ics", 2000, seed=2)
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    assert bench.backfill(tmp_path / "work.ics").added == 2000
    bench.fit("calendar", seed=1, workers=1)
    for truth in truths:
        effect = bench.effect("calendar", truth.treatment, truth.outcome, [truth.value, truth.versus])
        (contrast,) = effect.effects
        assert_recovers(contrast.estimate, truth.effect, sd_below=0.04)
        assert not contrast.estimate.lower < contrast.naive < contrast.estimate.upper
        assert abs(contrast.naive - truth.effect) > 3.3 * contrast.estimate.sd
        assert ("accepted invitations" in str(effect)) == (truth.outcome == "attendance_rate")
        assert ("moves of other meetings" in str(effect)) == (truth.outcome == "rescheduled")
