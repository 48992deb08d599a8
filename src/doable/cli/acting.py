"""The commands around one action, from its decision to its outcome."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from doable.cli.options import Domain, Given, Level
from doable.cli.shell import command

if TYPE_CHECKING:
    from doable.results import Result
    from doable.workbench import Workbench


@command
def decide(
    bench: "Workbench",
    domain: Domain,
    action: Annotated[str, Option(help="The action's name, as the log and the protected list spell it.")],
    given: Given = None,
    option: Annotated[
        list[str] | None,
        Option(metavar="K=V[,K=V]", help="A way to act. Repeatable. By default, each level of each knob."),
    ] = None,
    level: Level = 0.95,
    seed: int = 0,
) -> "Result":
    """Should I? Exits 0 to act, 10 to escalate and 11 to refuse.

    Example: doable decide email --action send_followup --given contact=bo@example.org
    """
    return bench.decide(domain, action, given=given, options=option or (), level=level, seed=seed)
