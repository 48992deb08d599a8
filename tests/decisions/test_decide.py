import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import yaml

from doable import InputError
from doable.decisions.audit import AuditTrail
from tests.support import coin, expit, node

N = 3000
GRAPH = {
    "who": node("group", first_action="send_to_new_contact"),
    "mood": node("binary"),
    "tone": node("categorical", knob=True, levels=["soft", "firm", "rude", "untried"]),
    "offer": node("positive", knob=True, range=[0, 50]),
    "yes": node("binary", "who", "mood", "tone", "offer"),
    "upset": node("binary", "tone"),
}
TONES = ["tone=soft", "tone=firm"]


@pytest.fixture(scope="module")
def asking(fitted):
    rng = np.random.default_rng(4)
    tone, who, offer = rng.integers(3, size=N), rng.integers(10, size=N), rng.uniform(1, 10, N)
    table = {
        "who": who,
        "mood": rng.integers(2, size=N),
        "tone": np.array(["soft", "firm", "rude"])[tone],
        "offer": offer,
    }
    table |= {
        "yes": coin(rng, np.array([-1, 0, 2])[tone] + offer / 10 - 0.5),
        "upset": rng.random(N) < np.array([0.02, 0.04, 0.2])[tone],
    }
    return fitted(GRAPH, table, utility={"yes": 1, "upset": -1})


@pytest.fixture
def bench(asking):
    """The fitted workbench, with its config and graph put back after each test."""
    files = {
        path: path.read_bytes() for path in (asking.workspace.config_path, asking.workspace.graph_path("g"))
    }
    yield asking
    for path, content in files.items():
        path.write_bytes(content)


def configure(bench, **thresholds):
    bench.workspace.config_path.write_text(yaml.safe_dump({"thresholds": thresholds}))


def redraw(bench, **nodes):
    bench.workspace.graph_path("g").write_text(
        yaml.safe_dump({"nodes": GRAPH | nodes, "utility": {"yes": 1, "upset": -1}})
    )


def test_it_acts_on_the_best_option_and_records_the_prediction(bench):
    decision = bench.decide("g", "ask", given={"who": 3}, options=TONES)
    assert (decision.verdict, decision.exit_code) == ("act", 0)
    assert [option.do["tone"] for option in decision.options] == ["firm", "soft"]
    assert decision.options[0].utility.mean == pytest.approx(0.51 - 0.04, abs=0.06)
    assert [option.probability_best for option in decision.options] == [1, 0]
    trail = AuditTrail(bench.workspace.audit_path)
    entry = trail.entries()[-1]
    assert (entry.id, entry.body["options"]) == (
        decision.id,
        json.loads(json.dumps(decision.to_dict()["options"])),
    )
    assert entry.body["posterior"]["posterior"] == bench.fitted.posterior.name
    assert trail.verify() >= 2


def test_harmful_and_unsupported_options_are_set_aside(bench):
    decision = bench.decide("g", "ask")
    assert (decision.verdict, decision.options[0].do["tone"]) == ("act", "firm")
    assert any("tone=rude: the expected harm" in reason for reason in decision.reasons)
    for option, reason in (
        ("tone=rude", "expected harm"),
        ("tone=untried", "never occurs"),
        ("tone=soft,offer=40", "observed range"),
    ):
        decision = bench.decide("g", "ask", options=[option])
        assert decision.verdict == "escalate"
        assert reason in decision.reasons[0]


@pytest.mark.parametrize(
    "action", ["delete_email", "Delete-Email", "DELETE EMAIL", "permanently_delete_email"]
)
def test_a_protected_action_escalates(bench, action):
    assert bench.decide("g", action, options=TONES).exit_code == 10


def test_a_stranger_is_a_protected_action_whatever_it_is_called(bench):
    decision = bench.decide("g", "ask", given={"who": "stranger"}, options=TONES)
    assert decision.verdict == "escalate"
    assert "send_to_new_contact" in decision.reasons[0]


@pytest.mark.parametrize(
    ("given", "message"),
    [(["who=stranger", "who=3"], "given twice"), (["tone=rude", "upset=false"], "is an outcome")],
)
def test_what_is_given_hides_neither_a_stranger_nor_a_harm(bench, given, message):
    with pytest.raises(InputError, match=message):
        bench.decide("g", "ask", given=given)


def test_the_thresholds_decide(bench):
    configure(bench, min_expected_utility=0.9)
    assert bench.decide("g", "ask", options=TONES).exit_code == 11
    configure(bench, max_uncertainty=0.001)
    assert "max_uncertainty" in bench.decide("g", "ask", options=TONES).reasons[0]
    configure(bench, max_expected_harm=0.5)
    assert bench.decide("g", "ask").options[0].do["tone"] == "rude"


