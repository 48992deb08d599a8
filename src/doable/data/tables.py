"""Reading a table as people save it. Text stays text, until `cells` knows what a node needs."""

import csv
import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from itertools import batched, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum

from doable.data import grids
from doable.data.cells import DECIMAL_MARK, decimal_marks
from doable.data.spelling import folded
from doable.errors import InputError

MAX_BYTES = 500_000_000  # after unpacking
MAX_CELLS = 100_000_000
SAMPLE_ROWS = 1000  # how many rows give evidence of the decimal mark

_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it also turns up in text and numbers


def read_table(source: Path | str | pd.DataFrame, wanted: Collection[str]) -> pd.DataFrame:
    """A table with one row for each record. The `wanted` sources help to find its header and its sheet."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    path = Path(source).expanduser()
    # `time.hour` is wanted from the column `time`.
    names = {folded(name) for whole in wanted for name in (whole, whole.rpartition(".")[0]) if name}
    try:
        table = _reader(path)(_contents(path), names)
        if table.empty:
            raise InputError("it has no rows of data. Check that the export is complete.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 20]
        raise InputError(
            f'{path} is not UTF-8 text, near {repr(near)[1:]}. Save it as "CSV UTF-8".'
        ) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, CalamineError, pa.ArrowException) as error:
        raise InputError(f"{path} is damaged or not what its name says ({error}). Export it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from None
    return table


def _reader(path: Path) -> Callable[[bytes, set[str]], pd.DataFrame]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _FORMATS:
        raise InputError(f"the name does not tell a known format. Save it as one of {', '.join(_FORMATS)}.")
    return _FORMATS[suffix]


def _contents(path: Path) -> bytes:
    _limit(path.stat().st_size, MAX_BYTES, "bytes")
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    _limit(len(data), MAX_BYTES, "bytes")
    return data


def _limit(size: int, most: int, unit: str) -> None:
    if size > most:
        raise InputError(f"the table holds over {most:,} {unit}, the limit. Keep fewer columns or rows.")


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", newline="")


# Formats that name their columns


def _from_frame(frame: pd.DataFrame) -> pd.DataFrame:
    _limit(frame.size, MAX_CELLS, "cells")
    # A named index, as `set_index` and `groupby` leave, is data.
    keys = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = (frame.reset_index(keys) if keys else frame).reset_index(drop=True)
    return grids.with_names(table, [str(name) for name in table.columns], "the header")


def _read_parquet(data: bytes, wanted: set[str]) -> pd.DataFrame:
    file = pq.ParquetFile(pa.BufferReader(data))
    _limit(file.metadata.num_rows * file.metadata.num_columns, MAX_CELLS, "cells")
    return _from_frame(file.read().to_pandas(integer_object_nulls=True))


def _read_json_lines(data: bytes, wanted: set[str]) -> pd.DataFrame:
    decoder = json.JSONDecoder(object_pairs_hook=_flat_record)
    records: list[dict[str, Any]] = []
    keys: set[str] = set()
    for number, line in enumerate(_lines(data), 1):
        if not (line := line.strip()):
            continue
        try:
            record = decoder.decode(line)
            if not isinstance(record, dict):
                raise ValueError("it is not an object")
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else error
            raise InputError(
                f"line {number}, {line[:60]!r}, cannot be read ({cause}). Write one JSON object on each line."
            ) from None
        records.append(record)
        keys.update(record)
        _limit(len(records) * len(keys), MAX_CELLS, "cells")
    # As objects, so that a gap does not turn long ids into floats.
    return pd.DataFrame(records, dtype=object)


def _flat_record(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Nested objects become columns named `outer.inner`."""
    record = dict(pairs)
    if dict in map(type, record.values()):
        nested = [(key, value) for key, value in pairs if isinstance(value, dict)]
        pairs = [pair for pair in pairs if not isinstance(pair[1], dict)]
        pairs += [(f"{outer}.{key}", value) for outer, inner in nested for key, value in inner.items()]
        record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"{Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return record


# Delimited text


def _read_delimited(data: bytes, wanted: set[str]) -> pd.DataFrame:
    declared = re.fullmatch(r'"?sep=([^"\r\n])"?\1*', _lines(data).readline().rstrip("\r\n"), re.IGNORECASE)
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda s: _plausibility(data, s, wanted))
    grid = _text_grid(_rows(data, separator, strict=True))
    table = grids.from_grid(grid.iloc[1:] if declared else grid, wanted, can_shift=True)
    # Where commas part the cells, a bare 1.234 has decimals. Elsewhere it may be a European's thousands.
    if (mark := _decimal_mark(table)) or separator != ",":
        table.attrs[DECIMAL_MARK] = mark
    return table


