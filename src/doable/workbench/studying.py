"""The commands of an observational study."""

from doable.workbench.bench import Bench


class Studying(Bench):
    pass
