"""The commands that ask a fit a question."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from doable.cli.options import (
    Data,
    Do,
    Event,
    FittedDomain,
    Given,
    Level,
    Observed,
    Outcome,
    Quantile,
    Want,
    nodes,
)
from doable.cli.shell import command

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench


@command
def predict(
    bench: "Workbench",
    domain: FittedDomain = None,
    outcome: Outcome = None,
    do: Do = None,
    given: Given = None,
    quantile: Quantile = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """What happens if I do this?

    Example: doable predict email --outcome reply_received --do send_time=morning
    """
    return bench.predict(domain, outcome, do=do, given=given, quantile=quantile, level=level, seed=seed)


@command
def effect(
    bench: "Workbench",
    treatment: Annotated[
        list[str], Option(help="The node to set. Repeat it for a joint intervention.", autocompletion=nodes)
    ],
    domain: FittedDomain = None,
    outcome: Outcome = None,
    values: Annotated[
        str | None,
        Option(help="A,B,...: each is compared with the last. X+1,X is a shift; A1&B1,A0&B0 is joint."),
    ] = None,
    given: Given = None,
    do: Do = None,
    by: Annotated[
        str | None, Option(help="Give the effect in each level or group of this node.", autocompletion=nodes)
    ] = None,
    through: Annotated[
        list[str] | None,
        Option(help="Split off the part that runs through this mediator. Repeatable.", autocompletion=nodes),
    ] = None,
    ratio: Annotated[bool, Option("--ratio", help="Give ratios instead of differences.")] = False,
    quantile: Quantile = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """Compare interventions, beside the naive difference.

    Example: doable effect email --treatment send_time --values morning,evening
    """
    return bench.effect(
        domain,
        treatment,
        outcome,
        values,
        given=given,
        do=do,
        by=by,
        through=through or (),
        ratio=ratio,
        quantile=quantile,
        level=level,
        seed=seed,
    )


@command
def curve(
    bench: "Workbench",
    treatment: Annotated[str, Option(help="The node to set.", autocompletion=nodes)],
    domain: FittedDomain = None,
    outcome: Outcome = None,
    values: Annotated[str | None, Option(help="The doses. By default, a grid over the data.")] = None,
    given: Given = None,
    do: Do = None,
    quantile: Quantile = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """The outcome at each dose of a treatment.

    Example: doable curve email --treatment followup_count --values 0,1,2,3
    """
    return bench.curve(
        domain, treatment, outcome, values, given=given, do=do, quantile=quantile, level=level, seed=seed
    )


@command
def counterfactual(
    bench: "Workbench",
    domain: FittedDomain = None,
    outcome: Outcome = None,
    event: Event = None,
    do: Do = None,
    observed: Observed = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """What would have happened to one unit, had I done this?

    Example: doable counterfactual email 3f2a --do send_time=morning
    """
    return bench.counterfactual(
        domain, event, outcome=outcome, do=do, observed=observed, level=level, seed=seed
    )


@command
def trace(
    bench: "Workbench",
    domain: FittedDomain = None,
    want: Want = None,
    event: Event = None,
    observed: Observed = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """Why did it fail, and what could have saved it? By default, the log's latest failure.

    Example: doable trace email --want reply_received=true
    """
    return bench.trace(domain, event, want=want, observed=observed, level=level, seed=seed)


@command
def causes(
    bench: "Workbench",
    domain: FittedDomain = None,
    want: Want = None,
    period: Annotated[
        str, Option(metavar="START..END", help="Either end may be left open. The end is not included.")
    ] = "..",
    versus: Annotated[
        str | None, Option(metavar="START..END", help="Explain the change in the rate since this period.")
    ] = None,
    data: Data = None,
    time: Annotated[str, Option(help="The column that dates the rows.")] = "time",
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """Explain a period's failures, or a change between periods.

    Example: doable causes email --period 2026-07-01.. --versus ..2026-07-01
    """
    return bench.causes(
        domain, want=want, period=period, versus=versus, data=data, time=time, level=level, seed=seed
    )
