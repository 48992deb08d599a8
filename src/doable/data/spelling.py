"""What single words mean. Free of pandas, so that the command line can ask without loading it."""

import re
import unicodedata

_YES_NO = (
    "1/0 true/false t/f yes/no y/n on/off ✓/✗ ✔/✘ ☑/☐ "
    "wahr/falsch ja/nein j/n vrai/faux oui/non verdadero/falso sí/no si/no sì/no vero/falso "
    "verdadeiro/falso sim/não waar/onwaar ja/nee ja/nej prawda/fałsz tak/nie истина/ложь да/нет 是/否"
)
_TRUTHS = {word: i == 0 for pair in _YES_NO.split() for i, word in enumerate(pair.split("/"))}

# Lower case. These mean "no value" among numbers, truths and times, but are fair names for a level.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "#nv", "<na>", "nan", "nat", "null", "none", "nil", "\\n"}
    | {"missing", "(blank)", "-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?"}
)

_WHOLE = re.compile(r"(-?(?:0|[1-9]\d*))\.00?")


def truth(text: str) -> bool | None:
    """Whether a word says yes or no, or None if it says neither."""
    return _TRUTHS.get(label(text.replace(",", ".")).casefold())


def label(text: str) -> str:
    """A level's name without the marks that saving leaves: `2.0` is `2`, and `TRUE` is `true`."""
    text = unicodedata.normalize("NFC", text.strip())
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    return text.lower() if text.lower() in ("true", "false") else text


def folded(name: str) -> str:
    """A column's name without regard to case, padding, or the choice of space, underscore or hyphen."""
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name).casefold()).strip()
