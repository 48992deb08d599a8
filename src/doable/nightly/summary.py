"""What a refit and a rollback report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from doable.nightly.history import KnobEffect, Moved
from doable.nightly.sources import SourceRead
from doable.results import Result, Table, shown


@dataclass(frozen=True)
class DomainRefit:
    domain: str
    state: Literal["refitted", "updated", "unchanged", "held", "no data", "failed"]
    """`updated` is a new fit with the latest rows, in which every node was kept."""
    detail: str = ""
    posterior: Path | None = None
    sampled: dict[str, str] = field(default_factory=dict)
    """Why each of these nodes was sampled."""
    kept: dict[str, int] = field(default_factory=dict)
    """How many changed rows each of the others has not seen."""
    moved: tuple[Moved, ...] = ()
    pruned: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    exit_code: int = 0

    def blocks(self) -> Iterator[str | Table]:
        yield f"{self.domain}: {self.state}. {self.detail}".strip()
        for why in dict.fromkeys(self.sampled.values()):
            yield f"  Sampled {shown([name for name in self.sampled if self.sampled[name] == why])}: {why}."
        if self.kept:
            yield f"  Kept {shown(list(self.kept))}: at most {max(self.kept.values()):,} rows changed."
        yield from _moves(self.moved)
        yield from (f"Warning: {text}" for text in self.warnings)


@dataclass(frozen=True)
class WorkspaceRefit:
    workspace: Path
    sources: tuple[SourceRead, ...] = ()
    domains: tuple[DomainRefit, ...] = ()
    error: str | None = None
    """Why the workspace as a whole failed."""
    exit_code: int = 0

    def blocks(self) -> Iterator[str | Table]:
        yield f"Workspace {self.workspace}" + (f": failed. {self.error}" if self.error else "")
        for source in self.sources:
            line = f"{shown(source.paths)}: {source.state}. {source.detail}".strip()
            yield f"Warning: {line}" if source.state == "vanished" else line
            yield from (f"Warning: {text}" for text in source.warnings)
        for domain in self.domains:
            yield from domain.blocks()


@dataclass(frozen=True, repr=False)
class Refit(Result):
    workspaces: tuple[WorkspaceRefit, ...]
    exit_code: int
    """The highest of any source, domain or workspace."""

    def blocks(self) -> Iterator[str | Table]:
        for workspace in self.workspaces:
            yield from workspace.blocks()
            yield ""
        failed = [str(each.workspace) for each in self.workspaces if each.exit_code]
        yield f"Something failed in {shown(failed)}. Its last good fits stay in use." if failed else "Done."


@dataclass(frozen=True, repr=False)
class Rollback(Result):
    domain: str
    posterior: Path
    withdrawn: Path
    moved: tuple[Moved, ...]
    warnings: tuple[str, ...]

    def blocks(self) -> Iterator[str | Table]:
        yield (
            f"{self.domain} answers from {self.posterior.name} again, not from {self.withdrawn.name}. "
            "`doable refit` leaves it so until the data or the graph changes."
        )
        yield from _moves(self.moved)


def _moves(moves: Sequence[Moved]) -> Iterator[str | Table]:
    def interval(effect: KnobEffect) -> str:
        return f"{effect.mean:+.3g} ({effect.lower:+.3g} to {effect.upper:+.3g})"

    def label(effect: KnobEffect) -> str:
        return f"{effect.knob} {shown(effect.value)} vs {shown(effect.versus)} on {effect.outcome}"

    rows = [(label(each.after), interval(each.before), interval(each.after)) for each in moves]
    if rows:
        yield Table(("effect that moved", "before", "now"), rows)
