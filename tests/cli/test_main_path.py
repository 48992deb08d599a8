"""From a mailbox to a decision, through the command line."""

import json
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
import xarray as xr
from typer.testing import CliRunner

from doable import Workbench
from doable.cli import app

ESTIMATE = {"mean", "sd", "lower", "upper"}
EFFECT = "effect email --treatment send_time --outcome reply_received --values morning,evening"


class Shell:
    def __init__(self, workspace):
        self.workspace = workspace

    def run(self, command, *more):
        return CliRunner().invoke(
            app,
            [*command.split(), *map(str, more), "--workspace", str(self.workspace)],
            catch_exceptions=False,
        )

    def json(self, command, *more, code=0):
        result = self.run(command, *more, "--json")
        assert result.exit_code == code, result.output
        return json.loads(result.stdout)


@pytest.fixture(scope="module")
def mail(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mail")
    shell = Shell(folder / "workspace")
    shell.json("init")
    shell.mbox = folder / "mail.mbox"
    shell.truth = shell.json("simulate email --rows 2000 --seed 11 --output", shell.mbox)["truth"]
    shell.backfilled = shell.json("backfill", shell.mbox)
    shell.fit = shell.json("fit email --seed 1")
    shell.events = Workbench(shell.workspace).workspace.log.events("email")
    shell.friend = Counter(event.context["contact"] for event in shell.events).most_common(1)[0][0]
    return shell


def test_a_second_backfill_adds_nothing(mail):
    assert mail.backfilled["added"] == 2000
    again = mail.json("backfill", mail.mbox)
    assert (again["added"], again["updated"], again["unchanged"]) == (0, 0, 2000)
    (status,) = (each for each in mail.json("status")["domains"] if each["domain"] == "email")
    assert status["pending"] == mail.backfilled["pending"] > 0


def test_the_fit_passes_and_leaves_pending_mail_out(mail):
    fit = mail.fit
    assert (fit["rows"], fit["divergences"]) == (2000, 0)
    assert fit["min_ess"] >= 400
    assert fit["max_rhat"] <= 1.01
    assert fit["nodes"]["reply_received"]["rows"] == sum(
        "reply_received" in event.post_state for event in mail.events
    )
    with xr.open_datatree(fit["posterior"]) as tree:
        assert mail.friend in tree["posterior"]["reply_received:contact"]["contact:dim"]
    assert "morning" in (mail.workspace / "estimates" / "email" / "summary.txt").read_text()


def test_the_effect_covers_the_truth_and_the_naive_figure_misses_it(mail):
    by_level = {each["value"]: each["effect"] for each in mail.truth if each["treatment"] == "send_time"}
    truth, (effect,) = by_level["morning"] - by_level["evening"], mail.json(EFFECT)["effects"]
    assert (effect["value"], effect["versus"], effect["estimate"].keys()) == ("morning", "evening", ESTIMATE)
    assert effect["estimate"]["lower"] < truth < effect["estimate"]["upper"] < effect["naive"]
    assert "morning vs evening" in mail.run(EFFECT).stdout


def test_predictions_for_everybody_a_known_contact_and_a_new_one(mail):
    ask = "predict email --outcome reply_received --do send_time=morning"
    everybody, known, new = (
        mail.json(ask, *given)
        for given in (
            [],
            ["--given", f"contact={mail.friend.upper()}"],
            ["--given", "contact=new@example.net"],
        )
    )
    assert everybody["estimate"]["sd"] < known["estimate"]["sd"] < new["estimate"]["sd"] / 2
    assert (known["warnings"], known["new"], new["new"]) == ([], [], ["contact"])
    assert (known["predictive"]["lower"], known["predictive"]["upper"]) == (0, 1)


def test_a_follow_up_to_a_well_known_contact_gets_act(mail):
    ask = (
        "decide email --action send_followup --option send_time=evening --option "
        "send_time=morning,asks_question=yes"
    )
    decision = mail.json(ask, "--given", f"contact={mail.friend}")
    assert (decision["verdict"], decision["options"][0]["do"]) == (
        "act",
        {"send_time": "morning", "asks_question": True},
    )
    assert decision["id"] in (mail.workspace / "audit.jsonl").read_text()
    assert (
        mail.json("decide email --action send_followup --given", f"contact={mail.friend}")["verdict"] == "act"
    )
    assert mail.json(ask, "--given", "contact=new@example.net", code=10)["verdict"] == "escalate"


def test_an_unanswered_mail_is_traced_and_a_pending_one_is_not(mail):
    late = next(
        e
        for e in mail.events
        if e.outcome == "no_reply" and e.time.hour == 18 and e.context["contact"] == mail.friend
    )
    fixes = mail.json("trace email --want reply_received=true", late.id[:10])["fixes"]
    morning = next(fix for fix in fixes if fix["do"] == {"send_time": "morning"})
    alone = mail.json("counterfactual email --outcome reply_received --do send_time=morning", late.id)
    assert morning["probability"] == pytest.approx(alone["estimate"])
    assert (
        mail.json("trace email --want reply_received=true")["event"]
        == [e.id for e in mail.events if e.outcome == "no_reply"][-1]
    )
    assert "pending" in mail.run("trace email --want reply_received=true", mail.events[-1].id).stderr


def test_the_other_commands_answer(mail):
    assert mail.json("causes email --want reply_received=true")["causes"][0]["node"] == "plain bad luck"
    assert (
        len(
            mail.json("curve email --treatment followup_count --outcome reply_received --values 0,1,2")[
                "points"
            ]
        )
        == 3
    )
    assert mail.run("graph email --format mermaid").stdout.startswith("flowchart")
    assert mail.json("check email --prior")["verdict"] == "consistent"
    assert len(mail.json("check email")["independences"]) > 30


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("backfill nowhere.mbox", "does not exist"),
        ("fit emial", "Did you mean 'email'"),
        ("fit email --data nowhere.csv", "nowhere.csv"),
        ("predict email --outcome reply_recieved", "Did you mean 'reply_received'"),
        ("predict email --outcome reply_received --do send_time=mornin", "Did you mean 'morning'"),
        ("predict email --outcome reply_received --do contact=x", "group node"),
        ("predict email --outcome opened", "not in the data"),
        ("predict email --outcome send_time", "Ask for a level"),
        ("predict email --outcome reply_received --level 95", "between 0 and 1"),
        ("effect email --treatment send_time --outcome reply_received --values morning", "two or more"),
        ("trace email zzzz --want reply_received=true", "No email event"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(mail, command, message):
    result = mail.run(command, "--json")
    assert (result.exit_code, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr


def test_a_question_in_a_new_process_loads_neither_pymc_nor_pandas(mail):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "from doable.cli import main; main()",
        *EFFECT.split(),
        "--workspace",
        mail.workspace,
    ]
    imported = {
        line.split("|")[-1].strip()
        for line in subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    }
    assert "numpy" in imported
    assert not imported & {"pymc", "pytensor", "numba", "pandas", "xarray"}


def test_a_log_of_hand_written_lines_fits_and_decides(tmp_path):
    shell, rng = Shell(tmp_path), np.random.default_rng(0)
    shell.json("init")
    (tmp_path / "config.yaml").write_text(
        "domains: [email, calendar, messaging, tasks]\n"
        "thresholds: {max_uncertainty: 0.3, min_expected_utility: 0.1}\n"
        "protected: [delete_email, cancel_meeting, send_to_new_contact, financial_transaction]\n"
    )
    with (tmp_path / "action_log.jsonl").open("w") as log:
        for i in range(200):
            morning = bool(rng.integers(2))
            replied = bool(rng.random() < 0.3 + 0.4 * morning)
            line = {
                "action": "send_followup",
                "domain": "email",
                "context": {"recipient_type": "warm_lead", "prior_touches": int(rng.integers(1, 4))},
                "time": f"2025-01-{1 + i % 28:02}T{10 if morning else 19}:00:00Z",
                "pre_state": {"days_since_last_contact": int(rng.integers(1, 15))},
                "post_state": {"reply_received": replied}
                | ({"reply_delay_hours": int(rng.integers(9))} if replied else {}),
                "outcome": "positive_reply" if replied else "no_reply",
                "backfilled": False,
            }
            print(json.dumps(line), file=log)
        log.write('{"action": "send_fol')
    fit = shell.run("fit email --json --seed 1")
    assert (json.loads(fit.stdout)["rows"], fit.stderr.count("cut short")) == (200, 1)
    decision = shell.json(
        "decide email --action send_followup --given recipient_type=warm_lead --given followup_count=2"
    )
    assert (decision["verdict"], decision["options"][0]["do"]) == ("act", {"send_time": "morning"})
    assert shell.run("fit email --draws 40").exit_code == 3
    assert (tmp_path / "action_log.jsonl").read_text().endswith('"send_fol')


def test_the_demo_sets_its_estimate_beside_the_truth(tmp_path):
    shell = Shell(tmp_path / "untouched")
    output = shell.run("demo --mails 400").stdout
    assert all(
        text in output for text in ("naive", "truth", "a new contact", "send_followup", "doable backfill")
    )
    assert not shell.workspace.exists()
