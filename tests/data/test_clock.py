from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from doable.data.clock import moment
from doable.errors import InputError

BERLIN = ZoneInfo("Europe/Berlin")
NOW = datetime(2025, 3, 29, 14, 30, tzinfo=BERLIN)  # a Saturday, the day before the clocks change


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("Now", "03-29 14:30"),
        ("+1d", "03-30 15:30"),
        ("in 2 hours", "03-29 16:30"),
        ("tomorrow morning", "03-30 09:00"),
        ("morning", "03-30 09:00"),
        ("evening", "03-29 19:00"),
        ("saturday 9:15", "04-05 09:15"),
        ("2025-04-01 08:00", "04-01 08:00"),
    ],
)
def test_moments(text, local):
    assert f"{moment(text, NOW, BERLIN).astimezone(BERLIN):%m-%d %H:%M}" == local


@pytest.mark.parametrize("text", ["", "soon", "25:00", "+99999999999d", "0001-01-01"])
def test_a_bad_moment(text):
    with pytest.raises(InputError, match="Cannot read the time"):
        moment(text, NOW, BERLIN)


@pytest.mark.parametrize(
    ("text", "local"),
    [
        ("9:30", "03-29 09:30"),
        ("evening", "03-28 19:00"),
        ("monday 9:30", "03-24 09:30"),
        ("saturday 16:00", "03-22 16:00"),
        ("yesterday morning", "03-28 09:00"),
        ("2 hours ago", "03-29 12:30"),
        ("-1d", "03-28 14:30"),
        ("tomorrow morning", "03-30 09:00"),
    ],
)
def test_moments_of_what_has_happened(text, local):
    assert f"{moment(text, NOW, BERLIN, past=True).astimezone(BERLIN):%m-%d %H:%M}" == local
