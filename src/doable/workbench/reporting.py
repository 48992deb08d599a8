"""The commands that write pages."""

from doable.workbench.bench import Bench


class Reporting(Bench):
    pass
