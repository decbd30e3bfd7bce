"""Keeps a Numba function as a shared library, since importing Numba would outlast most jobs."""

import contextlib
import ctypes
import hashlib
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tagforge.errors import TagforgeError
from tagforge.system.cache import cache_folder
from tagforge.system.files import atomic_output, scratch_folder
from tagforge.system.process import find_program, run

_ENTRY = "tagforge_entry"
# Numba's code for reporting exceptions refers to these, and such a function raises none.
_NEVER_CALLED = re.compile(r"numba_|NRT_|_?Py")
# Their code lives only as long as they do.
_in_numba: list[Any] = []


def machine_code(name: str, sources: Sequence[Path], compiled: Callable[[], Any], signature: Any) -> Any:
    """The `cfunc` that `compiled` makes of the `sources`, once for each kind of machine."""
    texts = [path.read_bytes() for path in (*sources, Path(__file__))]
    name = f"{name}-{hashlib.sha256(repr((texts, _processor())).encode()).hexdigest()[:16]}.so"
    places = [sources[0].parent / "__pycache__" / name, cache_folder() / name]
    for path in places:
        with contextlib.suppress(OSError, AttributeError):
            return signature((_ENTRY, ctypes.CDLL(str(path.absolute()))))
    _in_numba.append(function := compiled())
    for path in places if (linker := find_program("g++")) else ():
        with contextlib.suppress(OSError, TagforgeError):
            with atomic_output(path, lambda _: True) as scratch:
                _link(function, str(linker), scratch.absolute())
            return signature((_ENTRY, ctypes.CDLL(str(path.absolute()))))
    return signature(function.address)


def _link(function: Any, linker: str, library: Path) -> None:
    from llvmlite import binding as llvm

    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = _ENTRY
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
        (folder / "function.o").write_bytes(machine.emit_object(module))
        (folder / "stubs.c").write_text("".join(stubs))
        command = [
            linker,
            "-shared",
            "-fPIC",
            "-fvisibility=hidden",
            "function.o",
            "-x",
            "c",
            "stubs.c",
            "-o",
            str(library),
        ]
        run(command, cwd=folder, timeout_s=120).check("linking compiled code")


def _processor() -> object:
    """The nodes of a cluster share their files, but not their instruction sets."""
    with contextlib.suppress(OSError, StopIteration), open("/proc/cpuinfo") as lines:
        return next(line for line in lines if line.startswith(("flags", "Features")))
    return tuple(os.uname())