def _rows(data: bytes, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not an empty line, with the number of its first line."""
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            if row:
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            text = next(islice(_lines(data), line - 1, None)).strip()
            raise InputError(
                f"line {line}, {text[:60]!r}, cannot be split into cells ({error}). "
                'Close each quote at the end of its cell, and write "" for a quote inside one.'
            ) from None


def _plausibility(data: bytes, separator: str, wanted: set[str]) -> tuple[int, float]:
    """How many wanted names this separator brings out, and how many rows it makes as wide as their header."""
    rows = [row for _, row in islice(_rows(data, separator, strict=False), grids.HEADER_ROWS)]
    if not rows:
        return 0, 0
    header, *body = rows[grids.header_position(rows, wanted) :]
    even = sum(len(row) == len(header) for row in body)
    return grids.wanted_in(header, wanted), (1 + even) / len(rows) if len(header) > 1 else 0


def _text_grid(rows: Iterable[tuple[int, list[str]]]) -> pd.DataFrame:
    # Arrow takes the rows in batches, so that millions of Python strings never exist at once.
    lines: list[int] = []
    batches, width = [pa.array([], pa.large_list(pa.large_string()))], 0
    for batch in batched(rows, 500):
        numbers_of_lines, cells = zip(*batch, strict=True)
        lines += numbers_of_lines
        width = max(width, *map(len, cells))
        _limit(len(lines) * width, MAX_CELLS, "cells")
        batches.append(pa.array(cells, batches[0].type))
    joined = pa.concat_arrays(batches)
    flat, offsets = pc.utf8_trim_whitespace(pc.utf8_rtrim(joined.values, "\0")), joined.offsets.to_numpy()
    starts, ends = offsets[:-1], offsets[1:]
    columns = {i: flat.take(pa.array(starts + i, mask=starts + i >= ends)).to_pandas() for i in range(width)}
    return pd.DataFrame(columns).set_axis(pd.Index(np.array(lines, dtype=int)))


def _decimal_mark(table: pd.DataFrame) -> str | None:
    # Only text is evidence: a sheet's true numbers have no spelling.
    texts = (
        cells if cells.dtype == "str" else cells.map(lambda cell: cell if isinstance(cell, str) else "")
        for _, cells in table.head(SAMPLE_ROWS).items()
    )
    marks = {mark for cells in texts for mark in decimal_marks(cells)}
    return marks.pop() if len(marks) == 1 else None


# Spreadsheets


def _read_workbook(data: bytes, wanted: set[str]) -> pd.DataFrame:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as archive:  # .xls is no archive
        _limit(sum(member.file_size for member in archive.infolist()), MAX_BYTES, "bytes")
    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in names)
    by_sheet = {sheet.name: grid for sheet in sheets if len(grid := _sheet_grid(sheet)) > 1}
    if not by_sheet:
        return pd.DataFrame()
    hits = {
        name: max(grids.wanted_in(row, wanted) for row in grids.top_rows(grid))
        for name, grid in by_sheet.items()
    }
    best, *rivals = (name for name in hits if hits[name] == max(hits.values()))
    for rival in rivals:
        if hits[best] and not by_sheet[rival].equals(by_sheet[best]):
            raise InputError(f"the sheets {best!r} and {rival!r} both fit the graph. Save one on its own.")
    try:
        table = grids.from_grid(by_sheet[best], wanted, can_shift=False)
    except InputError as error:
        raise InputError(f"sheet {best!r}, {error}") from None
    table.attrs[DECIMAL_MARK] = _decimal_mark(table)
    return table


def _sheet_grid(sheet: CalamineSheet) -> pd.DataFrame:
    if sheet.end is None:
        return pd.DataFrame()
    _limit((sheet.end[0] + 1) * (sheet.end[1] + 1), MAX_CELLS, "cells")
    rows = sheet.to_python(skip_empty_area=False)
    cells = np.array([[c.strip() if isinstance(c, str) else c for c in row] for row in rows], dtype=object)
    # A cell merged downwards holds for each of its rows, but is stored in the first.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        cells[top : bottom + 1, left : left + 1] = cells[top : top + 1, left : left + 1]
    return pd.DataFrame(cells, index=range(1, len(rows) + 1), dtype=object)


_FORMATS: dict[str, Callable[[bytes, set[str]], pd.DataFrame]] = {
    **dict.fromkeys([".csv", ".tsv", ".txt"], _read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls"], _read_workbook),
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson"], _read_json_lines),
}
