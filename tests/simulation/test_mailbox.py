from datetime import timedelta
from statistics import fmean

import pytest

from doable.backfill.run import backfill
from doable.data.workspace import Workspace
from doable.errors import InputError
from doable.simulation.mailbox import simulate_mailbox


@pytest.mark.parametrize("mails", [1, 30, 2000])
def test_backfill_derives_what_the_simulator_used(tmp_path, mails):
    truth = simulate_mailbox(tmp_path / "mail.mbox", mails, seed=3)
    workspace = Workspace(tmp_path / "workspace").create()
    result = backfill(workspace, [tmp_path / "mail.mbox"])
    assert (result.added, result.me, result.timezone) == (mails, (truth.me,), truth.timezone)
    assert result.pending
    events = {(event.context["contact"], event.time): event for event in workspace.log.events("email")}
    for mail in truth.sent:
        event = events[mail.contact, mail.time]
        assert (event.action, event.context["prior_touches"]) == (mail.action, mail.prior_touches)
        for knob in ("mail_length", "subject_style", "asks_question"):
            assert str(event.context[knob]).lower() == mail.knobs[knob]
        days = mail.last_contact and (mail.time - mail.last_contact) / timedelta(days=1)
        assert event.pre_state.get("days_since_last_contact") == pytest.approx(days, abs=1e-4)
        if not event.pending:
            assert event.outcome == (
                "bounced" if mail.bounced else "reply" if mail.replied_at else "no_reply"
            )


def test_the_naive_difference_is_far_from_the_truth(tmp_path):
    truth = simulate_mailbox(tmp_path / "mail.mbox", 10_000, seed=0)

    def rate(*parts):
        return fmean(bool(mail.replied_at) for mail in truth.sent if mail.knobs["send_time"] in parts)

    assert rate("morning", "afternoon", "evening", "night") == pytest.approx(0.4, abs=0.04)
    assert rate("morning") - rate("evening") == pytest.approx(0.3, abs=0.06)
    assert truth.effect("send_time", "morning", "evening") == pytest.approx(0.1, abs=0.015)
    assert truth.effect("asks_question", "true", "false") > 0 > truth.effect("mail_length", "long", "short")
    with pytest.raises(InputError, match="Did you mean 'morning'"):
        truth.effect("send_time", "mornin", "evening")


def test_a_seed_repeats(tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        simulate_mailbox(tmp_path / name, 50, seed)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
