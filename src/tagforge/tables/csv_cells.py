"""Numbers as spreadsheets and people write them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrow import to_arrow, to_numpy
from tagforge.tables.csv_layout import EITHER_WAY, CsvLayout
from tagforge.tables.source import folded

_MAY_BE_TEXT = ("label", "process", "event")
_DECIMAL = r"^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf|infinity)$"
_GROUPED = r"^[-+]?[1-9]\d{0,2}((%s\d{3})+%s\d*|(%s\d{3}){2,})$"
_SPACED = r"^[-+]?[1-9]\d{0,2}(['\x{a0}\x{202f} ]\d{3})+([.,]\d*)?$"


def read_cells(
    path: Path, cells: list[pa.Array], layout: CsvLayout, positions: Sequence[int], rows_before: int
) -> list[NDArray]:
    """`cells` has every column as text. Blank rows are left out."""
    filled = np.zeros(len(cells[0]), dtype=bool)
    for column in cells:
        if not filled.all():
            filled |= to_numpy(pc.utf8_length(pc.utf8_trim_whitespace(column))) > 0
    return [_column(path, cells[k].filter(to_arrow(filled)), layout, k, rows_before) for k in positions]


def _column(path: Path, cells: pa.Array, layout: CsvLayout, position: int, rows_before: int) -> NDArray:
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
