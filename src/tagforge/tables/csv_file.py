"""CSV files as programs, spreadsheets and people write them."""

import io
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
from tagforge.tables.opening import unpacked
from tagforge.tables.source import Source

MAX_LINE = 1 << 20
_BLOCK = 1 << 23


@contextmanager
def open_source(table: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    path = Path(table)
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
                columns = _columns(path, block, layout, positions, rows)
                rows += len(columns[0])
                yield columns

        yield Source(layout.columns, layout.numeric, chunks, may_nest=False)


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


def _columns(
    path: Path, block: str, layout: CsvLayout, positions: Sequence[int], rows_before: int
) -> list[NDArray]:
    content, names = (
        tidied(block, layout.separator).encode() or b"\n",
        [*map(str, range(len(layout.columns)))],
    )
    uneven = []

    def skip_if_blank(row: arrow_csv.InvalidRow) -> str:
        if row.text.strip(f" \t{layout.separator}"):
            uneven.append(row)
        return "error" if uneven else "skip"

    def read(wanted: Sequence[str], kind: pa.DataType) -> list[pa.Array]:
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * _BLOCK),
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
        with suppress(pa.ArrowInvalid):
            return [*map(to_numpy, read([names[position] for position in positions], pa.float64()))]
    # Imported late, as plain numbers do without it.
    from tagforge.tables.csv_cells import read_cells

    try:
        cells = read(names, pa.string())
    except pa.ArrowInvalid:
        for row in uneven[:1]:
            raise InputError(
                f"{path}: row {rows_before + row.number} ({row.text[:60]!r}) has {row.actual_columns} cells "
                f"and the header {len(names)}. Complete or remove it."
            ) from None
        raise
    return read_cells(path, cells, layout, positions, rows_before)
