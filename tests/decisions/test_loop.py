"""Decide, record, observe and score, in a world whose truth is known."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import icalendar
import numpy as np
import pytest
from typer.testing import CliRunner

from doable import InputError, Workbench
from doable.cli import app
from doable.data.events import Event, event_frame
from doable.decisions.backtest import Backtest
from doable.decisions.history import History
from doable.decisions.scoring import Forecasts, OutcomeScore
from tests.support import expit, node

START = datetime(2024, 1, 1, tzinfo=UTC)
NOW = "2025-06-02T19:00Z"
GRAPH = {
    "contact": node("group", first_action="send_to_new_contact"),
    "urgent": node("binary"),
    "touches": node("count", history=True, **{"from": "prior_touches"}),
    "how": node("categorical", "urgent", knob=True, **{"from": "action"}),
    "when": node("categorical", knob=True, **{"from": "time.part_of_day"}),
    "reply_received": node(
        "binary", "contact", "urgent", "touches", "how", "when", shapes={"touches": "linear"}
    ),
}


def chance(urgent, touches, action, hour):
    """Calls go out when it is urgent, and so look better than mail, which they are not."""
    return expit(-0.5 + 2.5 * urgent - 0.4 * touches - 0.8 * (action == "call") + 1.2 * (hour == 9))


@pytest.fixture(scope="module")
def world(declared):
    bench, rng = declared(GRAPH, utility={"reply_received": 1}), np.random.default_rng(3)
    touches = np.zeros(12, dtype=int)
    with bench.workspace.log.path.open("w") as log:
        for i in range(1500):
            who, urgent, hour = int(rng.integers(12)), bool(rng.integers(2)), int(rng.choice([9, 19]))
            action = "call" if rng.random() < (0.8 if urgent else 0.2) else "send_mail"
            replied = bool(rng.random() < chance(urgent, touches[who], action, hour))
            time = START + timedelta(days=i // 3, hours=hour, minutes=i % 3)
            event = Event(
                action=action,
                domain="g",
                time=time,
                context={"contact": f"c{who}", "urgent": urgent, "prior_touches": int(touches[who])},
                post_state={"reply_received": replied},
                outcome_observed_at=time + (timedelta(seconds=9) if replied else timedelta(7)),
                backfilled=True,
            )
            print(json.dumps(event.line), file=log)
            touches[who] = 0 if replied else touches[who] + 1
    bench.fit("g", seed=1, workers=1)
    return bench


@pytest.fixture
def bench(world, tmp_path):
    return Workbench(shutil.copytree(world.workspace.root, tmp_path / "copy"))


def run(bench, *words, code=0):
    result = CliRunner().invoke(app, [*words, "--workspace", str(bench.workspace.root)])
    assert result.exit_code == code, result.output
    return json.loads(result.stdout) if "--json" in words else result.output


def test_actions_are_compared_causally_and_another_winner_does_not_exit_0(bench):
    decision = bench.decide("g", "call", given={"touches": 0}, options=["action=call", "action=send_mail"])
    assert (decision.verdict, decision.chosen) == ("refuse", 0)
    assert [option.action for option in decision.options] == ["send_mail", "call"]
    for option in decision.options:
        truth = np.mean([chance(urgent, 0, option.action, hour) for urgent in (0, 1) for hour in (9, 19)])
        assert option.utility.mean == pytest.approx(truth, abs=0.05)


def test_a_protected_action_is_not_reached_through_an_option_or_a_knob(bench):
    bench.workspace.config_path.write_text("protected_actions: [Call]")
    for option in ("action=CALL", "how=call"):
        assert bench.decide("g", "send_mail", options=[option]).verdict == "escalate"
    decision = bench.decide("g", "reach_out", utility={"reply_received=false": 1})
    assert (decision.verdict, decision.options[0].do.get("how")) != ("act", "call")


def test_an_action_that_was_never_weighed_or_is_only_given_does_not_exit_0(bench):
    assert bench.decide("g", "call", options=["action=send_mail"]).verdict == "refuse"
    assert bench.decide("g", "reach_out", options=["action=send_mail"]).verdict == "act"
    bench.workspace.config_path.write_text("protected_actions: [call]")
    assert bench.decide("g", "reach_out", given="how=call").verdict == "escalate"


def test_a_time_of_day_in_a_record_lies_in_the_past(bench):
    soon = datetime.now(UTC) + timedelta(hours=1)
    recorded = bench.record("g", "call", time=f"{soon:%H:%M}")
    assert recorded.time == soon.replace(second=0, microsecond=0) - timedelta(1)


def test_an_option_that_was_not_drawn_has_no_propensity(bench):
    decision = bench.decide("g", "send_mail", options=["when=morning", "when=evening"], explore=True)
    assert (decision.propensity, bench.record(decision=decision.id, time=NOW).propensity) == (1, None)


def test_a_correction_outlasts_the_next_backfill(bench):
    log = bench.workspace.log
    exported = next(event for event in log.events("g") if event.post_state["reply_received"])
    bench.observe(exported.id, "reply_received=false")
    assert log.merge([exported]).unchanged == 1
    assert log.find("g", exported.id).post_state == {"reply_received": False}


def test_waiting_is_weighed_against_now(bench):
    def verdict(time):
        options = ["at=now", "at=tomorrow 19:00", "at=tomorrow morning,cost=0.02", "nothing"]
        decision = bench.decide("g", "send_mail", options=options, time=time)
        return decision.verdict, f"{decision.options[0].at:%d %H}"

    assert verdict(NOW) == ("refuse", "03 09")
    assert verdict("2025-06-02T09:00Z") == ("act", "02 09")
    assert bench.decide("g", "send_mail", options=["at=night"], time=NOW).verdict == "escalate"
    with pytest.raises(InputError, match="has passed"):
        bench.decide("g", "send_mail", options=["at=2020-01-01"])


def test_the_context_follows_the_log_between_fits_and_never_looks_ahead(bench):
    def decide(contact, time="2025-07-01", **given):
        return bench.decide("g", "send_mail", given={"contact": contact, **given}, options=[{}], time=time)

    assert "send_to_new_contact" in decide("newcomer").reasons[0]
    ids = [
        bench.record("g", "send_mail", values={"contact": c}, time=f"2025-06-0{day}").id
        for day, c in ((1, "newcomer"), (2, "NEWCOMER"))
    ]
    assert (decide("newcomer").verdict, decide("newcomer").context) == ("act", {"touches": 2})
    assert (
        decide("newcomer", touches=0).options[0].utility.mean
        > decide("newcomer").options[0].utility.mean + 0.1
    )
    bench.observe(ids[0], {"reply_received": "yes"}, time="2025-06-05")
    assert decide("newcomer").context == {"touches": 0}
    assert decide("newcomer", "2025-06-04").context == {"touches": 2}
    assert decide("newcomer", "2025-05-01").verdict == "escalate"
    assert bench.workspace.log.find("g", ids[1]).context == {"contact": "newcomer", "prior_touches": 1}


def test_the_history_is_what_a_backfill_derives(declared, tmp_path):
    bench = declared(GRAPH)
    bench.simulate("email", output=tmp_path / "mail.mbox", rows=300, seed=2)
    bench.backfill(tmp_path / "mail.mbox")
    log = bench.workspace.log
    events = [e for e in log.events("email") if e.action == "send_followup" and e.settled]
    assert len(events) > 30
    for event in events:
        history = History.of(
            log, "email", event.context["contact"], event.action, event.time - timedelta(0, 0, 1)
        )
        assert history.fields["prior_touches"] == event.context["prior_touches"]
        assert history.days_until(event.time) == event.pre_state["days_since_last_contact"]


def test_a_later_backfill_closes_a_recorded_action(declared, tmp_path):
    source, bench = declared(GRAPH), declared(GRAPH)
    source.simulate("email", output=tmp_path / "mail.mbox", rows=60, seed=2)
    source.backfill(tmp_path / "mail.mbox")
    sent = next(event for event in source.workspace.log.events("email") if event.outcome == "reply")
    id = bench.record("email", "send_email", values={"contact": sent.context["contact"]}, time=sent.time).id
    assert [(each.id, each.due) for each in bench.pending().pending] == [(id, True)]
    bench.backfill(tmp_path / "mail.mbox")
    assert (bench.pending().pending, bench.workspace.log.find(None, id).post_state) == ((), sent.post_state)
    assert bench.workspace.log.counts()["email"][0] == source.workspace.log.counts()["email"][0]


def test_the_loop_through_the_command_line(bench, tmp_path):
    decide = ("decide", "g", "--action", "send_mail", "--json", "--given")
    decision = run(
        bench, *decide, "contact=c1", "--given", "urgent=yes", "--option", "when=evening", "--explore"
    )
    id = decision["id"]
    assert "Only an escalation" in run(bench, "approve", id, code=2)
    recorded = run(bench, "record", "--decision", id[:8], "--time", NOW, "--check-at", "+2d", "--json")
    assert recorded.items() >= {"id": id, "followed": True, "propensity": 1}.items()
    assert recorded["context"] == {
        "contact": "c1",
        "urgent": True,
        "prior_touches": decision["context"]["touches"],
    }
    assert "already" in run(bench, "record", "--decision", id, code=2)
    run(bench, "record", "g", "--action", "call", "--set", "contact=a;b,c\nEND:VEVENT")
    assert [each["id"] for each in run(bench, "pending", "--due", "--json")["pending"]] == [id]
    run(bench, "pending", "--ics", str(tmp_path / "due.ics"))
    first, _ = icalendar.Calendar.from_ical((tmp_path / "due.ics").read_bytes()).events
    assert first.start == datetime(2025, 6, 4, 19, tzinfo=UTC)
    run(bench, "observe", id, "--set", "reply_received=true")
    event = bench.workspace.log.find("g", id)
    assert (event.settled, event.propensity, event.decision) == (True, 1, id)
    (score,) = run(bench, "score", "--json")["domains"][0]["outcomes"]
    assert score["brier"] == pytest.approx((1 - decision["options"][0]["utility"]["mean"]) ** 2)
    assert "same verdict" in run(bench, "audit", "show", id, "--replay")

    escalated = run(bench, *decide, "contact=stranger", code=10)["id"]
    assert escalated in run(bench, "audit", "list", "--waiting")
    run(bench, "approve", escalated, "--reject", "--by", "me")
    assert "that stands" in run(bench, "approve", escalated, code=2)
    assert "rejected by me" in run(bench, "record", "--decision", escalated)
    assert "intact" in run(bench, "audit", "verify")


def test_what_was_done_instead_is_logged_and_scored_as_such(bench):
    decision = bench.decide("g", "send_mail", options=["when=morning", "when=evening"])
    recorded = bench.record(decision=decision.id, time=NOW)
    assert (recorded.followed, bench.workspace.log.find("g", recorded.id).option) == (False, 1)
    bench.observe(recorded.id, "reply_received=no")
    assert bench.score("g").domains[0].outcomes[0].brier == pytest.approx(
        decision.options[1].utility.mean ** 2
    )


def test_verify_finds_a_repeated_key_and_a_fit_that_the_trail_lacks(bench):
    bench.decide("g", "send_mail", options=[{}])
    trail = bench.workspace.audit_path
    trail.write_text(trail.read_text().replace('"verdict":', '"verdict":"refuse","verdict":'))
    assert "was changed" in run(bench, "audit", "verify", code=2)
    trail.unlink()
    trail.with_suffix(".head").unlink()
    assert "No entry names" in run(bench, "audit", "verify", code=2)


def test_a_trace_is_never_data(bench):
    before = bench.workspace.log.path.read_bytes()
    bench.trace("g", want="reply_received=true")
    assert (bench.workspace.log.path.read_bytes(), bench.audit_list().entries[0].kind) == (before, "trace")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda b, _: b.record("email", "send_email", values="contcat=bo"), "Did you mean 'contact'"),
        (lambda b, _: b.record("email", "send_email", values="mail_length=huge"), "no level"),
        (lambda b, _: b.record("email", "send_email", values="followup_count=-1"), "whole number"),
        (lambda b, _: b.record("email", "send_email", values="reply_received=1"), "is an outcome"),
        (lambda b, _: b.record("email", "send_email", values="send_time=night", time=NOW), "make it evening"),
        (lambda b, _: b.decide("email", "nothing"), "no action"),
        (lambda b, _: b.audit_verify(anchor="3f2a9c"), "too short"),
        (lambda b, _: b.record("email"), "Say what was done"),
        (lambda b, _: b.record(decision="0123456"), "No entry"),
        (lambda b, id: b.observe(id, "reply_received=maybe"), "no level"),
        (lambda b, id: b.observe(id, "reply_delay_hours=nan"), "number from 0"),
        (lambda b, id: b.observe(id, "send_time=night"), "no outcome"),
        (lambda b, id: b.observe(id, ["reply_received=no", "reply_delay_hours=3"]), "exists only where"),
        (lambda b, id: b.observe(id), "Say what happened"),
        (lambda b, _: b.observe("zz", "opened=1"), "No event"),
    ],
)
def test_bad_input_writes_nothing(declared, call, message):
    bench = declared(GRAPH)
    id = bench.record("email", "send_email").id
    with pytest.raises(InputError, match=message):
        call(bench, id)
    assert len(bench.workspace.log.path.read_text().splitlines()) == 1


def test_an_event_stays_open_until_its_result_is_known_and_can_be_corrected(declared):
    bench = declared(GRAPH)
    id = bench.record("email", "send_email").id
    assert bench.observe(id, "opened=yes").outcome == "pending"
    assert bench.observe(id, "reply_delay_hours=3").post_state["reply_received"] is True
    assert bench.observe(id, "reply_received=no").post_state == {"opened": True, "reply_received": False}


def test_context_that_was_left_out_can_follow_and_is_never_an_outcome(declared):
    bench = declared(GRAPH)
    id = bench.record("calendar", "schedule_meeting").id
    assert "attendee_count" in bench.observe(id, "attendance_rate=0.5").notes[0]
    assert not bench.observe(id, "attendee_count=4").notes
    event = bench.workspace.log.find(None, id)
    assert (event.context, event.post_state) == ({"attendee_count": 4}, {"attendance_rate": 0.5})


def test_early_replies_do_not_count_while_their_peers_are_open(declared):
    bench = declared(GRAPH)
    ids = [bench.record("email", "send_email").id for _ in range(4)]
    for id, counted in zip(ids, (0, 0, 0, 4), strict=True):
        bench.observe(id, "reply_received=true")
        assert event_frame(bench.workspace.log.events())["reply_received"].count() == counted


def test_a_replay_of_the_log_nears_the_truths_score_and_stores_nothing(bench):
    before = bench.workspace.audit_path.read_bytes()
    result = bench.score("g", replay=True, folds=1, workers=1)
    (score,) = result.domains[0].outcomes
    events = bench.workspace.log.events("g")[-score.count :]
    truth = [chance(e.context["urgent"], e.context["prior_touches"], e.action, e.time.hour) for e in events]
    best = np.mean((np.array(truth) - [e.post_state["reply_received"] for e in events]) ** 2)
    assert (score.count, score.verdict, score.drifted) == (900, "better", False)
    assert score.brier == pytest.approx(best, abs=0.008)
    assert score.log_score > score.base_log_score
    assert "beats the base rate" in repr(result)
    assert bench.workspace.audit_path.read_bytes() == before


def test_a_replay_learns_nothing_that_was_not_yet_known(bench):
    events, seen = bench.workspace.log.events("g"), []

    def fitter(data):
        seen.append(data)
        raise InputError("enough")

    Backtest(bench._graph("g"), "UTC", timedelta(7), fitter, 0).run(events, 2)
    assert [data.length for data in seen] == [600, 1050]
    for data in seen:
        week_before = events[data.length].time - timedelta(7)
        assert list(data.observed("reply_received")) == [e.time <= week_before for e in events[: data.length]]


@pytest.mark.parametrize(
    ("shift", "noise", "verdict"), [(0, 0, "better"), (-1.5, 0, "better"), (0, 4, "worse")]
)
def test_the_score_tells_drift_and_a_bad_model(rng, shift, noise, verdict):
    odds = rng.normal(0, 2, 1500)
    happened = rng.random(1500) < expit(odds + shift * (np.arange(1500) > 1000))
    predicted = expit(odds + noise * rng.normal(size=1500))
    score = OutcomeScore.of(
        Forecasts("y", True, predicted, np.full(1500, 0.5), happened * 1.0, np.arange(1500))
    )
    assert (score.verdict, score.drifted, score.base_brier) == (verdict, bool(shift), 0.25)
    worst = max(abs(each.predicted - each.observed) for each in score.calibration)
    assert (worst < 0.1) == (not shift and not noise)
