"""Terms. Every module in this package with a function `terms(setting)` adds its own to each node."""

from doable.discovery import members
from doable.models.terms.base import Term
from doable.models.terms.setting import Setting


def build_terms(setting: Setting) -> tuple[Term, ...]:
    terms = [
        term for module in members(__name__) if hasattr(module, "terms") for term in module.terms(setting)
    ]

    def whitening_order(term: Term) -> tuple[int, bool, bool, bool]:
        """Each term is whitened given those before it, so the many coefficients of large groups go last.
        A group's slopes come before its intercept, which then follows them whatever their scale."""
        size = len(setting.data.groups[term.group]) if term.group else 0
        return size, not term.one_sided, term.scale != "fixed", bool(term.bases) != bool(term.group)

    return tuple(sorted(terms, key=whitening_order))
