"""Long CSV files of plain numbers, at twice the speed of Arrow and with the same bits."""

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.system.machine_code import machine_code
from tagforge.tables.csv_layout import CsvLayout

_WHOLE, _ADDRESS = ctypes.c_int64, ctypes.c_void_p
_SIGNATURE = ctypes.CFUNCTYPE(_WHOLE, ctypes.c_char_p, _WHOLE, _WHOLE, _ADDRESS, _WHOLE, _ADDRESS)


def plain_numbers(block: bytes, layout: CsvLayout, positions: Sequence[int]) -> list[NDArray] | None:
    """The columns of whole rows, or None if any cell or row needs a closer look."""
    if layout.separator == " " or not block.endswith((b"\n", b"\r")):
        return None
    width, wanted = len(layout.columns), sorted(set(positions))
    # Each cell ends in one byte and each number has another. One more row may be begun.
    most_rows = len(block) // (width + len(wanted)) + 1
    values, places = np.empty((len(wanted), most_rows)), np.full(width, -1)
    places[wanted] = most_rows * np.arange(len(wanted))
    rows = _kernel()(block, len(block), ord(layout.separator), places.ctypes.data, width, values.ctypes.data)
    return None if rows < 0 else [values[places[k] // most_rows, :rows] for k in positions]


@cache
def _kernel() -> Any:
    def compiled() -> Any:
        from tagforge.tables import csv_kernel

        return csv_kernel.compiled()

    return machine_code("csv", [Path(__file__).with_name("csv_kernel.py")], compiled, _SIGNATURE)
