"""Functions that Numba compiles."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def jit(*signature: Any, **options: Any) -> Callable[[Any], Any]:
    """`numba.njit` that releases the GIL, and keeps the machine code if a folder for it can be written."""

    njit: Any = partial(numba.njit, *signature, nogil=True, **options)

    def decorate(function: Any) -> Any:
        try:
            return njit(cache=True)(function)
        except RuntimeError:
            # No folder is writable, as in some containers.
            return njit()(function)

    return decorate
