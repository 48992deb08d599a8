import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from doable import Workbench
from doable.backfill.contract import NoOutcomes, Settings
from doable.backfill.domains.tasks import derive
from doable.backfill.tasks.record import Task, Tracker
from doable.errors import InputError

START = datetime(2024, 3, 4, 9, tzinfo=UTC)


@pytest.fixture
def load(tmp_path):
    """Backfills these files, and gives the result with the log's events in order of time."""
    bench = Workbench(tmp_path / "workspace")
    bench.init()

    def run(files, **options):
        for name, content in files.items():
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content), "utf-8"
            )
        result = bench.backfill([tmp_path / name for name in files], **{"timezone": "UTC"} | options)
        return result, bench.workspace.log.events("tasks")

    return run


def day(number):
    return START + timedelta(days=number)


def iso(number):
    return None if number is None else day(number).isoformat()


def warrior(entry, status="pending", end=None, **rest):
    stamps = {"entry": entry, "end": end, "due": rest.pop("due", None)}
    times = {key: f"{day(number):%Y%m%dT%H%M%SZ}" for key, number in stamps.items() if number is not None}
    return {"id": 0, "uuid": f"u{entry}", "description": "Secret plan", "status": status, **times, **rest}


def issue(number, closed=None, reason="", author="ada", **rest):
    return {
        "number": number,
        "title": "Crash",
        "state": "CLOSED" if closed else "OPEN",
        "stateReason": reason,
        "author": {"login": author},
        "createdAt": iso(number),
        "closedAt": iso(closed),
    } | rest


def todoist(added, completed=None, **rest):
    times = {"added_at": iso(added), "completed_at": iso(completed)}
    return {"id": str(added), "content": "Call", "project_id": "p", "added_by_uid": "7", **times, **rest}


def outcomes(events):
    return [event.outcome for event in events]


def test_only_completions_complete_and_the_rest_is_censored_at_the_export(load):
    result, events = load(
        {
            "tasks.json": [
                warrior(0, "completed", 2, priority="H", due=1, project="book", tags=["a", "b"]),
                warrior(1, "deleted", 3, due=5),
                warrior(2, due=200),
                warrior(3, "completed", 50),
                warrior(4, "recurring"),
                warrior(5, "completed", 5),
                warrior(6) | {"entry": "20241399T000000Z"},
                warrior(99, "completed", 100),
            ]
        }
    )
    assert outcomes(events) == ["completed", "dropped", "open", "completed_late", "pending"]
    assert [event.post_state for event in events] == [
        {"completed": True, "completion_time": 2, "unfinished": 0, "deferred": True},
        {"completed": False, "completion_time": 99, "unfinished": 1, "deferred": False},
        {"completed": False, "completion_time": 98, "unfinished": 1},
        {"completed": False, "completion_time": 47, "unfinished": 0},
        {},
    ]
    assert result.skipped == {"template": 1, "closed as soon as added": 1, "unreadable entry": 1}
    first = events[0]
    assert (first.context["priority_level"], first.context["label_count"]) == ("high", 2)
    assert {"priority_level", "due_date_proximity", "label_count"} <= set(first.at_export)
    assert "deferred" in first.stand_ins
    assert "Secret" not in first.model_dump_json()


def test_a_later_export_resolves_and_an_earlier_one_undoes_nothing(load):
    early = {"early.json": [warrior(0, due=5), warrior(1, "completed", 2), warrior(40)]}
    late = {
        "late.json": [warrior(0, "completed", 80), warrior(1, "completed", 2), warrior(40, "completed", 41)]
    }
    assert outcomes(load(early)[1]) == ["open", "completed", "pending"]
    assert outcomes(load(late)[1]) == ["completed_late", "completed", "completed"]
    result, events = load(early)
    assert (result.added, result.updated) == (0, 0)
    assert events[0].post_state["deferred"] is True


def test_a_due_day_ends_at_local_midnight(load):
    tasks = [warrior(0, "completed", 1) | {"due": "20240304T230000Z"}, warrior(50)]
    _, events = load({"tasks.json": tasks}, timezone="Europe/Berlin")
    assert events[0].post_state["deferred"] is False


@pytest.mark.parametrize(
    ("name", "content", "remedy"),
    [
        ("open.json", [warrior(0), warrior(90)], "only open tasks.*export > tasks.json"),
        ("done.json", [warrior(0, "completed", 90)], "only closed tasks"),
        ("default.json", [issue(number) for number in range(30)], "--state all --limit"),
        ("few.json", [{"number": 1, "title": "", "createdAt": iso(0)}], "lacks 'closedAt'.*gh issue list"),
        ("page.json", {"results": [todoist(0)], "next_cursor": None}, "by_completion_date"),
        ("Inbox.csv", "TYPE,CONTENT,DESCRIPTION,PRIORITY,INDENT\ntask,Call,,1,1\n", "Todoist CSV"),
    ],
)
def test_exports_without_outcomes_are_explained(load, name, content, remedy):
    with pytest.raises(InputError, match=remedy):
        load({name: content})


