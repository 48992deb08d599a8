"""The folder that holds one person's config, log, graphs and estimates."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Self

from filelock import FileLock

from doable.data.config import Config
from doable.data.files import replace_text, write_new
from doable.data.journal import Journal
from doable.data.log import ActionLog
from doable.data.yaml_edit import with_key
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
        path = self.require().config_path
        wanted = Config.parse({"me": me, "timezone": timezone}, f"Cannot update {path}")
        try:
            with FileLock(f"{path}.lock"):
                current = self.config()
                changes: dict[str, str | list[str]] = {}
                if me is not None and wanted.me != current.me:
                    changes["me"] = list(wanted.me)
                if wanted.timezone and wanted.timezone != current.timezone:
                    changes["timezone"] = wanted.timezone
                if changes:
                    text = path.read_text(encoding="utf-8-sig")
                    for key, value in changes.items():
                        text = with_key(text, key, value)
                    replace_text(path.resolve(), text)
        except UnicodeDecodeError:
            raise InputError(f"Cannot update {path}: it is not UTF-8. Save it as UTF-8.") from None
        except OSError as error:
            raise InputError(
                f"Cannot update {path}: {error.strerror}. Check space and permissions."
            ) from None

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
