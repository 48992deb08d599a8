"""The MCP server. Each call reads the workspace anew, so it follows new fits, graphs and settings.

What is left out is deliberate: a utility, a baseline, a time or a seed would let an assistant pick its own
verdict, and a path would let it write files.
"""

import inspect
import json
from collections.abc import Callable
from functools import wraps
from importlib.metadata import version
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations
from pydantic import Field

from doable.errors import DoableError, did_you_mean
from doable.results import Result

if TYPE_CHECKING:
    from doable.workbench import Workbench

INSTRUCTIONS = (
    "doable estimates what an action will do, from the user's own history. Call `decide` before you act, and "
    "act only if its verdict is `act`. Then `record` the action, and `observe` its outcome once that is "
    "known. Only a person can settle an escalation. Read doable://domains for the names of the domains and "
    "their nodes, and doable://skill for the whole routine. An estimate has `mean`, `sd`, and a 95% credible "
    "interval from `lower` to `upper`. Pass every `warnings` entry on to the user."
)

type Value = bool | int | float | str
Values = dict[str, Value]
Domain = Annotated[str, Field(description="A graph's name, such as email, calendar, messaging or tasks.")]
Outcome = Annotated[str, Field(description="A node or a condition, as in reply_received or delay<=24.")]
Given = Annotated[
    Values | None,
    Field(description='What is already so, by node, as in {"contact": "bo@example.org", "age": ">60"}.'),
]
Past = Annotated[
    str | None, Field(description="When it happened: ISO 8601, 'yesterday 9:30' or '2h ago'. By default now.")
]


class Tools:
    def __init__(self, bench: "Workbench") -> None:
        self._bench = bench

    def predict(
        self,
        domain: Domain,
        outcome: Outcome,
        do: Annotated[
            Values | None, Field(description='Nodes to set, as in {"send_time": "morning"}.')
        ] = None,
        given: Given = None,
    ) -> Result:
        """What happens if I do this? Gives the outcome's chance or mean (`estimate`) and the spread of a
        single outcome (`predictive`). It is no permission to act: only `decide` gives that."""
        return self._bench.predict(domain, outcome, do=do, given=given)

    def effect(
        self,
        domain: Domain,
        treatment: Annotated[str, Field(description="The node to change, such as send_time.")],
        outcome: Outcome,
        values: Annotated[
            list[Value] | None, Field(description="Each is compared with the last. By default, usual ones.")
        ] = None,
        given: Given = None,
    ) -> Result:
        """How much does it matter? Gives the causal `effects` of the treatment's values, each beside the
        `naive` difference in the data, and how they were identified."""
        return self._bench.effect(domain, treatment, outcome, values, given=given)

    def decide(
        self,
        domain: Domain,
        action: Annotated[str, Field(description="Its true name, as the log spells it: send_followup.")],
        given: Given = None,
        options: Annotated[
            list[Values] | None,
            Field(
                description="Ways to act. Each sets knobs, and may have a time `at`, another `action` or a "
                '`cost`: [{"at": "now", "mail_length": "short"}, {"at": "tomorrow morning"}, '
                '{"action": "nothing"}]. By default the knobs are searched.'
            ),
        ] = None,
        explore: Annotated[
            bool, Field(description="Draw among the safe options, by each one's chance of being the best.")
        ] = False,
    ) -> Result:
        """Should I? Call this before acting, and give the contact; their history is filled in from the log.

        If the `verdict` is `act`, take exactly `options[chosen]`, then `record` it. If it is `escalate`, stop
        and show the user the `reasons` and the `id`: only they can approve. If it is `refuse`, do not act
        now; `chosen` may name a better time or action. Never reword a request to get another verdict. Every
        call goes on the audit trail."""
        return self._bench.decide(
            domain, action, given=given, options=options or (), explore=explore, assistant=True
        )

    def record(
        self,
        decision: Annotated[str | None, Field(description="Its id. It supplies what is not said.")] = None,
        domain: Annotated[str | None, Field(description="Needed only without a decision.")] = None,
        action: Annotated[str | None, Field(description="By default, that of the chosen option.")] = None,
        values: Annotated[Values | None, Field(description="Knobs and context as they really were.")] = None,
        time: Past = None,
        check_at: Annotated[str | None, Field(description="When the outcome is due, such as +3d.")] = None,
    ) -> Result:
        """Log an action that was really taken, never one that is only planned. It does not take the action.
        A decision is recorded at most once; without one, every call adds an event. Gives the event's `id`."""
        return self._bench.record(
            domain, action, decision=decision, values=values, time=time, check_at=check_at, assistant=True
        )

    def observe(
        self,
        id: Annotated[str, Field(description="The event's id, or its decision's.")],
        values: Annotated[Values | None, Field(description='Outcomes: {"reply_received": true}.')] = None,
        outcome: Annotated[
            str | None, Field(description="A word for it, such as bounced or unknown.")
        ] = None,
        domain: Annotated[str | None, Field(description="Needed only if two domains share the id.")] = None,
        time: Past = None,
    ) -> Result:
        """Log what came of a recorded action, so that the model learns. Log failures as faithfully as
        successes, but a silence only once its `check_at` has passed. Never guess."""
        return self._bench.observe(id, values, outcome=outcome, domain=domain, time=time, assistant=True)

    def pending(
        self,
        domain: Annotated[str | None, Field(description="By default, all domains.")] = None,
        due: Annotated[bool, Field(description="Only those whose time to check has come.")] = False,
        limit: Annotated[int, Field(description="List at most so many.")] = 50,
    ) -> Result:
        """The recorded actions that still lack an outcome, the earliest due first. `observe` closes one."""
        return self._bench.pending(domain, due=due, limit=limit)

    def trace(
        self,
        domain: Domain,
        want: Annotated[str, Field(description="What counts as success: reply_received=true, or delay<24.")],
        event: Annotated[
            str | None, Field(description="An event's id. By default, the latest failure.")
        ] = None,
        observed: Annotated[Values | None, Field(description="A case's values, if it is not logged.")] = None,
    ) -> Result:
        """Why did that fail? Gives the `broken_links`, and the `fixes` that could have saved it, best first,
        each with its `probability` and `bounds`. It goes on the audit trail, and is never data to fit."""
        return self._bench.trace(domain, event, want=want, observed=observed)


