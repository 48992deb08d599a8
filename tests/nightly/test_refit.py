"""What a refit samples, keeps, promotes and reports."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from typer.testing import CliRunner

from doable import InputError
from doable.cli import app
from doable.data import events
from doable.decisions.audit import AuditTrail
from doable.models import fitting
from doable.models.health import Health
from doable.models.sampling.choice import Sampled
from doable.models.versions import Version, posteriors
from doable.nightly import promotion
from doable.nightly.history import History
from tests.support import assert_recovers


def trail(shop, kind):
    return [e.body for e in AuditTrail(shop.bench.workspace.audit_path).verified() if e.kind == kind]


def edit_graph(shop, old, new):
    path = shop.root / "graphs" / "g.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_nothing_new_never_loads_pymc(shop):
    code = (
        "import sys, doable; done = doable.Workbench(sys.argv[1]).refit();"
        "print(done.exit_code, [d.state for d in done.workspaces[0].domains],"
        "{'pymc', 'pytensor', 'nutpie', 'numba'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code, shop.root], text=True)
    assert output.strip() == f"0 {['no data'] * 4 + ['unchanged']} set()"


def test_kept_nodes_follow_their_groups_to_new_codes(shop):
    before = shop.bench.predict("g", "y", given={"who": "p11"}, do={"t": True}).estimate
    shop.log(shop.rows(3, who="a newcomer who sorts first"))
    done = shop.refit()
    assert (done.state, done.kept["y"], done.moved) == ("updated", 3, ())
    after = shop.bench.predict("g", "y", given={"who": "p11"}, do={"t": True}).estimate
    assert after.samples == pytest.approx(before.samples)
    assert_recovers(after, 6.5, sd_below=0.3)
    newcomer = shop.bench.predict("g", "y", given={"who": "a newcomer who sorts first"}).estimate
    assert 2.5 < newcomer.sd < 7  # as wide as the population, whose sd is 3.6


def test_small_changes_add_up(shop):
    states = []
    for _ in range(3):
        shop.log(shop.rows(8))
        states.append(shop.refit())
    assert [done.kept.get("y") for done in states] == [8, 16, None]
    assert states[2].sampled["y"] == "24 rows changed"
    assert Version.current(shop.folder).fit.health["y"].rows == 424


def test_only_the_node_whose_declaration_changed_is_sampled(shop):
    edit_graph(shop, "  other:\n", "  other:\n    priors: {intercept: {sd: 3}}\n")
    assert list(shop.refit().sampled) == ["other"]
    edit_graph(shop, "knob: true", "knob: true\n    cost: 0.5")
    assert shop.refit().state == "updated"


def test_a_change_in_the_world_is_reported_and_outlives_pruning(shop, monkeypatch):
    monkeypatch.setattr(promotion, "FITS_KEPT", 1)
    shop.log(shop.rows(400, effect=3))
    done = shop.refit()
    (move,) = done.moved
    assert (move.before.mean, move.after.mean) == pytest.approx((1, 2), abs=0.3)
    assert done.pruned == ("posterior-000001.nc",)
    assert [fit.effects for fit in History.read(shop.folder).fits] == [(move.before,), (move.after,)]
    assert "800 rows" in (shop.folder / "summary.txt").read_text()


def test_outcomes_ripen_with_time_alone(shop, monkeypatch):
    due = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    shop.log(shop.rows(10), check_at=due)
    shop.log(shop.rows(5), check_at=due, outcome="pending")
    assert shop.refit().kept["y"] == 0

    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=2)

    ripe = events.ripe

    def ripe_later(logged):
        with monkeypatch.context() as patch:
            patch.setattr(events, "datetime", Later)
            return ripe(logged)

    monkeypatch.setattr(events, "ripe", ripe_later)
    assert shop.refit().kept["y"] == 10


def test_a_table_is_never_swapped_for_the_log(shop, tmp_path):
    table = tmp_path / "my #1 table.csv"
    pd.DataFrame(shop.rows(200, effect=-2)).to_csv(table, index=False)
    shop.bench.fit("g", table, seed=1, workers=1)
    shop.log(shop.rows(100))
    assert shop.refit().state == "unchanged"
    pd.DataFrame(shop.rows(2, effect=-2)).to_csv(table, index=False, header=False, mode="a")
    assert "202 rows of" in shop.refit().detail
    table.unlink()
    gone = shop.refit()
    assert (gone.state, gone.exit_code, "is gone" in gone.detail) == ("failed", 2, True)
    assert_recovers(shop.effect(), -2, sd_below=0.2)
    shop.bench.workspace.register_table("g", None)
    assert shop.refit().state == shop.refit(full=True).state == "held"
    for _ in range(2):
        shop.bench.rollback("g")
    assert shop.bench.workspace.config().tables == {}
    assert_recovers(shop.effect(), 1, sd_below=0.2)


def test_a_rollback_holds_until_something_is_new(shop):
    with pytest.raises(InputError, match="no earlier fit"):
        shop.bench.rollback("g")
    first = shop.effect()
    for _ in range(2):
        shop.log(shop.rows(2))
        shop.refit()
    assert [shop.bench.rollback("g").posterior.name[-4] for _ in range(2)] == ["2", "1"]
    assert shop.refit().state == "held"
    assert shop.effect() == first
    assert trail(shop, "rollback")[-1]["posterior"] == Version.current(shop.folder).reference
    shop.log(shop.rows(1))
    done = shop.refit()
    assert (done.posterior.name, done.kept["y"]) == ("posterior-000004.nc", 5)
    assert "ends the rollback" in done.warnings[0]


def test_a_changed_posterior_is_neither_restored_nor_carried_on(shop):
    shop.log(shop.rows(2))
    shop.refit()
    for path in posteriors(shop.folder):
        with path.open("ab") as file:
            file.write(b"\0")
    with pytest.raises(InputError, match="has changed since"):
        shop.bench.rollback("g")
    shop.log(shop.rows(2))
    assert not shop.refit().kept


def test_pruning_spares_what_a_decision_needs(shop, monkeypatch):
    monkeypatch.setattr(promotion, "FITS_KEPT", 2)
    shop.bench.decide("g", action="a", options=["t=true", "t=false"])
    for _ in range(3):
        shop.log(shop.rows(1))
        shop.refit()
        shop.bench.predict("g", "y")
    assert [path.stem[-1] for path in posteriors(shop.folder)] == ["1", "3", "4"]
    assert trail(shop, "prune") == [{"domain": "g", "removed": ["posterior-000002.nc"]}]


def test_one_failure_stops_nothing_else_and_the_exit_code_tells(shop, monkeypatch):
    def run():
        result = CliRunner().invoke(app, ["refit", "--json", "--workers", "1", "--workspace", str(shop.root)])
        (done,) = json.loads(result.stdout)["workspaces"]
        return result.exit_code, {each["domain"]: each["state"] for each in done["domains"]}

    shop.log(shop.rows(1), domain="email")
    shop.log(shop.rows(1), domain="tasks")
    shop.log(shop.rows(1))
    (shop.root / "graphs" / "email.yaml").write_text("nodes: [")
    code, states = run()
    assert (code, states["email"], states["tasks"], states["g"]) == (2, "failed", "no data", "updated")

    in_use = Version.current(shop.folder)
    edit_graph(shop, "  other:\n", "  other:\n    priors: {intercept: {sd: 3}}\n")
    unmixed = Health(401, 0, min_ess=10, max_rhat=1.5, divergences=0, rounds=6)
    monkeypatch.setattr(fitting, "sample_node", lambda mechanism, *_: Sampled(mechanism, {}, unmixed))
    code, states = run()
    assert (code, states["g"], Version.current(shop.folder)) == (3, "failed", in_use)


def test_a_graph_that_is_not_in_use_gets_no_first_fit(shop):
    (shop.root / "graphs" / "draft.yaml").write_text("nodes: {y: {type: continuous}}")
    shop.log(shop.rows(30), domain="draft")
    assert shop.refit("draft").state == "held"
    assert shop.refit("draft", domains="draft").state == "refitted"


def test_two_refits_at_once_make_one_fit(shop):
    shop.log(shop.rows(2))
    command = [sys.executable, "-c", "from doable.cli import main; main()", "refit", "--json", shop.root]
    with ThreadPoolExecutor(2) as threads:
        outputs = list(threads.map(subprocess.check_output, [command] * 2))
    states = {json.loads(output)["workspaces"][0]["domains"][-1]["state"] for output in outputs}
    assert states == {"updated", "unchanged"}
    assert len(trail(shop, "fit")) == len(posteriors(shop.folder)) == 2