def test_a_cost_counts_without_a_refit_but_a_new_edge_does_not(bench):
    redraw(bench, tone=GRAPH["tone"] | {"cost": {"firm": 0.4}})
    decision = bench.decide("g", "ask", options=TONES)
    assert (decision.verdict, decision.options[0].do) == ("act", {"tone": "soft"})
    redraw(bench, upset=node("binary", "tone", "mood"))
    assert "has changed since its fit" in bench.decide("g", "ask", options=TONES).reasons[0]
    assert "has changed since its fit" in bench.predict("g", "yes").warnings[0]


def test_no_model_escalates(declared):
    decision = declared(GRAPH, utility={"yes": 1}).decide("g", "ask")
    assert (decision.verdict, decision.options) == ("escalate", ())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("mood=1", "not a knob"),
        ("tone=frim", "Did you mean 'firm'"),
        ("offer=60", "outside the knob's range"),
        ("tone", "NAME=VALUE"),
    ],
)
def test_a_bad_option_is_an_error(bench, option, message):
    with pytest.raises(InputError, match=message):
        bench.decide("g", "ask", options=[option])


def test_a_slip_in_a_protected_name_or_a_far_off_context_escalates(bench):
    assert "slip for delete_email" in bench.decide("g", "delete_emial", options=TONES).reasons[0]
    assert bench.decide("g", "ask", given={"offer": 10.5}, options=TONES).verdict == "act"
    assert bench.decide("g", "ask", given={"offer": 45}, options=TONES).verdict == "escalate"


def test_shifts_and_acting_as_usual_pay_their_costs_and_keep_to_the_range(bench):
    free = {
        str(option.do): option.utility.mean
        for option in bench.decide("g", "ask", options=[{}, "offer*=0.5"]).options
    }
    redraw(bench, offer=GRAPH["offer"] | {"cost": 0.01})
    paid = {
        str(option.do): option.utility.mean
        for option in bench.decide("g", "ask", options=[{}, "offer*=0.5"]).options
    }
    assert sorted(free[do] - paid[do] for do in free) == pytest.approx([0.0275, 0.055], abs=0.002)
    with pytest.raises(InputError, match="outside the knob's range"):
        bench.decide("g", "ask", options=["offer*=6"])


def test_a_contact_without_that_action_borrows_its_context_from_others(declared, rng):
    nudge = node("binary", **{"from": "action.nudge"})
    bench = declared(
        {"who": node("group"), "nudge": nudge, "yes": node("binary", "who", "nudge")}, utility={"yes": 1}
    )
    with bench.workspace.log.path.open("w") as log:
        for i in range(600):
            action = "nudge" if i % 10 and rng.random() < 0.5 else "greet"
            outcome = {"yes": bool(rng.random() < (0.03 if action == "nudge" else 0.6))}
            print(
                json.dumps(
                    {
                        "action": action,
                        "domain": "g",
                        "time": "2026-01-01T10:00Z",
                        "context": {"who": i % 10},
                        "post_state": outcome,
                    }
                ),
                file=log,
            )
    bench.fit("g", seed=1)
    assert [
        bench.decide("g", action, given={"who": 0}).verdict for action in ("nudge", "greet", "nudges")
    ] == ["refuse", "act", "escalate"]


@pytest.mark.parametrize(("weight", "verdict"), [(1, "act"), (-1, "escalate")])
def test_an_unrecorded_gain_is_left_out_and_an_unrecorded_harm_is_not(weight, verdict, fitted, rng):
    graph = {"yes": node("binary"), "extra": node("binary", optional=True)}
    bench = fitted(graph, {"yes": rng.integers(2, size=200)}, utility={"yes": 1, "extra": weight})
    assert bench.decide("g", "ask").verdict == verdict


def test_the_search_combines_knobs_and_doses_numbers(bench):
    best = bench.decide("g", "ask").options[0]
    assert best.do["tone"] == "firm"
    assert best.do["offer"] > 8
    assert best.outcomes["P(yes=true)"].mean == pytest.approx(expit(best.do["offer"] / 10 - 0.5), abs=0.06)
    assert best.expected_harm == pytest.approx(0.04, abs=0.02)
    assert best.predictive["yes"].mean == pytest.approx(best.outcomes["P(yes=true)"].mean, abs=0.001)
    assert best.predictive["yes"].sd > 0.45


