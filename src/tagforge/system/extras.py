"""Optional libraries."""

import shlex
import sys
from importlib.util import find_spec

from tagforge.errors import ToolError

_MODULES = {
    "networks": ("tensorflow", "keras", "qkeras"),
    "jets": ("awkward", "fastjet", "hdf5plugin", "loky", "pyhepmc", "uproot"),
    "simulate": ("awkward", "fastjet", "loky", "pyhepmc", "pythia8mc"),
    "ydf": ("ydf",),
    "cluster": ("distributed",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) is not None for module in _MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    """Call before importing an optional library, so that its absence gets the install command."""
    if extra == "simulate" and sys.version_info >= (3, 14) and not has_extra(extra):
        raise ToolError(
            f"{purpose} needs Pythia, which has no wheel for this Python. Use Python 3.11 to 3.13."
        )
    if not has_extra(extra):
        raise ToolError(
            f"{purpose} needs {', '.join(_MODULES[extra])}. "
            f"Run: {shlex.quote(sys.executable)} -m pip install 'tagforge[{extra}]'"
        )
