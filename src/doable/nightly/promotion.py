"""Changing which fit is in use. The file comes first, then its audit entry, and the pointer last."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from filelock import FileLock, Timeout

from doable.data.files import DRAFT, writing
from doable.data.workspace import Workspace
from doable.decisions.audit import AuditTrail
from doable.decisions.review import NEVER_PRUNED
from doable.errors import InputError
from doable.models.versions import Pointer, Version, posteriors

FITS_KEPT = 5
"""The one in use, and those that `rollback` can return to."""

logger = logging.getLogger("doable")


@contextmanager
def turn(workspace: Workspace, domain: str) -> Iterator[None]:
    """Held from reading a domain's rows to promoting their fit, so that older rows never overtake newer.
    The system frees it when its holder dies."""
    folder = workspace.estimates(domain)
    lock = FileLock(folder.with_name(f".{domain}.lock"))
    with ExitStack() as held:
        with writing(folder):
            try:
                held.enter_context(lock.acquire(blocking=False))
            except Timeout:
                logger.warning(f"Waiting for another process that is fitting {domain} in {workspace.root}.")
                held.enter_context(lock)
            for left in folder.glob(f"{DRAFT}*"):  # by a process that was killed
                shutil.rmtree(left) if left.is_dir() else left.unlink()
        yield


def promote(workspace: Workspace, domain: str, version: Version, about: Mapping[str, Any]) -> None:
    try:
        earlier = Pointer.read(workspace.estimates(domain)).versions
    except InputError:  # a new fit is the remedy for a damaged pointer
        earlier = ()
    _switch(workspace, domain, Pointer((version, *earlier)[:FITS_KEPT]), "fit", about)


def roll_back(workspace: Workspace, domain: str) -> tuple[Version, Version]:
    """The fit that is withdrawn, and the one that is restored."""
    pointer = Pointer.read(workspace.estimates(domain))
    if len(pointer.versions) < 2:
        raise InputError(
            f"There is no earlier fit of {domain} to return to; the last {FITS_KEPT} are kept. "
            f"Mend the data or the graph, and run `doable fit {domain}`."
        )
    withdrawn, restored = pointer.versions[:2]
    if not restored.is_intact():
        raise InputError(
            f"{restored.path} is missing or has changed since it was stored. "
            f"Restore it from a backup, or run `doable fit {domain}`."
        )
    declined = pointer.declined
    with suppress(InputError):  # a damaged fit may well be made again
        declined += (withdrawn.fit.digest,)
    after = Pointer(pointer.versions[1:], declined)
    _switch(workspace, domain, after, "rollback", {"withdrawn": withdrawn.reference})
    return withdrawn, restored


def _switch(workspace: Workspace, domain: str, pointer: Pointer, kind: str, about: Mapping[str, Any]) -> None:
    """The config names the fit's table before the fit answers, so a refit never finds it with another's."""
    version = pointer.versions[0]
    AuditTrail(workspace.audit_path).append(kind, {**about, "domain": domain, "posterior": version.reference})
    workspace.register_table(domain, version.fit.table)
    pointer.write(workspace.estimates(domain))


def prune(workspace: Workspace, domain: str) -> tuple[str, ...]:
    """Delete the posteriors that neither `rollback` nor the audit trail needs, and name them."""
    folder, trail = workspace.estimates(domain), AuditTrail(workspace.audit_path)
    # The latest file stays in any case, so that no number is given twice.
    old = {path.name for path in posteriors(folder)[:-1]}
    old -= {version.path.name for version in Pointer.read(folder).versions}
    if old:
        old -= {
            entry.body["posterior"]["posterior"]
            for entry in trail.verified()
            if entry.kind in NEVER_PRUNED
            and entry.body.get("domain") == domain
            and entry.body.get("posterior")
        }
    if old:
        trail.append("prune", {"domain": domain, "removed": sorted(old)})
        with writing(folder):
            for name in old:
                (folder / name).unlink()
    return tuple(sorted(old))
