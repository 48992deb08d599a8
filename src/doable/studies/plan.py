"""Reading a plan's labelled lines, such as `Treatment: coached` or `- **Outcome**: score`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from doable.data.spelling import folded, truth
from doable.errors import InputError, did_you_mean
from doable.studies.spec import COLUMNS, ESTIMANDS, ONE_COLUMN, PATHS, Spec, locate

MAX_BYTES = 100_000

_SYNONYMS = {
    "data_path": "data, dataset, data set, data file, data source, table, file",
    "treatment": "exposure, intervention",
    "control": "control level, control arm",
    "outcome": "primary outcome, response",
    "covariates": "covariate, confounders, confounder, adjust for, control for, controls",
    "priority_covariates": "priority, priority covariate, main confounders, key confounders",
    "post_treatment": "mediators, mediator, after treatment, post treatment covariates",
    "exclude": "excluded, ignore, leave out, do not adjust for",
    "placebo_outcome": "placebo, pre treatment outcome",
    "group": "cluster, clusters",
    "subgroups": "subgroup",
    "analysis_notebook": "notebook, template",
    "estimands": "estimand",
}
_KEYS = {folded(key): key for key in [*Spec.model_fields, "estimands"] if key != "version"} | {
    word: key for key, words in _SYNONYMS.items() for word in words.split(", ")
}
_BULLET = r"\s*(?:[-*+•]|\d+[.)])\s+"
_LINE = re.compile(rf"(?:{_BULLET}|\s*[#>|]+\s*|\s*)([^:：=|]{{1,50}})(?:[:：=|](.*))?")
_FILE = r"\.(?:csv|tsv|txt|xlsx|xlsm|xlsb|xls|parquet|pq|jsonl|ndjson|yaml|yml|ipynb)(?:\.gz)?\b"
_EVERY = re.compile(r"(all|every|everything|the rest)\b", re.IGNORECASE)
_NONE = re.compile(r"(none|nothing|n/a|tbd|todo)\b|\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Plan:
    path: Path
    text: str
    lines: dict[str, str]
    """What follows each label, by the spec's key."""
    strays: list[str]
    """Labels that are nearly known."""

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a plan.")
            text = path.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
        lines: dict[str, str] = {}
        strays = []
        for label, value in _labelled(text.splitlines()):
            if (key := _KEYS.get(label)) is None:
                if near := get_close_matches(label, _KEYS, n=1, cutoff=0.85):
                    strays.append(f"{path} has the label {label!r}. Write {near[0]!r}, or reword the line.")
            elif key in lines and key in COLUMNS:
                lines[key] += f", {value}"
            elif lines.setdefault(key, value) != value:
                raise InputError(f"{path} gives the {label} twice: {lines[key]!r} and {value!r}. Keep one.")
        return cls(path, text, lines, strays)

    def data_path(self) -> str | None:
        """The labelled one, or else the only table that the text mentions."""
        if "data_path" in self.lines:
            return self.file(self.lines["data_path"])
        found = {locate(name, self.path.parent) for name in _files(self.text)}
        tables = [
            name for name in found if not name.endswith(("yaml", "yml", "ipynb")) and Path(name).is_file()
        ]
        return tables[0] if len(tables) == 1 else None

    def file(self, value: str) -> str:
        """The path in a line that may also hold a remark. The path itself may hold spaces."""
        start = re.findall(rf"^.{{1,250}}?{_FILE}", value, re.IGNORECASE)
        paths = [locate(name, self.path.parent) for name in [*start, *_files(value)] or [value[:250]]]
        return next((path for path in paths if Path(path).is_file()), paths[-1])

    def settings(self, columns: Sequence[str]) -> dict[str, Any]:
        """The keys of a spec that the labelled lines give."""
        found: dict[str, Any] = {}
        for key, value in self.lines.items():
            if key in PATHS:
                found[key] = self.file(value)
            elif key == "estimands":
                named = re.findall(r"\w+", value.casefold())
                found |= {f"estimate_{kind}": kind in named or "all" in named for kind in ESTIMANDS}
            elif key in (*ONE_COLUMN, *COLUMNS):
                for each, names in _columns(key, value, columns).items():
                    found[each] = found[each] + names if each in found else names
            elif key == "question":
                found[key] = value
            else:
                quoted = re.match(r"[`\"“'](.+?)[`\"”']", value)
                bare = quoted[1] if quoted else re.sub(r"\s+\(.*\)\.?$|\.$", "", value)
                is_switch = Spec.model_fields[key].annotation is bool and truth(bare) is not None
                found[key] = truth(bare) if is_switch else bare
        return found


