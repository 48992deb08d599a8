"""The commands around one action, from its decision to its outcome."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from doable.decisions.decide import decide
from doable.decisions.policy import Decision
from doable.queries.statements import Settings
from doable.results import LEVEL
from doable.workbench import arguments
from doable.workbench.bench import Bench

if TYPE_CHECKING:
    pass


class Acting(Bench):
    def decide(
        self,
        domain: str,
        action: str,
        *,
        given: Settings = None,
        options: Sequence[Settings] = (),
        level: float = LEVEL,
        seed: int = 0,
    ) -> Decision:
        """Rank the options by expected utility, say act, escalate or refuse, and put that on the audit
        trail."""
        asked = [
            arguments.option(option)
            for option in ([options] if isinstance(options, str | Mapping) else options)
        ]
        return decide(
            self.workspace,
            domain,
            self._graph(domain),
            self._version(domain),
            action,
            given,
            asked,
            level=level,
            seed=seed,
        )