def test_github_knows_its_viewer_and_why_an_issue_closed(load):
    comments = [{"author": {"login": "bo"}}, {"author": {"login": "Ada"}, "viewerDidAuthor": True}]
    issues = [
        issue(0, 1, "COMPLETED", comments=comments, labels=[{"name": "bug"}, {"name": "P1"}]),
        issue(1, 2, "NOT_PLANNED"),
        issue(2, 3, "DUPLICATE"),
        issue(3, None, "REOPENED", "bo", assignees=[{"login": "ada"}]),
        *(issue(number, author="bo") for number in range(40, 66)),
    ]
    result, events = load({"issues.json": issues})
    assert outcomes(events) == ["completed", "dropped", "duplicate", "open"]
    assert (events[0].context["priority_level"], events[3].context["own_idea"]) == ("high", False)
    assert result.me == ("ada",)
    assert any("exactly 30" in warning for warning in result.warnings)


JIRA = """\ufeff\
Summary,Issue key,Status,Priority,Resolution,Assignee,Reporter,Created,Resolved,Due Date,Labels,Labels
"Two
lines",A-1,Done,Highest,Done,Ada Quill,Bo,04/Mar/24 9:15 AM,05/Mar/24 9:15 PM,05/Mar/24 12:00 AM,x,y
No,A-2,Done,Low,Won’t Do,Ada Quill,Bo,05/Mar/24 9:15 AM,06/Mar/24 9:15 AM,,x,
Odd,A-3,Closed,Low,Moved,Ada Quill,Bo,06/Mar/24 9:15 AM,07/Mar/24 9:15 AM,,,
Cut,A-4,Done
New,A-5,In Progress,Low,,,Ada Quill,04/Jun/24 9:15 AM,,,,
"""


def test_jira(load):
    with pytest.raises(InputError, match=r"--me.*'ada quill' \(4 tasks\)"):
        load({"jira.csv": JIRA})
    result, events = load({"jira.csv": JIRA}, me="Ada Quill", timezone="Europe/Berlin")
    assert outcomes(events) == ["completed", "dropped", "unknown", "pending"]
    assert events[0].time == datetime(2024, 3, 4, 8, 15, tzinfo=UTC)
    assert events[0].post_state == {
        "completed": True,
        "completion_time": 1.5,
        "unfinished": 0,
        "deferred": False,
    }
    assert [event.context["label_count"] for event in events] == [2, 1, 0, 0]
    assert sum(result.skipped.values()) == 1


def test_todoist_tasks_from_before_the_completed_period_are_unknown(load):
    due = {"date": "2024-08-01", "is_recurring": False, "timezone": "Asia/Tokyo"}
    still_open = [todoist(0), todoist(103, due=due, priority=4), todoist(104, due={"is_recurring": True})]
    result, events = load(
        {
            "open.json": {"results": [*still_open, todoist(150)], "next_cursor": "more"},
            "done.json": {"items": [todoist(1, 100), todoist(101, 102)], "next_cursor": None},
        },
        timezone=None,
    )
    assert outcomes(events) == ["unknown", "unknown", "completed", "open", "pending"]
    assert (result.timezone, result.me, result.skipped) == ("Asia/Tokyo", ("7",), {"template": 1})
    assert events[3].context["priority_level"] == "high"
    assert any("another page" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("status", "resolution", "outcome"),
    [("Done", "Moved", "unknown"), ("Done", "", "completed"), ("Cancelled", "Done", "dropped")],
)
def test_a_jira_status_of_done_does_not_outweigh_the_resolution(load, status, resolution, outcome):
    text = JIRA.replace("Closed,Low,Moved", f"{status},Low,{resolution}")
    assert load({"jira.csv": text}, me="Ada Quill")[1][2].outcome == outcome


def test_a_very_long_cell_is_read(load):
    _, events = load({"jira.csv": JIRA.replace("lines", "lines\n" * 30_000)}, me="Ada Quill")
    assert (len(events), events[0].context["task_size"]) == (4, "large")


def test_todoist_may_check_a_task_at_no_time_and_send_an_empty_page(load):
    tasks = [todoist(0, 1, checked=True), todoist(2, checked=True), todoist(3, checked=False), todoist(90)]
    result, events = load({"a.json": {"results": tasks}, "b.json": {"items": [], "next_cursor": None}})
    assert outcomes(events) == ["completed", "unknown", "open", "pending"]
    assert result.domains[0].formats == {"todoist": 2}


def test_a_due_date_that_was_removed_is_not_kept(load):
    load({"a.json": [warrior(0, due=200), warrior(1, "completed", 50)]})
    _, events = load({"a.json": [warrior(0), warrior(1, "completed", 50)]})
    assert "due_date_proximity" not in events[0].context


def calendar(*todos):
    blocks = (f"BEGIN:VTODO\nUID:{uid}\n{todo}\nEND:VTODO\n" for uid, todo in enumerate(todos))
    return f"BEGIN:VCALENDAR\nX-WR-TIMEZONE:Europe/Berlin\n{''.join(blocks)}END:VCALENDAR\n"


