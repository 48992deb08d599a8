"""The commands around one action, from its decision to its outcome, and those that hold it to account."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from doable.cli.options import AnyDomain, FittedDomain, Given, Level
from doable.cli.shell import command, group

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench

Entry = Annotated[str, Argument(help="The id on the audit trail, or its first six or more characters.")]
Limit = Annotated[int, Option(help="List at most so many.")]


@command
def decide(
    bench: "Workbench",
    action: Annotated[str, Option(help="The action's name, as the log and the protected list spell it.")],
    domain: FittedDomain = None,
    given: Given = None,
    option: Annotated[
        list[str] | None,
        Option(
            metavar="K=V[,K=V]",
            help="A way to act: knobs, at=WHEN, action=NAME and cost=C, or `nothing`. Repeatable. "
            "By default the knobs are searched.",
        ),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="K=V[,K=V]", help="The option to gain over. By default, doing nothing.")
    ] = None,
    utility: Annotated[
        list[str] | None,
        Option(metavar="OUTCOME=WEIGHT", help="Use these weights instead of the graph's. Repeatable."),
    ] = None,
    explore: Annotated[
        bool, Option("--explore", help="Draw among the safe options, by each one's chance of being best.")
    ] = False,
    time: Annotated[str | None, Option(help="Take this time as now when reading the log.")] = None,
    level: Level = 0.95,
    seed: int | None = None,
) -> "Result":
    """Should I? Exits 0 to act, 10 to escalate and 11 to refuse.

    Example: doable decide email --action send_followup --given contact=bo@example.org
    --option at=now --option "at=tomorrow morning" --option nothing
    """
    return bench.decide(
        domain,
        action,
        given=given,
        options=option or (),
        baseline=baseline,
        utility=utility,
        explore=explore,
        time=time,
        level=level,
        seed=seed,
    )


@command
def approve(
    bench: "Workbench",
    id: Entry,
    reject: Annotated[bool, Option("--reject", help="Say no instead.")] = False,
    by: Annotated[str | None, Option(help="Who says so. By default, your login name.")] = None,
    reason: Annotated[str, Option(help="Why, for the record.")] = "",
) -> "Result":
    """Settle an escalation, once and on the record.

    Example: doable approve 3f2a9c --reason "They asked me to write"
    """
    return bench.approve(id, reject=reject, by=by, reason=reason)


@command
def record(
    bench: "Workbench",
    domain: Annotated[str | None, Argument(help="The name of a graph. By default, the decision's.")] = None,
    decision: Annotated[str | None, Option(help="The decision's id. It supplies what is not said.")] = None,
    action: Annotated[str | None, Option(help="The action's name.")] = None,
    values: Annotated[
        list[str] | None,
        Option("--set", "--given", "--do", metavar="K=V", help="A knob or context as it was. Repeatable."),
    ] = None,
    time: Annotated[str | None, Option(help="When it was done. By default, now.")] = None,
    check_at: Annotated[
        str | None, Option(help="When the outcome is due, such as +2d. By default, after the reply window.")
    ] = None,
) -> "Result":
    """Log an action as taken.

    Example: doable record --decision 3f2a9c --check-at +3d
    """
    return bench.record(domain, action, decision=decision, values=values, time=time, check_at=check_at)


@command
def observe(
    bench: "Workbench",
    id: Annotated[str, Argument(help="The event's id or its decision's, or the first characters.")],
    values: Annotated[
        list[str] | None, Option("--set", metavar="K=V", help="An outcome. Repeatable.")
    ] = None,
    outcome: Annotated[str | None, Option(help="A word for it, such as bounced or unknown.")] = None,
    domain: Annotated[str | None, Option(help="Needed only if two domains share the id.")] = None,
    time: Annotated[str | None, Option(help="When the outcome was known. By default, now.")] = None,
) -> "Result":
    """Log what came of an action.

    Example: doable observe 3f2a9c --set reply_received=true --set reply_delay_hours=4
    """
    return bench.observe(id, values, outcome=outcome, domain=domain, time=time)


@command
def pending(
    bench: "Workbench",
    domain: AnyDomain = None,
    due: Annotated[bool, Option("--due", help="Only those whose time has come.")] = False,
    ics: Annotated[Path | None, Option(help="Write their reminders to this .ics file.")] = None,
    limit: Limit = 200,
) -> "Result":
    """List the actions that still lack an outcome, the earliest due first.

    Example: doable pending --ics reminders.ics
    """
    return bench.pending(domain, due=due, limit=limit, ics=ics)


@command
def score(
    bench: "Workbench",
    domain: AnyDomain = None,
    replay: Annotated[
        bool, Option("--replay", help="Fit on the log's past and predict its future. Needs no decisions.")
    ] = False,
    folds: Annotated[int, Option(help="How many times the replay fits.")] = 3,
    workers: Annotated[int | None, Option(min=1, help="Processes for those fits.")] = None,
    seed: int = 0,
) -> "Result":
    """Hold past predictions against their outcomes.

    Example: doable score email --replay
    """
    return bench.score(domain, replay=replay, folds=folds, seed=seed, workers=workers)


audit = partial(
    command, within=group("audit", "Check and read the audit trail. Example: doable audit verify")
)


@audit
def verify(
    bench: "Workbench",
    anchor: Annotated[str | None, Option(help="An earlier head, which the trail must still hold.")] = None,
) -> "Result":
    """Check that no entry and no posterior was changed. Exits 2 if one was.

    Example: doable audit verify
    """
    return bench.audit_verify(anchor=anchor)


@audit
def show(
    bench: "Workbench",
    id: Entry,
    replay: Annotated[
        bool, Option("--replay", help="Work the decision out anew. Exits 2 if it differs.")
    ] = False,
) -> "Result":
    """Show an entry with its inputs, and its graph, data and posterior versions.

    Example: doable audit show 3f2a9c --replay
    """
    return bench.audit_show(id, replay=replay)


def entries(
    bench: "Workbench",
    domain: AnyDomain = None,
    kind: Annotated[str | None, Option(help="Only this kind, such as decision, trace or fit.")] = None,
    waiting: Annotated[bool, Option("--waiting", help="Only escalations that nobody has settled.")] = False,
    limit: Limit = 20,
) -> "Result":
    """List the latest entries.

    Example: doable audit list --waiting
    """
    return bench.audit_list(domain, kind=kind, waiting=waiting, limit=limit)


entries.__name__ = "list"  # the command's name, which would hide the built-in here
audit(entries)
