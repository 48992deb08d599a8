"""The folder that holds one person's config, log, graphs and estimates."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from itertools import filterfalse
from pathlib import Path
from typing import Any, Self

import yaml
from filelock import FileLock

from doable.data.config import Config, Source
from doable.data.files import replace_text, write_new, writing
from doable.data.journal import Journal
from doable.data.log import ActionLog
from doable.data.yaml_edit import with_key
from doable.documents import MAX_BYTES
from doable.errors import InputError, did_you_mean

DEFAULT_ROOT = "memory/causal"
GRAPH_SUFFIXES = (".yaml", ".yml")
NEW_CONFIG = """\
# The settings of this doable workspace. An unknown key is an error.
version: 1
domains: [email, calendar, messaging, tasks]

thresholds:
  max_uncertainty: 0.3        # do not act if P(outcome) is less sure than +-0.3
  min_expected_utility: 0.1   # the least expected gain over not acting
  max_expected_harm: 0.1      # the most expected loss from the utility's negative terms

# These always need a person's approval.
protected_actions: [delete_email, cancel_meeting, send_to_new_contact, financial_transaction]

# A later answer does not count as a reply, and a younger mail is pending.
reply_window_days: 7

# `doable backfill` adds `me` (your addresses and names) and `timezone` (such as Europe/Berlin) below.
# `backfill` and `fit --data` add what they read to `sources` and `tables`, for `doable refit`.
"""


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def locate(cls, path: Path | str | None = None) -> Self:
        return cls(Path(path or os.environ.get("DOABLE_WORKSPACE") or DEFAULT_ROOT).expanduser())

    def create(self) -> Self:
        """Add whatever is missing. A file that exists is the user's, and stays as it is."""
        try:
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.root.chmod(0o700)
            for folder in ("graphs", "estimates"):
                (self.root / folder).mkdir(exist_ok=True)
            present = self.graphs()
            for graph in (files("doable_assets") / "models").iterdir():
                if graph.name.endswith(".yaml") and Path(graph.name).stem not in present:
                    write_new(self.root / "graphs" / graph.name, graph.read_bytes())
            write_new(self._journal.path, b"")
            write_new(self.audit_path, b"")
            write_new(self.config_path, NEW_CONFIG.encode())
        except OSError as error:
            raise InputError(
                f"Cannot make a workspace at {self.root}: {error.strerror}. Name another with --workspace."
            ) from None
        return self

    def require(self) -> Self:
        if not self.config_path.is_file():
            raise InputError(
                f"There is no workspace at {self.root} (it has no config.yaml). "
                "Run `doable init`, or name another with --workspace."
            )
        return self

    def config(self) -> Config:
        return Config.load(self.require().config_path)

    def remember(self, *, me: Sequence[str] | None = None, timezone: str | None = None) -> None:
        """Set the given keys in config.yaml, all at once or not at all."""
        wanted = Config.parse({"me": me, "timezone": timezone}, f"Cannot update {self.config_path}")
        self._update(
            lambda current: {
                "me": current.me if me is None else wanted.me,
                "timezone": wanted.timezone or current.timezone,
            }
        )

    def register_source(self, source: Source) -> None:
        """It takes the place of each source whose remaining files it includes."""

        def is_replaced(old: Source) -> bool:
            remaining = {path for path in map(self.place, old.paths) if path.exists()}
            return bool(remaining) and remaining <= set(map(self.place, source.paths))

        def sources(old: tuple[Source, ...]) -> tuple[Source, ...]:
            return old if source in old else (*filterfalse(is_replaced, old), source)

        self._update(lambda current: {"sources": sources(current.sources)})

    def register_table(self, domain: str, table: str | None) -> None:
        """Without a table, the domain has none."""

        def tables(old: dict[str, str]) -> dict[str, str]:
            if table and domain in old and self.place(old[domain]) == Path(table):
                return old
            return {name: path for name, path in (old | {domain: table}).items() if path}

        self._update(lambda current: {"tables": tables(current.tables)})

    def place(self, path: Path | str) -> Path:
        """Where a path in the config points. A relative one starts from the workspace."""
        return self.root.absolute() / Path(path).expanduser()

    def _update(self, settings: Callable[[Config], dict[str, Any]]) -> None:
        path = self.require().config_path
        try:
            with writing(path), FileLock(f"{path}.lock"):
                current = self.config()
                wanted = current.model_copy(update=settings(current))
                if wanted == current:
                    return
                text = path.read_text(encoding="utf-8-sig")
                for key, value in wanted.model_dump(mode="json", exclude_none=True).items():
                    if getattr(wanted, key) != getattr(current, key):
                        text = with_key(text, key, value)
                if len(text.encode()) > MAX_BYTES or not _says(text, wanted):
                    raise InputError(f"Cannot update {path}: it is too long or too intricate. Simplify it.")
                replace_text(path.resolve(), text)
        except UnicodeDecodeError:
            raise InputError(f"Cannot update {path}: it is not UTF-8. Save it as UTF-8.") from None

    @property
    def config_path(self) -> Path:
        return self.root / "config.yaml"

    @property
    def audit_path(self) -> Path:
        return self.root / "audit.jsonl"

    @property
    def log(self) -> ActionLog:
        return self.log_in(self.config().timezone)

    def log_in(self, timezone: str | None) -> ActionLog:
        """The log, with times that name no zone read in this one."""
        return ActionLog(self._journal, timezone)

    @cached_property
    def _journal(self) -> Journal:
        return Journal(self.root / "action_log.jsonl")

    def graphs(self) -> dict[str, Path]:
        """Each domain's graph file. Of email.yaml and email.yml, the first wins."""
        paths = sorted((self.root / "graphs").glob("*"), reverse=True)
        return dict(sorted({path.stem: path for path in paths if path.suffix in GRAPH_SUFFIXES}.items()))

    def graph_path(self, domain: str) -> Path:
        graphs = self.require().graphs()
        if domain not in graphs:
            raise InputError(
                f"There is no graph for {domain!r} in {self.root / 'graphs'}. {did_you_mean(domain, graphs)}"
            )
        return graphs[domain]

    def estimates(self, domain: str) -> Path:
        if domain in ("", "..") or Path(domain).name != domain:
            raise InputError(f"{domain!r} is not a domain. Give a graph's name, such as 'email', not a path.")
        return self.root / "estimates" / domain


def _says(text: str, config: Config) -> bool:
    """An edit must not change any other setting, as it could where YAML anchors tie them together."""
    try:
        return Config.model_validate(yaml.load(text, yaml.BaseLoader)) == config
    except (yaml.YAMLError, ValueError):
        return False
