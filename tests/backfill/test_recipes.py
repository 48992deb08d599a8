import json
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doable import Workbench
from doable.backfill.contract import Settings
from doable.backfill.domains.tasks import derive
from doable.backfill.exports import Export
from doable.backfill.readers import vtodo
from doable.backfill.recipes import built_in, reader_from
from doable.backfill.tasks.record import Task
from doable.errors import InputError

RECIPE = """
skip:
  - {field: Customer, is: test, reason: test call}
event:
  domain: sales
  action: {value: call}
  time: Called
  context:
    customer: Customer
    discount: {from: Discount, as: number}
  post_state:
    won: {from: Stage, cases: {yes: [Won, Paid], no: Lost}, as: truth}
  at_export: [discount]
"""
CALLS = """Called,Customer,Discount,Stage
2024-03-04 09:00,Ada,1.5,Won
2024-03-13 09:00,Bo,,lost
2024-03-14 09:00,Cy,2,
"""


@pytest.fixture
def load(tmp_path):
    bench = Workbench(tmp_path / "workspace")
    bench.init()

    def run(text, recipe=RECIPE, name="calls.csv", **options):
        if isinstance(recipe, str):
            (tmp_path / "recipe.yaml").write_text(recipe, "utf-8")
            recipe = tmp_path / "recipe.yaml"
        (tmp_path / name).write_text(text, "utf-8")
        result = bench.backfill(tmp_path / name, recipe=recipe, timezone="Europe/Berlin", **options)
        return result, bench.workspace.log.events("sales")

    return run


def test_records_become_events(load):
    _, events = load(CALLS)
    assert events[0].time == datetime(2024, 3, 4, 8, tzinfo=UTC)
    assert [event.context.get("discount") for event in events] == [1.5, None, 2]
    assert [event.post_state for event in events] == [{"won": True}, {"won": False}, {}]
    assert events[2].pending
    assert events[0].backfilled and events[0].at_export == ("discount",)


def test_a_later_export_resolves_without_doubling(load):
    load(CALLS)
    result, events = load(CALLS.replace("Cy,2,", "Cy,3,Paid"))
    assert (result.added, result.updated, result.unchanged) == (0, 1, 2)
    assert events[2].post_state == {"won": True}


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\n" + CALLS.replace(",", ";").replace("1.5", "1,5"),
        "Calls in March\n\n" + CALLS.replace(",", "\t").replace("Called", " called "),
        CALLS.replace("2024-03-04", "4/3/24").replace("2024-03-13", "13/3/24"),
        CALLS.replace("2024-03-04 09:00", "3/4/2024 9:00 AM").replace("2024-03-13", "3/13/2024"),
    ],
)
def test_however_the_table_was_saved(load, text):
    load(CALLS)
    assert load(text)[0].unchanged == 3


def test_an_ambiguous_date_is_asked(load):
    text = CALLS.replace("2024-03-04", "02/03/2024")
    with pytest.raises(InputError, match="--date-order"):
        load(text)
    assert load(text, date_order="month-first")[1][0].time.month == 2


def test_bad_records_are_counted_and_the_rest_load(load):
    bad = [
        "2024-13-45,Di,1,Won",
        "2024-03-05,Di,1x,Won",
        "2024-03-05,Di,1,Wno",
        ",Di,1,Won",
        "2024-03-05,test,,",
    ]
    result, events = load(CALLS + "\n".join(bad))
    assert len(events) == 3
    assert result.skipped == dict.fromkeys(
        ["unreadable Called", "unreadable Discount", "unreadable Stage", "no time", "test call"], 1
    )


def test_early_outcomes_inside_the_window_are_pending(load):
    _, events = load(CALLS, RECIPE + "  window_days: 7\n")
    assert [event.pending for event in events] == [False, True, True]


