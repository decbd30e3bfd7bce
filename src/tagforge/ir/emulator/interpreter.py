"""Calls the compiled interpreter."""

import ctypes
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.emulator import opcodes
from tagforge.ir.emulator.program import Program
from tagforge.system.machine_code import machine_code

_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 3)
_CACHE_LINE = 64
_loading = threading.Lock()


class Interpreter:
    """Runs one program on rows of one kind, in any layout with positive strides, from any thread."""

    def __init__(self, program: Program, ports: NDArray, outputs: NDArray, given: int) -> None:
        with _loading:
            self._run = _function(8 * program.pool.itemsize)
        self._program, self._ports, self._outputs, self._given = program, ports, outputs, given
        self._idle: list[tuple[tuple[int, ...], Any]] = []
        self._idle_rows: list[tuple[NDArray, NDArray, Callable[[], int], Any]] = []

    def __call__(self, rows: NDArray, out: NDArray) -> bool:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = self._workspace()
        (row_step, column_step), size = rows.strides, rows.itemsize
        layout = len(rows), row_step // size, column_step // size
        is_done = self._run(*workspace[0], rows.ctypes.data, out.ctypes.data, *layout)
        self._idle.append(workspace)
        return bool(is_done)

    def on_one_row(self, row: NDArray, result: np.dtype) -> NDArray | None:
        """None if a port refuses. Copying a row takes less time than asking NumPy for its address."""
        try:
            held = self._idle_rows.pop()
        except IndexError:
            given, out = np.empty(row.shape, row.dtype), np.empty((1, len(self._outputs)), result)
            workspace = self._workspace()
            addresses = map(ctypes.c_void_p, (*workspace[0], given.ctypes.data, out.ctypes.data))
            # Called without a prototype, it converts no argument.
            bare = ctypes.cast(self._run, ctypes.CFUNCTYPE(ctypes.c_int64))  # type: ignore[arg-type]
            held = given, out, partial(bare, *addresses, *map(ctypes.c_int64, (1, 0, 1))), workspace
        held[0][...] = row
        found = held[1].copy() if held[2]() else None
        self._idle_rows.append(held)
        return found

    def _workspace(self) -> tuple[tuple[int, ...], Any]:
        """The first three arguments of `kernel.run`, and the arrays that they point to."""
        code, pool, size = self._program.code, self._program.pool, self._program.pool.itemsize
        line = _CACHE_LINE // size
        memory = np.empty(self._program.registers * (opcodes.BLOCK + line) + line, pool.dtype)
        registers = memory[-memory.ctypes.data % _CACHE_LINE // size :]
        scratch = np.empty(opcodes.BLOCK + opcodes.WALKED_TOGETHER)
        groups = (code, pool, registers), (self._ports, self._outputs, scratch)
        tables = [np.array([array.ctypes.data for array in group], np.uintp) for group in groups]
        tables.append(
            np.array([len(code), len(self._ports), len(self._outputs), self._given, line], np.int64)
        )
        return tuple(table.ctypes.data for table in tables), (groups, tables)


@cache
def _function(bits: int) -> Callable[..., int]:
    """`kernel.run` for registers of this width."""

    def compiled() -> Any:
        from tagforge.ir.emulator import kernel

        return kernel.compiled(bits)

    sources = [Path(__file__).with_name(name) for name in ("kernel.py", "opcodes.py")]
    return machine_code(f"interpreter{bits}", sources, compiled, _SIGNATURE)
