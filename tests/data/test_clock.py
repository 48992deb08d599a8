from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

from doable.data.clock import clock_fields, moment
from doable.data.columns import column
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


def test_the_clock_fields_are_those_that_a_fit_reads():
    times = [NOW.astimezone(UTC) + timedelta(hours=hours) for hours in range(170)]
    table = pd.DataFrame({"time": pd.to_datetime(times)})
    for field in clock_fields(NOW, BERLIN):
        assert list(column(table, field, BERLIN.key)) == [clock_fields(time, BERLIN)[field] for time in times]