def test_vtodo(load):
    text = calendar(
        "CREATED:20240101T100000Z\nCOMPLETED:20240102T100000Z\nPRIORITY:5\nCATEGORIES:a,b",
        "CREATED:20240102T100000Z\nSTATUS:CANCELLED\nDTSTAMP:20240601T100000Z",
        "CREATED:20240103T100000Z\nSTATUS:COMPLETED",
        "CREATED:20240104T230000Z\nDUE;VALUE=DATE:20240106",
        "CREATED:20240105T100000Z\nRRULE:FREQ=DAILY",
        "CREATED:soon",
    )
    result, events = load({"todo.ics": text}, timezone=None)
    assert outcomes(events) == ["completed", "dropped", "unknown", "open"]
    assert (events[0].context["priority_level"], events[0].context["label_count"]) == ("medium", 2)
    assert events[3].context["due_date_proximity"] == 2
    assert (result.timezone, sum(result.skipped.values())) == ("Europe/Berlin", 2)


def test_the_sample_whose_status_and_completion_disagree(load, shared):
    result, events = load({"todo.ics": (shared / "samples/ics/todo.ics").read_text("utf-8")})
    assert outcomes(events) == ["open", "completed_late"]
    assert events[1].context["priority_level"] == "high"
    assert any("CREATED" in warning for warning in result.warnings)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 60),
            st.integers(0, 40),
            st.sampled_from(["open", "completed", "dropped", "duplicate"]),
            st.sampled_from(["a", "b", None]),
        )
    ),
    st.integers(0, 100),
)
def test_cutting_an_export_leaves_earlier_contexts_alone(rows, cut):
    def before(until):
        tasks = [
            Task(Tracker("t", ""), str(id), day(added / 8), project=project, **ending)
            for id, (added, takes, status, project) in enumerate(
                [(-9, 0, "open", "a"), (-9, 1, "completed", "a"), *rows]
            )
            if added <= until
            for closed in [status != "open" and added + takes <= until]
            for ending in [{"status": status, "closed": day((added + takes) / 8)} if closed else {}]
        ]
        events = derive(lambda: iter(tasks), Settings((), "UTC", None, timedelta(7), [])).events
        return {event.id: (event.context, event.pre_state) for event in events if event.time <= day(cut / 8)}

    assert before(cut) == before(1000)


def test_no_tasks_at_all():
    with pytest.raises(NoOutcomes):
        derive(lambda: iter(()), Settings((), "UTC", None, timedelta(7), []))


def test_a_calendar_loads_although_its_todos_are_all_open(load):
    meeting = "BEGIN:VEVENT\nUID:m\nDTSTART:20240102T100000Z\nDTEND:20240102T110000Z\nEND:VEVENT\n"
    text = calendar("CREATED:20240101T100000Z").replace("BEGIN:VTODO", meeting + "BEGIN:VTODO")
    result, events = load({"mixed.ics": text}, me="ada@example.org", until="2024-06-01")
    assert (result.added, events) == (1, [])
    assert any("only open tasks" in warning for warning in result.warnings)


def test_a_jira_issue_closed_without_a_resolution_is_no_failure(load):
    rows = [f"x,P-{n},{status},,0{n}/Mar/24 9:15 AM,\n" for n, status in enumerate(("Closed", "To Do"), 1)]
    header = "Summary,Issue key,Status,Resolution,Created,Resolved\n"
    recipe = Path(__file__).parents[2] / "backfill/jira.yaml"
    _, events = load({"jira.csv": header + "".join(rows)}, recipe=recipe, until="2024-06-01")
    assert outcomes(events) == ["unknown", "open"]


def test_an_older_export_in_the_same_run_ends_at_its_own_time(load):
    older = [warrior(1, "completed", end=2), warrior(3), warrior(10)]
    newer = [warrior(100, "completed", end=101), warrior(102), warrior(200)]
    _, events = load({"older.json": older, "newer.json": newer})
    assert [event.outcome for event in events] == ["pending"] * 3 + ["completed", "open", "pending"]


def test_an_export_that_taskwarrior_itself_wrote(load):
    text = Path(__file__).with_name("taskwarrior-2.6.2.json").read_text("utf-8")
    result, events = load({"tasks.json": text}, timezone="Europe/Berlin", until="2027-01-03")
    # The open ones have a field of the user's own, are waiting, are started, and were reopened.
    assert outcomes(events) == ["completed", "open", "open", "dropped", "open", "open", *["pending"] * 4]
    assert result.skipped == {"template": 1, "closed as soon as added": 1}
    assert [event.context["recurring"] for event in events] == [False] * 6 + [True] * 4
    done = events[0]
    assert (done.context["priority_level"], done.context["label_count"]) == ("high", 2)
    assert (done.post_state["completion_time"], done.post_state["deferred"]) == (pytest.approx(55 / 24), True)
