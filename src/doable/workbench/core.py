"""`Workbench`: one method for each command. Each family of commands loads when it is first used, so
`record` never waits for NumPy, nor `predict` for the studies."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doable.workbench.acting import Acting
from doable.workbench.status import Status, status

FAMILIES = ("asking", "preparing", "auditing", "upkeep", "studying", "reporting")
"""Modules here, each with a subclass of `Bench` of its own name. Type checkers read the list below."""

if TYPE_CHECKING:
    from doable.workbench.asking import Asking
    from doable.workbench.auditing import Auditing
    from doable.workbench.demo import Demo
    from doable.workbench.preparing import Preparing
    from doable.workbench.reporting import Reporting
    from doable.workbench.studying import Studying
    from doable.workbench.upkeep import Upkeep

    class _Families(Asking, Preparing, Auditing, Upkeep, Studying, Reporting): ...

else:

    class _Loading(type):
        def __getattr__(cls, name: str) -> Any:
            for family in () if name.startswith("__") else FAMILIES:
                if name in _load(family):
                    return getattr(cls, name)
            raise AttributeError(f"{cls.__name__} has no attribute {name!r}")

        def __dir__(cls) -> list[str]:
            return sorted({*super().__dir__(), *(name for family in FAMILIES for name in _load(family))})

    class _Families(metaclass=_Loading):
        def __getattr__(self, name: str) -> Any:
            getattr(type(self), name)
            return object.__getattribute__(self, name)

        def __dir__(self) -> list[str]:
            return [*dir(type(self)), *vars(self)]

    def _load(family: str) -> list[str]:
        own = vars(getattr(import_module(f"doable.workbench.{family}"), family.title()))
        names = [name for name in own if not name.startswith("__")]
        for name in names:
            setattr(_Families, name, own[name])
        return names


class Workbench(Acting, _Families):
    """A workspace's log, graphs and fits. Every answer is a frozen result that prints well.

    `do`, `given` and `observed` take `{"name": value}` or `["name=value"]`. An outcome is a node, or a
    condition on one such as `"grade=A"` or `"delay<=24"`.
    """

    def status(self) -> Status:
        return status(self.workspace.require())

    @staticmethod
    def demo(*, mails: int = 2000, seed: int = 0) -> "Demo":
        """The whole path on a simulated mailbox, in a scratch workspace."""
        from doable.workbench.demo import demo

        return demo(Workbench, mails, seed)
