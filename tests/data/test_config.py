import pytest

from doable.data.config import Config
from doable.errors import InputError

DOCUMENTED = """\
domains: [email, calendar, messaging, tasks]
thresholds:
  max_uncertainty: 0.3        # half the 95% credible interval
  min_expected_utility: 0.1
protected_actions: [delete_email, cancel_meeting, send_to_new_contact, financial_transaction]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "config.yaml").write_text(text, encoding="utf-8")
        return Config.load(tmp_path / "config.yaml")

    return load


def test_the_documented_config_is_the_default(load):
    assert load(DOCUMENTED) == load("") == load("me:\ntimezone: null\n") == Config()


def test_both_spellings_protect(load):
    assert load("protected: [a]").protected_actions == ("a",)
    assert load("protected: [a]\nprotected_actions: [b, a]").protected_actions == ("b", "a")


@pytest.mark.parametrize(
    "action", ["delete_email", "Delete-Email", "deleteEmail", " DELETE email", "delete.email"]
)
def test_protection_ignores_case_and_separators(action):
    assert Config().protects(action)
    assert not Config().protects(f"un{action}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("protected_action: [a]", "Did you mean 'protected_actions'"),
        ("protected:", "should be a list"),
        ("protected_actions:", "should be a list"),
        ("protected: [delete_email cancel_meeting]", "several actions"),
        ("thresholds: {max_uncertanty: 1}", "Did you mean 'max_uncertainty'"),
        ("thresholds: {max_uncertainty: nan}", "finite"),
        ("timezone: Europe/Berln", "Did you mean 'Europe/Berlin'"),
        ("timezone: ../x", "not a time zone"),
        ("reply_window_days: 0", "greater than 0"),
        ("version: 2\nnew_key: 1", "Upgrade doable"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