def test_nested_json(load):
    recipe = """
records: data.calls
event:
  {domain: sales, id: n, action: kind, time: at, context: {city: to.city, tags: {from: tags.name, as: count}}}
"""
    call = {"n": 1, "kind": "call", "at": 1709542800, "to": {"city": "Ulm"}, "tags": [{"name": "a"}, {}]}
    result, (event,) = load(json.dumps({"data": {"calls": [call, 5]}}), recipe, "calls.json")
    assert (event.id, event.time.hour, event.context) == ("1", 9, {"city": "Ulm", "tags": 1})
    assert result.skipped == {"not a JSON object": 1}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("time: Called", "time: Caled", "Did you mean 'Called'"),
        ("time: Called", "time: Customer", "No record.*unreadable Customer"),
        ("context:", "contxt:", "Did you mean 'context'"),
        ("[discount]", "[discont]", "Did you mean 'discount'"),
        ("skip:", "version: 2\nskip:", "Upgrade"),
        ("{value: call}", "{value: call, from: Stage}", "either"),
    ],
)
def test_faults_in_a_recipe_are_named(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(CALLS, RECIPE.replace(old, new))


def test_a_misspelt_field_is_named(load):
    result, _ = load(CALLS, RECIPE.replace("from: Discount", "from: Discont"))
    assert any("Did you mean 'Discount'" in warning for warning in result.warnings)


def test_a_misspelt_recipe_is_named():
    with pytest.raises(InputError, match="Did you mean 'jira'"):
        reader_from("jora")


def test_a_function_can_be_the_recipe(load):
    def call(record):
        if record["Customer"] == "Cy":
            return None
        context = {"discount": float(record["Discount"])}
        return {"domain": "sales", "action": "call", "time": record["Called"], "context": context}

    result, (event,) = load(CALLS, call)
    assert event.backfilled and event.time == datetime(2024, 3, 4, 8, tzinfo=UTC)
    assert result.skipped == {"left out by the recipe": 1, "ValueError in the recipe": 1}
    assert load(CALLS, call)[0].unchanged == 1
    with pytest.raises(InputError, match="KeyError"):
        load(CALLS, lambda record: record["nothing"])


def tasks_or_error(reader, text):
    data = text.encode(errors="replace")
    given = Settings(("ada",), "Europe/Berlin", None, timedelta(7), [])
    export = Export("export", len(data), lambda: BytesIO(data), {})
    reader.recognises(export)
    with suppress(InputError):
        tasks = [record for record in reader.read(export, given) if isinstance(record, Task)]
        for event in derive(lambda: iter(tasks), given).events:
            event.model_dump_json()


TIMES = ["2024-03-04T09:00Z", "0001-01-01T00:00Z", "9999-12-31 23:59", "1/2/3", "31/12/99", "1 Mar 99999"]
CELLS = st.sampled_from([*TIMES, "\ud800", "1e999", "OPEN", '"']) | st.text(max_size=6)
JSON = st.recursive(
    CELLS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["date", "timezone"]), inner),
    max_leaves=3,
)
KEYS = st.sampled_from(
    ["id", "added_at", "completed_at", "due", "priority", "labels", "content", "project_id"]
)
fuzz = settings(max_examples=20, derandomize=True, deadline=None)


@fuzz
@given(st.lists(st.dictionaries(KEYS, JSON), max_size=3))
def test_any_json_gives_tasks_or_an_error(changes):
    task = {"id": "a", "added_at": TIMES[0]}
    records = [task | {"id": "b", "completed_at": "2024-06-01"}, task, *(task | each for each in changes)]
    tasks_or_error(built_in()["todoist"], json.dumps(records))


@fuzz
@given(st.lists(st.lists(CELLS, min_size=3, max_size=5), max_size=4))
def test_any_csv_gives_tasks_or_an_error(rows):
    tasks_or_error(
        built_in()["jira"], "\n".join(["Issue key,Summary,Created,Resolved", *map(",".join, rows)])
    )


@settings(fuzz, max_examples=100)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["DUE", "DTSTART", "DTSTAMP", "DURATION", "PRIORITY", "CATEGORIES", "SUMMARY"]),
            st.sampled_from(["20240101", "00010101T000000", "P999999D", "P1D", "1"]) | st.text(max_size=5),
        )
    )
)
def test_any_todo_gives_tasks_or_an_error(lines):
    done = "BEGIN:VTODO\nUID:1\nCREATED:20230101T100000Z\nCOMPLETED:20240601T100000Z\nEND:VTODO"
    head = ["BEGIN:VCALENDAR", done, "BEGIN:VTODO", "UID:2", "CREATED:20230101T100000Z"]
    tasks_or_error(vtodo, "\n".join([*head, *map(":".join, lines), "END:VTODO"]))
