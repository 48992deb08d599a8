"""The errors that users see. Each message names the cause and the remedy."""

from collections.abc import Iterable
from difflib import get_close_matches

CHOICES_SHOWN = 12


class DoableError(Exception):
    exit_code = 2

    def _render_traceback_(self) -> list[str]:
        """A notebook shows this in place of a traceback."""
        return [f"{type(self).__name__}: {self}"]


class InputError(DoableError, ValueError):
    """Bad input, or a question that cannot be answered."""


class FitError(DoableError):
    """A fit failed its checks."""

    exit_code = 3


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if nearest := get_close_matches(word.casefold(), by_folded, n=1):
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    names = [repr(choice) for choice in by_folded.values()]
    more = ", ..." if len(names) > CHOICES_SHOWN else ""
    return f"Choose from {', '.join(names[:CHOICES_SHOWN])}{more}." if names else "There are none."
