"""Keeps the interpreter as a shared library, which loads at once. Importing Numba would outlast most jobs."""

import contextlib
import ctypes
import hashlib
import os
import re
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import TagforgeError
from tagforge.ir.emulator import opcodes
from tagforge.ir.emulator.program import Program
from tagforge.system.cache import cache_folder
from tagforge.system.files import atomic_output, scratch_folder
from tagforge.system.process import find_program, run

_HERE = Path(__file__).parent
_ENTRY = "tagforge_interpreter"
# Numba's code for reporting exceptions refers to these, and the interpreter raises none.
_NEVER_CALLED = re.compile(r"numba_|NRT_|_?Py")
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
    """`kernel.run` for registers of this width. It is compiled once for each kind of machine."""
    sources = [(_HERE / name).read_bytes() for name in ("kernel.py", "opcodes.py", "machine_code.py")]
    name = f"interpreter{bits}-{hashlib.sha256(repr((sources, _processor())).encode()).hexdigest()[:16]}.so"
    places = [_HERE / "__pycache__" / name, cache_folder() / name]
    for path in places:
        with contextlib.suppress(OSError, AttributeError):
            return _SIGNATURE((_ENTRY, ctypes.CDLL(str(path.absolute()))))
    for path in places if (linker := find_program("g++")) else ():
        with contextlib.suppress(OSError, TagforgeError):
            with atomic_output(path, lambda _: True) as scratch:
                _link(bits, str(linker), scratch.absolute())
            return _SIGNATURE((_ENTRY, ctypes.CDLL(str(path.absolute()))))
    return _SIGNATURE(_in_numba(bits).address)


@cache
def _in_numba(bits: int) -> Any:
    from tagforge.ir.emulator.kernel import compiled

    return compiled(bits)


def _link(bits: int, linker: str, library: Path) -> None:
    from llvmlite import binding as llvm

    module = llvm.parse_assembly(_in_numba(bits).inspect_llvm())
    module.get_function(_in_numba(bits).native_name).name = _ENTRY
    missing = [each.name for each in (*module.functions, *module.global_variables) if each.is_declaration]
    stubs = (f"void {name}(void) {{ __builtin_trap(); }}\n" for name in missing if _NEVER_CALLED.match(name))
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        llvm.get_host_cpu_name(),
        llvm.get_host_cpu_features().flatten(),
        opt=3,
        reloc="pic",
        codemodel="small",
    )
    with scratch_folder() as folder:
        (folder / "interpreter.o").write_bytes(machine.emit_object(module))
        (folder / "stubs.c").write_text("".join(stubs))
        command = [
            linker,
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "interpreter.o",
            "-x",
            "c",
            "stubs.c",
            "-o",
            str(library),
        ]
        run(command, cwd=folder, timeout_s=120).check("linking the emulator")


def _processor() -> object:
    """The nodes of a cluster share their files, but not their instruction sets."""
    with contextlib.suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        return next(line for line in lines if line.startswith(("flags", "Features")))
    return tuple(os.uname())