def _labelled(lines: list[str]) -> Iterator[tuple[str, str]]:
    """A label's value follows its colon, or else comes on the next lines, as under a heading."""
    for place, line in enumerate(lines):
        match = _LINE.fullmatch(line.replace("**", ""))
        if not match or (match[2] is None and not line.lstrip().startswith("#")):
            continue
        label = re.sub(r"\(.*\)| (columns?|variables?)$", "", folded(match[1].strip(" *_`"))).strip()
        value = (match[2] or "").strip(" \t|*")
        if match[2] is None and label not in _KEYS:
            continue
        if not value or value.endswith(","):
            value = " ".join([value, *_continuation(lines[place + 1 :])]).strip(" ,")
        if value:
            yield label, value


def _continuation(lines: list[str]) -> Iterator[str]:
    started = False
    for line in lines:
        match = _LINE.fullmatch(line.replace("**", ""))
        is_labelled = match and match[2] is not None and folded(match[1]) in _KEYS
        if line.lstrip().startswith("#") or is_labelled or (started and not line.strip()):
            return
        if line.strip():
            started = True
            yield re.sub(f"^{_BULLET}", ", ", line).strip()


def _files(text: str) -> Iterator[str]:
    quoted, bare = rf"[`\"“]([^`\"“\n]{{1,250}}{_FILE})", rf"(?<![^\s(\['*])([^\s`\"'(\[*]{{1,250}}{_FILE})"
    for match in re.finditer(f"{quoted}|{bare}", text, re.IGNORECASE):
        yield match[1] or match[2]


def _columns(key: str, value: str, columns: Sequence[str]) -> dict[str, Any]:
    if _column(value, columns) is None:
        if key == "covariates" and _EVERY.match(value):
            exceptions = re.split(r"\b(?:except|but|apart from|other than)\b(?: for)?", value, maxsplit=1)[1:]
            return {"exclude": _names(exceptions[0], "covariates", columns)} if exceptions else {}
        if _NONE.match(value):
            return {key: []} if key == "covariates" and value.casefold().startswith("no") else {}
    if key in COLUMNS:
        return {key: _names(value, key, columns)}
    several = [
        part for part in re.split(r"[,;]| and ", re.sub(r"\(.*\)", "", value)) if _column(part, columns)
    ]
    if len(several) > 1 and value not in columns:
        raise InputError(f"The plan's {key} must be one column, got {value[:80]!r}. Write a plan for each.")
    return {key: column_named(value, key, columns)}


def _names(value: str, key: str, columns: Sequence[str]) -> list[str]:
    names = []
    for item in re.findall(r"(?:`[^`]*`|\([^)]*\)|[^,;])+", value.strip("[] ")):
        # A column's own name may hold an "and".
        whole = folded(item.strip(" `.")) in map(folded, columns)
        parts = [item] if whole else re.split(r"(?:^|\s)and\s(?![^(]*\))|(?<=`)\s+(?=`)", item)
        names += [column_named(part, key, columns) for part in parts if part.strip(" .")]
    return names


def column_named(value: str, key: str, columns: Sequence[str]) -> str:
    if (found := _column(value, columns)) is None:
        name = value.strip(" `.")[:80]
        raise InputError(
            f"The plan's {key} has {name!r}, which is not a column. {did_you_mean(name, columns)}"
        )
    return found


def _column(value: str, columns: Sequence[str]) -> str | None:
    """The column that is the whole value, that it quotes, or that it names before or within a remark."""
    value = value.strip()
    quoted = [name for name in re.findall(r"[`\"“]([^`\"”]+)[`\"”]", value) if name in columns]
    head = re.split(r"\s*[(:=,;]|\.\s|\s+[-–—]+\s", value)[0]
    tries = [value, *quoted[:1], head, *re.findall(r"\(([^()]*)\)", value)]
    for text in (each for whole in tries for each in (whole, whole.strip(" `\"'“”*."))):
        alike = [name for name in columns if folded(name) == folded(text)]
        if text in columns or len(alike) == 1:
            return text if text in columns else alike[0]
    return None
