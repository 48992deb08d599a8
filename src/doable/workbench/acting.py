"""The commands around one action, from its decision to its outcome. All but `decide` start without NumPy."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from doable.data.clock import When, moment
from doable.data.config import time_zone
from doable.decisions import outcomes, recording
from doable.decisions.approval import Approval, Decided, settle
from doable.decisions.fields import Stated, stated
from doable.errors import InputError
from doable.results import LEVEL, plain
from doable.workbench.bench import Bench, or_random

if TYPE_CHECKING:
    from doable.decisions.policy import Decision
    from doable.decisions.request import Weights
    from doable.queries.statements import Settings


class Acting(Bench):
    def decide(
        self,
        domain: str | None = None,
        action: str = "",
        *,
        given: "Settings" = None,
        options: "Sequence[Settings]" = (),
        baseline: "Settings" = None,
        utility: "Weights" = None,
        explore: bool = False,
        time: When | None = None,
        level: float = LEVEL,
        seed: int | None = None,
        assistant: bool = False,
    ) -> "Decision":
        """Rank the options by expected utility, say act, escalate or refuse, and put that on the audit
        trail. An option sets knobs, and may have an `action`, a time `at` and a `cost`, or be "nothing".
        An `assistant` is held to stricter rules."""
        from doable.decisions.decide import decide
        from doable.decisions.request import Choice, Request, weights
        from doable.queries.statements import pairs

        domain = self._domain(domain)
        graph, config = self._graph(domain), self.workspace.config()
        zone = time_zone(config.timezone or "UTC")
        now = moment("now" if time is None else time, datetime.now(UTC), zone)
        told = tuple((name, plain(value)) for name, value in pairs(given))
        for name, _ in told:
            graph.node(name)
        offered = [options] if isinstance(options, str | Mapping) else options
        request = Request(
            domain=domain,
            action=action,
            given=told,
            options=tuple(Choice.parse(option, graph, action, now, zone) for option in offered),
            baseline=None if baseline is None else Choice.parse(baseline, graph, action, now, zone),
            utility=weights(utility, graph),
            time=now,
            explore=explore,
            level=level,
            seed=or_random(plain(seed)) if explore else plain(seed) or 0,
            assistant=assistant,
        )
        return decide(self.workspace, request, graph, config, self._version(domain))

    def approve(self, id: str, *, reject: bool = False, by: str | None = None, reason: str = "") -> Approval:
        """Settle an escalation, once. This is for a person."""
        return settle(self._trail(), id, approved=not reject, by=by, reason=reason)

    def record(
        self,
        domain: str | None = None,
        action: str | None = None,
        *,
        decision: str | None = None,
        values: Stated = None,
        time: When | None = None,
        check_at: When | None = None,
        assistant: bool = False,
    ) -> recording.Recorded:
        """Log an action as taken. Its decision supplies what is not said."""
        decided = None if decision is None else Decided.find(self._trail(), decision)
        if decided:
            if domain not in (None, own := decided.entry.body["domain"]):
                raise InputError(f"Decision {decided.entry.id} is about {own}, not {domain}. Check the id.")
            domain = own
        if domain is None:
            raise InputError("Say what was done: give --decision ID, or a domain and --action NAME.")
        graph = self._graph(domain)
        if assistant:
            from doable.decisions.assistants import refuse_strangers

            values, version = stated(graph, values), self._version(domain)
            data = version.fit.data if version else None
            refuse_strangers(self.workspace, domain, graph, data, values, decided)
        return recording.record(self.workspace, domain, graph, action, decided, values, time, check_at)

    def observe(
        self,
        id: str,
        values: Stated = None,
        *,
        outcome: str | None = None,
        domain: str | None = None,
        time: When | None = None,
        assistant: bool = False,
    ) -> outcomes.Observed:
        """Log what came of an event. One that was recorded for a decision has that decision's id."""
        return outcomes.observe(self.workspace, self._graph, id, values, outcome, domain, time, assistant)

    def pending(
        self, domain: str | None = None, *, due: bool = False, limit: int = 200, ics: Path | str | None = None
    ) -> outcomes.Pending:
        """The recorded actions that still lack an outcome. `ics` names a file for their reminders."""
        if domain is not None:
            self.workspace.graph_path(domain)
        path = None if ics is None else Path(ics).expanduser()
        return outcomes.pending(self.workspace, domain, due=due, limit=limit, ics=path)