def test_a_call_may_bring_its_own_utility_costs_and_baseline(bench):
    calm = bench.decide("g", "ask", options=TONES, utility=["upset=false=1"])
    assert calm.options[0].do == {"tone": "soft"}
    assert bench.decide("g", "ask", options=["tone=soft", "tone=firm,cost=0.4"]).options[0].cost == 0
    assert bench.decide("g", "ask", options=TONES, baseline="tone=soft").verdict == "act"
    assert bench.decide("g", "ask", options=TONES, baseline="tone=firm").verdict == "refuse"
    assert bench.decide("g", "ask", options=TONES, baseline="tone=untried").verdict == "escalate"
    for utility, message in (
        ("yse=1", "Did you mean 'yes'"),
        ("yes=much", "must be a number"),
        ("yes", "WEIGHT"),
    ):
        with pytest.raises(InputError, match=message):
            bench.decide("g", "ask", utility=utility)


def test_doing_nothing_can_win(bench):
    configure(bench, min_expected_utility=-5)
    decision = bench.decide("g", "ask", options=["nothing", "tone=firm,cost=2"])
    assert (decision.verdict, decision.options[0].action, decision.chosen) == ("refuse", None, None)


def test_a_number_has_a_distribution_wider_than_its_mean(bench):
    (option,) = bench.decide("g", "ask", options=["tone=soft"], utility={"offer": 1}).options
    assert option.predictive["offer"].sd > 10 * option.outcomes["mean offer"].sd


def test_exploring_draws_safe_options_as_often_as_it_says(bench):
    plain = bench.decide("g", "ask", options=TONES).options
    even = f"tone=firm,cost={plain[0].utility.mean - plain[1].utility.mean - 0.01}"
    options = ["tone=soft", even, "tone=rude", "tone=untried", "tone=soft,cost=0.2"]
    decisions = [bench.decide("g", "ask", options=options, explore=True, seed=seed) for seed in range(60)]
    taken = Counter(decision.options[decision.chosen].do["tone"] for decision in decisions)
    first = decisions[0]
    assert set(taken) == {"soft", "firm"}
    assert sum(option.propensity for option in first.options) == pytest.approx(1)
    assert 0.55 < first.options[0].propensity < 0.85
    assert taken["firm"] / 60 == pytest.approx(first.options[0].propensity, abs=0.17)
    assert all(each.propensity == each.options[each.chosen].propensity for each in decisions)


def test_exploring_without_a_seed_differs_and_still_replays(bench):
    ids = [bench.decide("g", "ask", options=TONES, explore=True).id for _ in range(2)]
    assert len({bench.audit_show(id, replay=True).body["inputs"]["request"]["seed"] for id in ids}) == 2


def test_threads_share_one_workbench(bench):
    with ThreadPoolExecutor(4) as pool:
        decisions = list(pool.map(lambda _: bench.decide("g", "ask", options=TONES), range(8)))
    assert len({decision.id for decision in decisions}) == 8
    assert all(decision.options == decisions[0].options for decision in decisions)
    assert bench.audit_verify().posteriors == 1


def test_a_replay_survives_new_settings_but_not_a_changed_posterior(bench):
    id = bench.decide("g", "ask", given={"who": np.int64(3)}, utility={"yes": 2}).id
    configure(bench, min_expected_utility=9)
    redraw(bench, upset=node("binary", "tone", "mood"))
    shown = bench.audit_show(id[:8], replay=True)
    assert (shown.replayed, shown.versions["data"]["rows"], shown.body["verdict"]) == (True, N, "act")
    path = bench.fitted.posterior
    aside = path.rename(path.with_suffix(".aside"))
    try:
        with pytest.raises(InputError, match="is missing"):
            bench.audit_verify()
        path.write_bytes(aside.read_bytes() + b" ")
        for check in (bench.audit_verify, lambda: bench.audit_show(id, replay=True)):
            with pytest.raises(InputError, match="was changed"):
                check()
        damaged = bench.decide("g", "ask", options=TONES)
        assert (damaged.verdict, "was changed" in damaged.reasons[0]) == ("escalate", True)
    finally:
        aside.replace(path)


def test_a_replay_notices_other_numbers(bench):
    body = bench.audit_show(bench.decide("g", "ask", options=TONES).id).body
    body["options"][0]["utility"]["mean"] += 1e-6
    forged = AuditTrail(bench.workspace.audit_path).append("decision", body)
    with pytest.raises(InputError, match=r"options\.0\.utility\.mean was"):
        bench.audit_show(forged, replay=True)


def test_too_few_outcomes_escalate(fitted):
    bench = fitted({"yes": node("binary")}, {"yes": [1] * 15 + [0]}, utility={"yes": 1})
    assert "only 16 outcomes" in bench.decide("g", "ask").reasons[0]
