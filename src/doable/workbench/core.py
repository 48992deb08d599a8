"""`Workbench`: one method for each command.

The methods import what they need themselves, so `record` never waits for NumPy, nor `predict` for pandas.
"""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from doable.errors import InputError
from doable.workbench.acting import Acting
from doable.workbench.asking import Asking
from doable.workbench.auditing import Auditing
from doable.workbench.preparing import Preparing
from doable.workbench.reporting import Reporting
from doable.workbench.studying import Studying
from doable.workbench.upkeep import Upkeep

if TYPE_CHECKING:
    from doable.workbench.demo import Demo


class Workbench(Preparing, Asking, Acting, Auditing, Upkeep, Studying, Reporting):
    """A workspace's log, graphs and fits. Every answer is a frozen result that prints well.

    `do`, `given` and `observed` take `{"name": value}` or `["name=value"]`. An outcome is a node, or a
    condition on one such as `"grade=A"` or `"delay<=24"`. The only fitted domain need not be named, and
    nor need the only outcome.
    """

    @staticmethod
    def demo(*, mails: int = 2000, seed: int = 0) -> "Demo":
        """The whole path on a simulated mailbox, in a scratch workspace."""
        from doable.workbench.demo import demo

        return demo(mails, seed)

    def mcp(self) -> None:
        """Serve assistants over the Model Context Protocol on stdin and stdout, until the client leaves."""
        if find_spec("mcp") is None:
            raise InputError('The MCP server needs an extra. Install it with `pip install ".[mcp]"`.')
        from doable.workbench.server import server

        self.workspace.require()
        server(self).run()