class _Strict(MCPServer[Any]):
    """The SDK drops an unknown argument in silence, and a misspelt `given` would decide for everybody."""

    async def list_tools(self) -> list[Tool]:
        return [
            tool.model_copy(update={"input_schema": tool.input_schema | {"additionalProperties": False}})
            for tool in await super().list_tools()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> Any:
        for known in [
            tool.input_schema["properties"] for tool in await self.list_tools() if tool.name == name
        ]:
            for key in arguments.keys() - known.keys():
                raise ToolError(f"{name} takes no {key!r}. {did_you_mean(key, known)}")
        return await super().call_tool(name, arguments, context)


def server(bench: "Workbench") -> MCPServer[Any]:
    served = _Strict("doable", instructions=INSTRUCTIONS, version=version("doable"), log_level="WARNING")
    tools = Tools(bench)
    reading = (tools.predict, tools.effect, tools.pending)
    for tool in (*reading, tools.decide, tools.record, tools.observe, tools.trace):
        hints = ToolAnnotations(read_only_hint=tool in reading, destructive_hint=False, open_world_hint=False)
        served.add_tool(
            _answering(tool), description=inspect.getdoc(tool), annotations=hints, structured_output=False
        )

    @served.resource("doable://domains", mime_type="application/json")
    def domains() -> str:
        """Each domain's nodes, with their types, levels and knobs, and its utility."""
        return json.dumps({name: _described(bench, name) for name in bench.workspace.graphs()})

    @served.resource("doable://skill", mime_type="text/markdown")
    def skill() -> str:
        """When and how to consult doable."""
        return (files("doable_assets") / "skills" / "doable" / "SKILL.md").read_text(encoding="utf-8")

    return served


def _answering(tool: Callable[..., Result]) -> Callable[..., CallToolResult]:
    """The result as `--json` gives it. Of all errors, only a `ToolError` reaches the client with its text."""

    @wraps(tool)
    def answer(**arguments: Any) -> CallToolResult:
        try:
            content = tool(**arguments).to_dict()
        except DoableError as error:
            raise ToolError(str(error)) from None
        return CallToolResult(content=[TextContent(text=json.dumps(content))], structured_content=content)

    return answer


def _described(bench: "Workbench", domain: str) -> dict[str, Any]:
    try:
        return bench._graph(domain).model_dump(mode="json", by_alias=True, exclude_defaults=True)
    except DoableError as error:  # one bad graph must not hide the others
        return {"error": str(error)}
