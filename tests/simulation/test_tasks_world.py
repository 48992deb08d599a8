from doable import Workbench
from doable.simulation.worlds import tasks


def test_the_effects_are_recovered_where_the_naive_figure_misses(tmp_path):
    truth = {(t.treatment, t.value): t.effect for t in tasks.simulate(tmp_path / "tasks.json", 1200, seed=1)}
    bench = Workbench(tmp_path / "workspace")
    bench.init()
    bench.backfill(tmp_path / "tasks.json", timezone="UTC")
    bench.fit("tasks", seed=1, workers=1)

    answer = bench.effect("tasks", "priority_level", "completed", ["high", "none"], seed=1)
    (priority,) = answer.effects
    assert (
        priority.estimate.lower < truth["priority_level", "high"] < priority.estimate.upper < priority.naive
    )
    assert any("state at export" in warning for warning in answer.warnings)

    (due,) = bench.effect("tasks", "due_date_proximity", "completed", [4, 20], seed=1).effects
    assert 0 < due.estimate.lower < truth["due_date_proximity", 4] < due.estimate.upper

    (soon,) = bench.effect("tasks", "priority_level", "completion_time<=7", ["high", "none"], seed=1).effects
    assert soon.estimate.lower > 0
