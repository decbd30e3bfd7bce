"""CSV files as programs, spreadsheets and people write them."""

import io
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.csv as arrow_csv
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrow import to_numpy
from tagforge.tables.choice import TableFile
from tagforge.tables.csv_layout import SAMPLE_LINES, CsvLayout, find_layout, tidied
from tagforge.tables.csv_numbers import plain_numbers
from tagforge.tables.opening import unpacked
from tagforge.tables.source import Source

MAX_LINE = 1 << 20
_BLOCK = 1 << 21
# For a shorter file, compiling the reader of plain numbers would not pay, though it is done only once.
_LONG_FILE = 1 << 23
_LINE = re.compile(rb"[^\r\n]*(\r\n?|\n)|[^\r\n]+")


@contextmanager
def open_source(table: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    path = Path(table)
    with _text(unpacked(path), "utf-8-sig") as file:
        head = list(islice(iter(lambda: _line(path, file), ""), SAMPLE_LINES))
        if any("\0" in line for line in head):
            raise InputError(
                f"{path}: is not Parquet, ROOT, HDF5, NPZ or UTF-8 text. "
                "From a spreadsheet, save as CSV UTF-8."
            )
    layout = find_layout(path, head, wanted)

    def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
        rows, is_long = 0, path.stat().st_size > _LONG_FILE
        with unpacked(path) as file:
            for block in _below_header(_blocks(path, file), layout.header_lines):
                columns = _columns(path, block, layout, positions, rows, is_long)
                rows += len(columns[0])
                yield columns

    yield Source(layout.columns, layout.numeric, chunks, may_nest=False)


def _text(file: IO[bytes], encoding: str = "utf-8") -> IO[str]:
    return io.TextIOWrapper(file, encoding=encoding, errors="replace")


def _line(path: Path, file: IO[str]) -> str:
    line = file.readline(MAX_LINE)
    _require_short(path, len(line))
    return line


def _require_short(path: Path, length: int) -> None:
    if length >= MAX_LINE:
        raise InputError(
            f"{path}: has a line of over {MAX_LINE} characters. Give a table with a row per line."
        )


def _blocks(path: Path, file: IO[bytes]) -> Iterator[bytes]:
    """Whole rows: a line break inside quotes ends no block."""
    rest = b""
    while len(more := file.read(_BLOCK)) == _BLOCK:
        content = rest + more
        # Its last byte may be the first half of a line break.
        end = last = _line_start(content, len(content) - 1)
        _require_short(path, len(content) - last)
        quotes = content.count(b'"', 0, end) if b'"' in content else 0
        while quotes % 2 and last - end < MAX_LINE:
            start = _line_start(content, end - 1)
            end, quotes = start, quotes - content.count(b'"', start, end)
        end = last if quotes % 2 else end
        rest = content[end:]
        if end:
            yield content[:end]
    yield rest + more


def _line_start(content: bytes, before: int) -> int:
    start = content.rfind(b"\n", 0, before) + 1
    return start or content.rfind(b"\r", 0, before - content.startswith(b"\n", before)) + 1


def _below_header(blocks: Iterator[bytes], lines: int) -> Iterator[bytes]:
    for block in blocks:
        start = 0
        for line in islice(_LINE.finditer(block), lines):
            start, lines = line.end(), lines - 1
        if start < len(block):
            yield block[start:]


def _columns(
    path: Path, block: bytes, layout: CsvLayout, positions: Sequence[int], rows_before: int, is_long: bool
) -> list[NDArray]:
    names = [*map(str, range(len(layout.columns)))]
    uneven = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t{layout.separator}"):
            uneven.append(row)
        return "error" if uneven else "skip"

    def tidy() -> bytes:
        return tidied(_text(io.BytesIO(block)).read(), layout.separator).encode() or b"\n"

    def read(content: bytes, wanted: Sequence[str], kind: pa.DataType) -> list[pa.Array]:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            arrow_csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=skip_if_blank
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, kind),
                include_columns=wanted,
                null_values=[],
                check_utf8=False,
            ),
        )
        return [column.combine_chunks() if column.num_chunks != 1 else column.chunk(0) for column in table]

    if "," not in layout.marks and all(layout.numeric[position] for position in positions):
        if is_long and (columns := plain_numbers(block, layout, positions)):
            return columns
        with suppress(pa.ArrowInvalid):
            return [*map(to_numpy, read(tidy(), [names[k] for k in positions], pa.float64()))]
    # Imported late, as plain numbers do without it.
    from tagforge.tables.csv_cells import read_cells

    try:
        cells = read(tidy(), names, pa.string())
    except pa.ArrowInvalid:
        for row in uneven[:1]:
            raise InputError(
                f"{path}: row {rows_before + row.number} ({row.text[:60]!r}) has {row.actual_columns} cells "
                f"and the header {len(names)}. Complete or remove it."
            ) from None
        raise
    return read_cells(path, cells, layout, positions, rows_before)
