"""The spec: everything that a study's result depends on, besides its data."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import Field, model_validator

from doable.data.config import UNSET
from doable.data.versions import check_version
from doable.documents import Document
from doable.errors import InputError

SPEC_VERSION = 1
PATHS = ("data_path", "graph", "analysis_notebook")
ONE_COLUMN = ("treatment", "outcome", "placebo_outcome", "group")
COLUMNS = (
    "covariates",
    "priority_covariates",
    "spare_covariates",
    "subgroups",
    "post_treatment",
    "exclude",
    "categorical",
)
ESTIMANDS = ("ate", "att", "ato")

type Names = tuple[str, ...]
type OutcomeType = Literal["continuous", "binary", "count"]


class Spec(Document):
    version: int = SPEC_VERSION
    question: str | None = None
    data_path: str | None = None
    treatment: str
    control: str | None = None
    outcome: str
    outcome_type: OutcomeType | None = None
    event: str | None = None
    """The level of a two-level outcome whose chance is estimated."""
    covariates: Names | None = None
    """By default every other column."""
    graph: str | None = None
    priority_covariates: Names = ()
    spare_covariates: Names = ()
    """Known to precede the treatment, so a revision may add them."""
    post_treatment: Names = ()
    exclude: Names = ()
    categorical: Names = ()
    placebo_outcome: str | None = None
    group: str | None = None
    subgroups: Names = ()
    estimate_ate: bool = True
    estimate_att: bool = True
    estimate_ato: bool = True
    ato_threshold: float = Field(default=0.1, ge=0, lt=0.5)
    population_intervals: bool = False
    seed: int = Field(default=0, ge=0)
    analysis_notebook: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _check_version_and_drop_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        check_version(data, SPEC_VERSION)
        return {key: value for key, value in data.items() if not (key in cls.model_fields and value in UNSET)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        roles = [self.treatment, self.outcome, self.placebo_outcome, self.group]
        if twice := [name for name in roles if name is not None and roles.count(name) > 1]:
            raise ValueError(
                f"{twice[0]!r} has two roles. Name a different column for each of treatment, outcome, "
                "placebo_outcome and group."
            )
        if not self.estimands:
            raise ValueError("nothing is estimated. Set estimate_ate, estimate_att or estimate_ato to true.")
        if self.graph and (self.covariates is not None or self.spare_covariates):
            raise ValueError("a graph decides the covariates. Remove either `graph` or the lists of them.")
        return self

    @property
    def estimands(self) -> Names:
        return tuple(kind for kind in ESTIMANDS if getattr(self, f"estimate_{kind}"))

    @classmethod
    def load(cls, path: Path) -> Self:
        """With its paths made absolute, so that the spec means the same wherever it is copied."""
        return super().load(path).anchored(path.parent)

    def anchored(self, folder: Path) -> Self:
        return self.changed({key: locate(name, folder) for key in PATHS if (name := getattr(self, key))})

    def changed(self, changes: dict[str, Any]) -> Self:
        return self.parse(self.to_dict() | changes, "The revised spec")

    def to_dict(self) -> dict[str, Any]:
        """Without the keys that are not set. An empty list of covariates is set: it means none."""
        values = self.model_dump(mode="json", exclude_none=True)
        return {key: value for key, value in values.items() if value != [] or key == "covariates"}

    def to_yaml(self) -> str:
        return yaml.safe_dump(self.to_dict(), sort_keys=False, allow_unicode=True)


def locate(name: str, folder: Path) -> str:
    """A path that a file in this folder names: from there, or from the current directory."""
    path = Path(name).expanduser()
    if "\0" in name:
        raise InputError(f"{name[:80]!r} is not a path. Correct it.")
    # A link keeps its own name, whose ending tells the format.
    beside, here = (each.parent.resolve() / each.name for each in (folder / path, path))
    if os.path.exists(beside) and os.path.exists(here) and not beside.samefile(here):  # noqa: PTH110
        raise InputError(f"{name!r} could be {beside} or {here}. Write the whole path.")
    return str(here if os.path.exists(here) else beside)  # noqa: PTH110 (Path.exists raises on a long name)
