import pandas as pd
import pytest

from doable.data.cells import labels
from doable.data.columns import column
from doable.errors import InputError

EVENTS = pd.DataFrame(
    {
        "time": ["2025-01-26T10:00:00Z", "2025-02-01T02:00:00Z", "2025-02-03 12:00", None],
        "action": ["send_reply", "send.new", "send_reply", None],
        "gap": ["0", "", "NA", "3"],
    }
)


@pytest.mark.parametrize("name", ["ad spend", "a.b", "a/b", "0", "收入", "a.present"])
def test_an_exact_name_wins(name):
    table = pd.DataFrame({"a": [0], "Ad_Spend": [0], name: [1]})
    assert column(table, name, "UTC").tolist() == [1]


def test_a_name_matches_loosely_only_when_that_is_unique():
    assert column(pd.DataFrame({" Ad-Spend ": [1]}), "ad_spend", "UTC").tolist() == [1]
    with pytest.raises(InputError, match="'Age' or 'AGE'"):
        column(pd.DataFrame({"Age": [1], "AGE": [2]}), "age", "UTC")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("time.part_of_day", ["morning", "evening", "afternoon", None]),
        ("Time.hour", ["5", "21", "12", None]),
        ("time.weekday", ["sunday", "friday", "monday", None]),
        ("time.weekend", ["true", "false", "false", None]),
        ("time.month", ["1", "1", "2", None]),
        ("gap.present", ["true", "false", "false", "true"]),
        ("action.send_reply", ["true", "false", "true", None]),
        ("action.send.new", ["false", "true", "false", None]),
    ],
)
def test_derived_fields(source, expected):
    derived = column(EVENTS, source, "America/New_York")
    assert (derived.name, labels(derived).tolist()) == (source, expected)


def test_the_edges_of_the_parts_of_the_day():
    table = pd.DataFrame(
        {"t": [f"2025-01-26 {clock}" for clock in ("04:59", "11:59", "16:59", "17:00", "22:00")]}
    )
    assert column(table, "t.part_of_day", "UTC").tolist() == [
        "night",
        "morning",
        "afternoon",
        "evening",
        "night",
    ]


@pytest.mark.parametrize("source", ["age", "age.present", "sent.hour", "sent.huor"])
def test_an_absent_column_is_none(source):
    assert column(EVENTS, source, "UTC") is None


def test_a_misspelt_field_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'weekend'"):
        column(EVENTS, "time.weekned", "UTC")


@pytest.mark.parametrize("days", [["2025-01-26"], pd.to_datetime(["2025-01-26"])])
def test_a_date_has_no_time_of_day(days):
    with pytest.raises(InputError, match="without a time of day"):
        column(pd.DataFrame({"day": days}), "day.part_of_day", "UTC")
