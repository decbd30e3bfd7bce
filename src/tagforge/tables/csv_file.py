"""CSV files as programs, spreadsheets and people write them."""

import csv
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
from tagforge.tables.csv_layout import EITHER_WAY, SAMPLE_LINES, Layout, find_layout, single_spaced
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
    if layout.separator == " ":
        block = single_spaced(block)
    names = [str(position) for position in range(len(layout.columns))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(block.encode()),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * _BLOCK),
            arrow_csv.ParseOptions(delimiter=layout.separator, newlines_in_values=True),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        table = None
    # A search for one character is many times quicker than one for two.
    has_spaced_quote = '"' in block and f'{layout.separator} "' in block
    has_comment = "#" in block and "\n#" in f"\n{block}"
    if table is None or has_spaced_quote or has_comment:
        table = _uneven_rows(path, block, layout, rows_before)
    columns = [column.combine_chunks() if column.num_chunks != 1 else column.chunk(0) for column in table]
    filled = np.zeros(len(table), dtype=bool)
    for column in columns:
        filled |= to_numpy(pc.utf8_length(pc.utf8_trim_whitespace(column))) > 0
        if filled.all():
            return columns
    return [column.filter(pa.array(filled)) for column in columns]


def _uneven_rows(path: Path, block: str, layout: Layout, rows_before: int) -> pa.Table:
    """The slow way, for comments, spaces before quotes, and empty cells that end some rows but not others."""
    width = len(layout.columns)
    needed = max(k + 1 for k, numeric in enumerate(layout.numeric) if numeric or k == 0)
    reader = csv.reader(io.StringIO(block), delimiter=layout.separator, skipinitialspace=True)
    rows: list[list[str]] = []
    for cells in reader:
        if not "".join(cells).strip() or (cells[0].startswith("#") and len(cells) != width):
            continue
        if len(cells) < needed or "".join(cells[width:]).strip():
            raise InputError(
                f"{path}: row {rows_before + len(rows) + 1} ({layout.separator.join(cells)[:60]!r}) has "
                f"{len(cells)} cells and the header {width}. Complete or remove it."
            )
        rows.append(cells[:width] + [""] * (width - len(cells)))
    return pa.table({str(k): pa.array([row[k] for row in rows], pa.string()) for k in range(width)})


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
