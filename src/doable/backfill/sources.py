"""Matches the files that were given with their readers, and sets aside those that cannot be used."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from doable.backfill.contract import Derived, Notice, Reader, Settings, Skipped
from doable.backfill.domains import derivation_for
from doable.backfill.exports import Export, exports_in, reading
from doable.errors import InputError


@dataclass(frozen=True, eq=False, slots=True)
class Source:
    format: str
    reader: Reader
    export: Export


@dataclass
class Batch:
    """The files that one derivation reads together."""

    domain: str
    sources: list[Source] = field(default_factory=list)
    unusable: dict[Source, InputError] = field(default_factory=dict)
    skipped: Counter[str] = field(default_factory=Counter)
    notices: dict[str, None] = field(default_factory=dict)

    def derive(self, settings: Settings) -> Derived:
        """Raises the first file's error if none can be used."""
        derive = getattr(self.sources[0].reader, "derive", None) or derivation_for(self.domain).derive
        self.unusable = {}
        while True:
            half_read: list[Source] = []
            try:
                derived: Derived | InputError = derive(partial(self._records, settings, half_read), settings)
            except InputError as error:
                derived = error
            if not self.usable:
                raise next(iter(self.unusable.values()))
            # Half a file would show silence where the rest holds the reply, so start again without it.
            if half_read:
                continue
            if isinstance(derived, InputError):
                raise derived
            return derived

    @property
    def usable(self) -> list[Source]:
        return [source for source in self.sources if source not in self.unusable]

    def _records(self, settings: Settings, half_read: list[Source]) -> Iterator[Any]:
        self.skipped, self.notices = Counter(), {}
        for source in self.usable:
            record = None
            try:
                with reading(source.export):
                    for record in source.reader.read(source.export, settings):
                        if isinstance(record, Skipped):
                            self.skipped[record.reason] += 1
                        elif isinstance(record, Notice):
                            self.notices[record.text] = None
                        else:
                            yield record
            except InputError as error:
                self.unusable[source] = error
                if record is not None:
                    half_read.append(source)
            source.export.forget_head()


@dataclass
class Survey:
    """Which reader reads which file."""

    readers: Mapping[str, Reader]
    chosen: bool
    """The user named the only reader, so it gets even files that it does not recognise."""
    sources: list[Source] = field(default_factory=list)
    unrecognised: int = 0
    problems: list[InputError] = field(default_factory=list)
    seen: set[str] = field(default_factory=set)

    def add(self, path: Path, stack: ExitStack) -> None:
        exports = exports_in(path, stack)
        if not any(export.size for export in exports):
            self.problems.append(
                InputError(f"{path} is empty. Export it again, and check that the download finished.")
            )
            return
        fresh = [export for export in exports if str(export) not in self.seen]
        self.seen.update(map(str, fresh))
        claims = {export: formats for export in fresh if (formats := self._formats(export)) is not None}
        if self.chosen and len(exports) == 1:
            claims = {export: list(self.readers) for export in claims}
        self.unrecognised += sum(not formats for formats in claims.values())
        self.sources += [
            Source(format, self.readers[format], export) for export in claims for format in claims[export]
        ]
        if claims and not any(claims.values()):
            self.problems.append(
                InputError(
                    f"{path} is not in a format that doable reads ({', '.join(self.readers)}). "
                    "Check the path, or map its records with --recipe."
                )
            )

    def batches(self, order: Sequence[str]) -> list[Batch]:
        batches: dict[tuple[str, str | None], Batch] = {}
        for source in self.sources:
            domain, own = source.reader.DOMAIN, hasattr(source.reader, "derive")
            batches.setdefault((domain, source.format if own else None), Batch(domain)).sources.append(source)
        return sorted(batches.values(), key=lambda batch: [*order, batch.domain].index(batch.domain))

    def _formats(self, export: Export) -> list[str] | None:
        """None for a file that cannot be read."""
        try:
            with reading(export):
                _ = export.head
                return [format for format, reader in self.readers.items() if reader.recognises(export)]
        except InputError as error:
            self.problems.append(error)
            return None
        finally:
            export.forget_head()
