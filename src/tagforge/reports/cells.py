"""Rows of cells, as a table for the terminal or as CSV that people open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any


def aligned(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> list[str]:
    """The columns from `numbers_from` on are set to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.ljust] * len(widths[:numbers_from]) + [str.rjust] * len(widths)
    return [
        "  ".join(pad(cell, width) for cell, width, pad in zip(row, widths, pads, strict=False)).rstrip()
        for row in rows
    ]


def write_csv(path: Path, rows: Iterable[Iterable[Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_as_text, row) for row in rows)


def _as_text(value: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
