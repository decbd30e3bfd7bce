"""CSV files as programs, spreadsheets and people write them."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrow import to_numpy
from tagforge.tables.csv_layout import EITHER_WAY, SAMPLE_LINES, Layout, find_layout, tidied
from tagforge.tables.opening import unpacked
from tagforge.tables.source import Source, folded

MAX_LINE = 1 << 20
_BLOCK = 1 << 23
_MAY_BE_TEXT = ("label", "process", "event")
_DECIMAL = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}((%s\d{3})+%s\d*|(%s\d{3}){2,})$"
_SPACED = r"^[-+]?[1-9]\d{0,2}(['\x{a0}\x{202f} ]\d{3})+([.,]\d*)?$"


@contextmanager
def open_source(path: Path, wanted: Sequence[str]) -> Iterator[Source]:
    with io.TextIOWrapper(unpacked(path), encoding="utf-8-sig", errors="replace") as file:
        head = list(islice(iter(lambda: _line(path, file), ""), SAMPLE_LINES))
        if any("\0" in line for line in head):
            raise InputError(
                f"{path}: is not Parquet, ROOT, HDF5, NPZ or UTF-8 text. "
                "From a spreadsheet, save as CSV UTF-8."
            )
        layout = find_layout(path, head, wanted)

        def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
            rows = 0
            for block in _blocks(path, file, "".join(head[layout.header_lines :])):
                cells = _cells(path, block, layout, rows)
                yield [_column(path, cells[position], layout, position, rows) for position in positions]
                rows += len(cells[0])

        yield Source(layout.columns, layout.numeric, chunks)


def _line(path: Path, file: IO[str]) -> str:
    line = file.readline(MAX_LINE)
    if len(line) == MAX_LINE:
        raise InputError(
            f"{path}: has a line of over {MAX_LINE} characters. Give a table with a row per line."
        )
    return line


def _blocks(path: Path, file: IO[str], start: str) -> Iterator[str]:
    """Whole rows: a line break inside quotes ends no block."""
    while block := start + file.read(_BLOCK) + _line(path, file):
        start, quotes, more = "", block.count('"') if '"' in block else 0, io.StringIO()
        while quotes % 2 and more.tell() < MAX_LINE and (line := _line(path, file)):
            quotes += line.count('"')
            more.write(line)
        yield block + more.getvalue()


def _cells(path: Path, block: str, layout: Layout, rows_before: int) -> list[pa.Array]:
    """Every column as text, without the blank rows."""
    names = [str(position) for position in range(len(layout.columns))]
    uneven = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t{layout.separator}"):
            uneven.append(row)
        return "error" if uneven else "skip"

    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(f"{tidied(block, layout.separator)}\n".encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * _BLOCK),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        for row in uneven:
            raise InputError(
                f"{path}: row {rows_before + row.number} ({row.text[:60]!r}) has {row.actual_columns} cells "
                f"and the header {len(names)}. Complete or remove it."
            ) from None
        raise
    columns = [column.combine_chunks() if column.num_chunks != 1 else column.chunk(0) for column in table]
    filled = np.zeros(len(table), dtype=bool)
    for column in columns:
        filled |= to_numpy(pc.utf8_length(pc.utf8_trim_whitespace(column))) > 0
        if filled.all():
            return columns
    return [column.filter(pa.array(filled)) for column in columns]


def _column(path: Path, cells: pa.Array, layout: Layout, position: int, rows_before: int) -> NDArray:
    name = layout.columns[position]
    if folded(name) in _MAY_BE_TEXT and not layout.numeric[position]:
        return to_numpy(cells)
    if "," not in layout.marks:
        try:
            return to_numpy(cells.cast(pa.float64()))
        except pa.ArrowInvalid:
            pass

    def refuse(bad: pa.Array, cause: str) -> None:
        for row in np.flatnonzero(to_numpy(bad))[:1]:
            cell = cells[row].as_py().strip()[:60]
            fault = f"{cell!r} {cause}" if cell else "the value is missing. Fill it in or remove the row"
            raise InputError(f"{path}: row {rows_before + row + 1}, column {name!r}: {fault}.")

    text = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), "−", "-")
    if layout.marks != {","}:
        refuse(_either_way(text, ","), "may have a decimal comma or thousands. Write it with a decimal point")
    if "," in layout.marks:
        refuse(
            _either_way(text, "."), "may have a decimal point or thousands. Use one decimal mark throughout"
        )
    text = _plain_numbers(text)
    refuse(
        pc.invert(pc.match_substring_regex(text, _DECIMAL)), "is not a number. Correct it or remove the row"
    )
    return to_numpy(text.cast(pa.float64()))


def _either_way(text: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(text, EITHER_WAY.replace("[.,]", f"[{mark}]"))


def _plain_numbers(text: pa.Array) -> pa.Array:
    """Without marks between thousands, with a decimal point, and with 1 and 0 for true and false."""
    for pattern, marks in (
        (_GROUPED % (",", r"\.", ","), ","),
        (_GROUPED % (r"\.", ",", r"\."), r"\."),
        (_SPACED, r"[^-+.,\d]"),
    ):
        grouped = pc.match_substring_regex(text, pattern)
        if grouped.true_count:
            text = pc.if_else(grouped, pc.replace_substring_regex(text, marks, ""), text)
    text = pc.replace_substring_regex(pc.replace_substring_regex(text, "^true$", "1"), "^false$", "0")
    return pc.replace_substring(text, ",", ".")
