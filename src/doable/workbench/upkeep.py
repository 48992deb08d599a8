"""The commands that keep fits current."""

from doable.workbench.bench import Bench


class Upkeep(Bench):
    pass
