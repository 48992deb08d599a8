from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from doable.data.cells import DECIMAL_MARK, labels, numbers, times, truths
from doable.data.spelling import truth
from doable.errors import InputError

NAN = float("nan")


def cells(*values, dtype=None):
    return pd.Series(values, name="x", dtype=dtype)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (cells(1, 127, dtype="int8"), [1, 127]),
        (cells(1, None, dtype="Int64"), [1, NAN]),
        (cells(True, None, dtype="boolean"), [1, NAN]),
        (cells(1.234, 5, dtype="category"), [1.234, 5]),
        (cells(1.234, "2,5", None, True, "n/a", pd.NA), [1.234, 2.5, NAN, 1, NAN, NAN]),
        (cells(" 1.5 ", "", "NA", "null", "NaN", "-2e3", "+.5"), [1.5, NAN, NAN, NAN, NAN, -2000, 0.5]),
        (cells("1.234", "5.678"), [1.234, 5.678]),
        (cells("1.234", "2,5"), [1234, 2.5]),
        (cells("1,234", "2.5"), [1234, 2.5]),
        (cells("0,123", "1,234"), [0.123, 1.234]),
        (cells("1.234.567", "1.234"), [1234567, 1234]),
        (cells("１２．５"), [12.5]),
        (cells("12,34,567"), [1234567]),
        (cells("1 234,5", "1'000", "\N{MINUS SIGN}3"), [1234.5, 1000, -3]),
        (cells("12.5%", "50 %", "0"), [0.125, 0.5, 0]),
        (cells("$1,200.50", "-$3", "($4.00)", "5"), [1200.5, -3, -4, 5]),
        (cells("1.200,50 €", "3,10- €"), [1200.5, -3.1]),
        (cells(None, None), [NAN, NAN]),
        (cells(dtype="str"), []),
    ],
)
def test_numbers(column, expected):
    np.testing.assert_array_equal(numbers(column), np.array(expected, dtype=float), strict=True)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (cells("1", "1", "many"), "'x', data row 3: 'many' is not a finite number"),
        (cells(1, None, [2]), r"row 3: '\[2\]'"),
        (cells(1.0, np.inf), "row 2: 'inf' is not finite"),
        (cells("inf"), "'inf'"),
        (cells("1e999"), "'1e999' is not finite"),
        (cells(10**400, None, dtype=object), "not finite"),
        (cells("1 2"), "'1 2'"),
        (cells("12", "1,234"), "row 2: '1,234' could hold decimals or thousands"),
        (cells("1.5", "2,5"), "'2,5' has a decimal comma, but '1.5'"),
        (cells("5%", "0.3"), "'0.3' is not in the unit of '5%'"),
        (cells("$5", "€3"), "'€3' is not in the unit"),
        (cells(pd.Timestamp("2025-01-26")), "2025-01-26"),
    ],
)
def test_what_is_not_a_number_is_named(column, message):
    with pytest.raises(InputError, match=message):
        numbers(column)


@pytest.mark.parametrize(("mark", "expected"), [(".", 1.234), (",", 1234)])
def test_the_file_settles_an_ambiguous_number(mark, expected):
    column = cells("1.234")
    column.attrs[DECIMAL_MARK] = mark
    assert numbers(column) == [expected]


@pytest.mark.parametrize(
    "pair",
    [
        (1, 0),
        (1.0, 0.0),
        (True, False),
        ("1.0", "0,0"),
        ("Yes", " NO"),
        ("y", "n"),
        ("on", "off"),
        ("WAHR", "FALSCH"),
        (True, "no"),
    ],
)
@pytest.mark.parametrize("dtype", [None, object, "category"])
def test_truths(pair, dtype):
    np.testing.assert_array_equal(truths(cells(*pair, None, dtype=dtype)), [1, 0, NAN])


@pytest.mark.parametrize("column", [cells(0, 1, 2), cells(0.5), cells("ill", "well"), cells("yes", "maybe")])
def test_other_columns_are_not_truths(column):
    assert truths(column) is None


def test_one_word():
    assert [truth(word) for word in ("TRUE", " off ", "perhaps", "")] == [True, False, None, None]


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        (cells("NA", " no ", "007", "", None, "1.10"), ["NA", "no", "007", None, None, "1.10"]),
        (cells(1, 1.0, "1", "1.0", True, "True", NAN), ["1", "1", "1", "1", "true", "true", None]),
        (cells(2**63 - 1, None, dtype="Int64"), [str(2**63 - 1), None]),
        (cells(10**25 + 1, None, dtype=object), [str(10**25 + 1), None]),
        (cells(0.1, 2, dtype="float32"), ["0.1", "2"]),
        (cells("b", "a", None, dtype="category"), ["b", "a", None]),
        (cells("e\N{COMBINING ACUTE ACCENT}"), ["é"]),
    ],
)
def test_labels(column, expected):
    assert labels(column).tolist() == expected


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-01-26T13:30:00Z", "2025-01-26 14:30", "2025-01-26T08:30:00-05:00", "2025-01-26 13:30:00 UTC"),
        *("2025/1/26 14:30", "26.01.2025 14:30", "26/01/25, 14:30", "1/26/2025 2:30 PM", "26-Jan-2025 14:30"),
        *("Jan 26, 2025 2:30pm", "Sun, 26 Jan 2025 14:30:00 +0100", "26 January 2025 14:30 GMT+1"),
        *("20250126T133000Z", "1737898200", 1737898200, 1737898200000),
        *(datetime(2025, 1, 26, 14, 30), pd.Timestamp("2025-01-26 13:30", tz="UTC")),
    ],
)
def test_times(cell):
    moments = times(cells(cell, None), "Europe/Berlin")
    assert moments[0].isoformat() == "2025-01-26T14:30:00+01:00"
    assert moments[1] is pd.NaT


def test_one_column_may_mix_spellings_and_zones():
    column = cells("2025-07-01T10:00Z", "2025-07-01 10:00", date(2025, 7, 1), "NA", "1 July 2025 9:00")
    assert times(column, "Europe/Berlin").dt.hour.fillna(-1).tolist() == [12, 10, 0, -1, 9]


def test_one_date_settles_the_order_for_all():
    assert times(cells("01/02/2025", "13/02/2025"), "UTC").dt.month.tolist() == [2, 2]
    assert times(cells("01/02/2025", "01/13/2025"), "UTC").dt.month.tolist() == [1, 1]


def test_clock_changes_lose_no_rows():
    assert times(cells("2025-10-26 02:30", "2025-03-30 02:30"), "Europe/Berlin").dt.hour.tolist() == [2, 3]


def test_no_times_at_all():
    assert times(cells(None, ""), "UTC").isna().all()


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (cells("01/01/2025", "01/02/2025"), "row 2: '01/02/2025' could be day/month or month/day"),
        (cells("13/02/2025", "02/13/2025"), "'02/13/2025' cannot be read with the day first"),
        (cells("Mon 01/02/2025"), "01/02/2025"),
        *[(cells("2025-01-26", text), f"row 2: '{text}' is not a date") for text in ("soon", "now", "14:30")],
        *[(cells(text), "not a date") for text in ("2025", "May 2025", "2025-02-30", "2025-13-01", 45683)],
        (cells("2025-01-26 14:30 CST"), "zone"),
    ],
)
def test_what_is_not_a_time_is_named(column, message):
    with pytest.raises(InputError, match=message):
        times(column, "UTC")


def test_unknown_zone():
    with pytest.raises(InputError, match="'Berlin' is not a time zone"):
        times(cells("2025-01-26"), "Berlin")
