"""Functions that Numba compiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import entrypoints
from numba.core.compiler_lock import global_compiler_lock


def jit(*signature: Any, **options: Any) -> Callable[[Any], Any]:
    """`numba.njit` that releases the GIL, and keeps the machine code if a folder for it can be written."""
    njit: Any = partial(numba.njit, nogil=True, **options)

    def decorate(function: Any) -> Any:
        try:
            compiled = _without_extensions(njit(*signature, cache=True), function)
        except RuntimeError:
            # No folder is writable, as in some containers.
            compiled = _without_extensions(njit(*signature), function)
        # Numba calls this when a function without a signature meets new types.
        if on_first_call := getattr(compiled, "_compile_for_args", None):
            compiled._compile_for_args = partial(_without_extensions, on_first_call)
        return compiled

    return decorate


def _without_extensions(load: Callable[..., Any], *arguments: Any) -> Any:
    """Before it loads any code, Numba imports its extensions for Awkward and Vector, if they are installed.

    That takes longer than all the rest, and our functions use none. The user's own still get them.
    """
    with global_compiler_lock:
        import_extensions, entrypoints.init_all = entrypoints.init_all, lambda: None
        try:
            return load(*arguments)
        finally:
            entrypoints.init_all = import_extensions
