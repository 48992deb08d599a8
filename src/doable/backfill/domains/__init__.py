"""One module per domain, each a `Derivation` of events from that domain's plain records."""

from importlib import import_module
from typing import cast

from doable.backfill.contract import Derivation


def derivation_for(domain: str) -> Derivation:
    return cast(Derivation, import_module(f"{__name__}.{domain}"))
