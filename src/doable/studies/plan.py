"""Reading a plan's labelled lines, such as `Treatment: coached` or `- **Outcome**: score`."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from doable.data.spelling import folded, truth
from doable.errors import InputError, did_you_mean
from doable.studies.labels import ABOUT_ADJUSTING, KEYS, labelled
from doable.studies.spec import COLUMNS, ESTIMANDS, ONE_COLUMN, PATHS, Spec, locate

MAX_BYTES = 100_000


_FILE = r"\.(?:csv|tsv|txt|xlsx|xlsm|xlsb|xls|parquet|pq|jsonl|ndjson|yaml|yml|ipynb)(?:\.gz)?\b"
_EVERY = re.compile(r"(all|every|everything|the rest)\b", re.IGNORECASE)
_EXCEPT = re.compile(
    r"\b(?:except(?:ing)?|but(?: not)?|apart from|other than|excluding|exclude|without|minus|besides|not)\b"
    r"(?: for)?",
    re.IGNORECASE,
)
_ESTIMAND_WORDS = {
    "att": "on the treated",
    "ato": "overlap",
    "ate": r"average (treatment )?effect(?! on the)",
}
_NONE = re.compile(r"(none|nothing|n/a|tbd|todo)\b|\W*$", re.IGNORECASE)


@dataclass(frozen=True)
class Plan:
    path: Path
    text: str
    lines: dict[str, str]
    """What follows each label, by the spec's key."""
    strays: list[tuple[str, str]]
    """Each unknown label, and what follows it."""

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
        for label, value in labelled(re.sub(r"(?s)<!--.*?(?:-->|$)", "", text).splitlines()):
            if (key := KEYS.get(label)) is None:
                strays.append((label, value))
            elif key in lines and key in COLUMNS:
                lines[key] += f"\n{value}"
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

    def ignored(self, columns: Sequence[str]) -> Iterator[str]:
        """Notes on the unknown labels that list columns. One that may be an instruction is an error."""
        for label, value in self.strays:
            if near := get_close_matches(label, KEYS, n=1, cutoff=0.85):
                raise InputError(
                    f"{self.path} has the label {label!r}. Write {near[0]!r}, or reword the line."
                )
            try:
                names = _names(value, label, columns)
            except InputError:
                continue
            if names and ABOUT_ADJUSTING.search(label):
                raise InputError(
                    f"{self.path} lists columns under {label!r}, which is no label. Write `Covariates:`, "
                    "`Post-treatment:` or `Exclude:`."
                )
            if names:
                yield f"The plan's line {label!r} is not read, since that is no label."

    def settings(self, columns: Sequence[str], *, lenient: bool = False) -> dict[str, Any]:
        """The keys of a spec that the labelled lines give. `lenient` skips the lines that are unclear."""
        found: dict[str, Any] = {}
        for key, value in self.lines.items():
            if key in PATHS:
                found[key] = self.file(value)
            elif key == "estimands":
                named = _EXCEPT.split(value.casefold())
                found |= {
                    f"estimate_{kind}": _asks_for(kind, named[0]) and not _asks_for(kind, " ".join(named[1:]))
                    for kind in ESTIMANDS
                }
            elif key in (*ONE_COLUMN, *COLUMNS):
                with suppress(*[InputError] * lenient):
                    for line in value.split("\n"):
                        for each, names in _columns(key, line, columns).items():
                            found[each] = found[each] + names if each in found else names
            elif key == "question":
                found[key] = value
            else:
                quoted = re.match(r"[`\"“'](.+?)[`\"”']", value)
                bare = quoted[1] if quoted else re.sub(r"\s+\(.*\)\.?$|\.$", "", value)
                is_switch = Spec.model_fields[key].annotation is bool and truth(bare) is not None
                found[key] = truth(bare) if is_switch else bare
        return found


def _asks_for(kind: str, text: str) -> bool:
    return bool(re.search(rf"\b{kind}\b|\ball\b|{_ESTIMAND_WORDS[kind]}", text))


def _files(text: str) -> Iterator[str]:
    quoted, bare = rf"[`\"“]([^`\"“\n]{{1,250}}{_FILE})", rf"(?<![^\s(\['*])([^\s`\"'(\[*]{{1,250}}{_FILE})"
    for match in re.finditer(f"{quoted}|{bare}", text, re.IGNORECASE):
        yield match[1] or match[2]


def _columns(key: str, value: str, columns: Sequence[str]) -> dict[str, Any]:
    # A column's name may start with `all` or `none`. One that is quoted further on is an exception.
    if _column(re.sub('[`"“”]', "", value), columns) is None:
        if key == "covariates" and _EVERY.match(value):
            _, *exceptions = _EXCEPT.split(value, maxsplit=1)
            if exceptions:
                return {"exclude": _names(exceptions[0].strip(" :.)"), "covariates", columns)}
            if not _mentioned(value, columns):
                return {}
        if _NONE.match(value) and not _mentioned(value, columns):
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
        if folded(item.strip(" `.")) in map(folded, columns):
            names.append(column_named(item, key, columns))
            continue
        for part in re.split(r"(?:^|\s)(?:and|[&+])\s(?![^(]*\))|(?<=`)[\s/]+(?=`)", item):
            if part.strip(" ."):
                names.append(_alone(column_named(part, key, columns), part, key, columns))
    return names


def _alone(name: str, item: str, key: str, columns: Sequence[str]) -> str:
    """An item of a list may carry a remark, but not one that brings in another column or denies this one."""
    bare = re.sub(r"\(.*\)|\s[-–—]+\s.*|:.*", "", item.replace(name, "\0"))
    if _mentioned(bare, columns) or _EXCEPT.search(bare.partition("\0")[0]):
        raise InputError(
            f"The plan's {key} has {item.strip()[:80]!r}, which is unclear. List only columns, with commas "
            "between them, and put any to leave out on a line `Exclude:`."
        )
    return name


def _mentioned(text: str, columns: Sequence[str]) -> bool:
    return any(name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) for name in columns)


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
