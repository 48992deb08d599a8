"""The labels of a plan, and what follows each, in the layouts that Markdown allows."""

import re
from collections.abc import Iterator

from doable.data.spelling import folded
from doable.studies.spec import COLUMNS, Spec

STRAY_LINES = 50
"""How far an unknown label is followed. A known one ends at the next."""

_SYNONYMS = {
    "data_path": "data, dataset, data set, data file, data source, table, file",
    "treatment": "exposure, intervention",
    "control": "control level, control arm, control group, reference level",
    "outcome": "primary outcome, response",
    "covariates": "covariate, confounders, confounder, adjust for, control for, controls",
    "priority_covariates": "priority, priority covariate, main confounders, key confounders",
    "post_treatment": "mediators, mediator, colliders, collider, after treatment, after the treatment, "
    "measured after treatment, measured after the treatment, post treatment covariates",
    "exclude": "excluded, ignore, leave out, drop, omit, do not adjust for, do not control for, do not use",
    "placebo_outcome": "placebo, pre treatment outcome",
    "group": "cluster, clusters",
    "subgroups": "subgroup",
    "analysis_notebook": "notebook, template",
    "estimands": "estimand",
}
KEYS = {folded(key): key for key in [*Spec.model_fields, "estimands"] if key != "version"} | {
    word: key for key, words in _SYNONYMS.items() for word in words.split(", ")
}
_BULLET = r"\s*(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?"
_LINE = re.compile(rf"(?:{_BULLET}|\s*[#>|]+\s*|\s*)([^:：=|]{{1,50}})(?:[:：=|](.*))?")
ABOUT_ADJUSTING = re.compile(
    r"\b(?:after|post|later|downstream|not|never|don.t|avoid|exclu|mediat|collid|adjust|control|confound|covar)"
)


def labelled(lines: list[str]) -> Iterator[tuple[str, str]]:
    """A label's value follows its colon, or else comes on the next lines, as under a heading."""
    for place in range(len(lines)):
        if not (found := _label(lines, place)):
            continue
        label, value = found
        if (
            not value
            or value.endswith((",", " and"))
            or (KEYS.get(label) in COLUMNS and _is_parent(lines, place))
        ):
            value = " ".join([value, *_continuation(lines, place, known=label in KEYS)]).strip(" ,")
        if value:
            yield label, value


def _label(lines: list[str], place: int) -> tuple[str, str] | None:
    """The label on this line and what follows it. A heading needs no colon."""
    line = lines[place]
    if not (match := _LINE.fullmatch(line.replace("**", ""))):
        return None
    label = re.sub(r"\(.*\)|^\d+(\.\d+)*\.? ", "", folded(match[1].strip(" *_`"))).strip()
    label = re.sub(r"^control(?= (columns|variables)$)", "controls", label)
    label = re.sub(r" (columns?|variables?)$", "", label)
    if match[2] is not None:
        return label, match[2].strip(" \t|*")
    underlined = re.fullmatch(r"[=-]{3,}", "".join(lines[place + 1 : place + 2]).strip())
    is_heading = line.lstrip().startswith(("#", "**")) or underlined or _is_parent(lines, place)
    return (label, "") if is_heading and (label in KEYS or ABOUT_ADJUSTING.search(label)) else None


def _is_parent(lines: list[str], place: int) -> bool:
    """Whether the next line is indented under this one, or starts a list that this one is not in."""
    line, below = lines[place], "".join(lines[place + 1 : place + 2])
    starts_list = re.match(_BULLET, below) and not re.match(_BULLET, line)
    return bool(below.strip() and (_indent(below) > _indent(line) or starts_list))


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _continuation(lines: list[str], start: int, *, known: bool) -> Iterator[str]:
    """The rest of the paragraph, or of the list, whose items may have blank lines between them."""
    in_list = re.match(_BULLET, lines[start])
    last = ""
    for place in range(start + 1, len(lines) if known else min(len(lines), start + STRAY_LINES)):
        line, found = lines[place], _label(lines, place)
        if not line.strip("=- \t"):
            continue
        is_item = re.match(_BULLET, line)
        is_sibling = in_list and is_item and _indent(line) <= _indent(lines[start])
        parted = last and not lines[place - 1].strip() and not (is_item and re.match(_BULLET, last))
        if line.lstrip().startswith("#") or (found and found[0] in KEYS) or is_sibling or parted:
            return
        last = line
        yield re.sub(f"^{_BULLET}", ", ", line).strip()
