"""Numbers and names as a reader wants them."""

import re
import unicodedata
from dataclasses import replace
from string import ascii_uppercase

from doable.results import Estimate, shown

MINUS = "\N{MINUS SIGN}"
_BREADTHS = {
    **dict.fromkeys(ascii_uppercase, 0.72),
    **dict.fromkeys(" .,:()iljtfr", 0.36),
    **dict.fromkeys(f"=+<>^~#&w{MINUS}", 0.84),
    **dict.fromkeys("MWm@%…", 1.0),
}


def is_chance(quantity: str) -> bool:
    return quantity.startswith("P(")


def in_words(quantity: str) -> str:
    """`P(replied=true)` is "the chance of replied"."""
    return f"the chance of {quantity[2:-1].removesuffix('=true')}" if is_chance(quantity) else quantity


def figures(estimate: Estimate, *, percent: bool = False, sign: str = "") -> tuple[str, str, str]:
    """The mean and its interval, with as many decimals as the sd warrants."""
    factor = 100 if percent else 1
    decimals = replace(estimate, sd=estimate.sd * factor).decimals
    decimals = min(decimals, max(decimals - 1, 1)) if percent else decimals  # tenths of a point mostly do
    form = f"{sign},.{decimals}f" if estimate.sd else f"{sign},.6g"
    mean, lower, upper = (
        format(value * factor, form).replace("-", MINUS)
        for value in (estimate.mean, estimate.lower, estimate.upper)
    )
    return mean, lower, upper


def interval(estimate: Estimate, *, percent: bool = False, sign: str = "") -> str:
    """A signed percentage is a difference in points, so it has no % sign."""
    mean, lower, upper = figures(estimate, percent=percent, sign=sign)
    return mean + "%" * (percent and not sign) + (f" ({lower} to {upper})" if estimate.sd else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def legible(text: str) -> str:
    """Without what no page can hold, and without the overrides that would reverse the text around it."""
    unfit = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(unfit, "\N{REPLACEMENT CHARACTER}", text)


def breadth(text: str) -> float:
    """In ems, judged without a font: the reader's browser may have one that this machine lacks."""
    return sum(1 if unicodedata.east_asian_width(c) in "WF" else _BREADTHS.get(c, 0.62) for c in text)


def clipped(value: object, ems: float) -> str:
    """On one line. The middle goes, since long names often differ only in their ends."""
    text = legible(" ".join(shown(value).split()))
    if breadth(text) <= ems:
        return text
    shorter = (f"{text[: kept - kept // 3]}…{text[len(text) - kept // 3 :]}" for kept in range(200, 0, -1))
    return next((each for each in shorter if breadth(each) <= ems), "…")
