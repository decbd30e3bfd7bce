"""Optional libraries."""

import shlex
import sys
from importlib.util import find_spec

from tagforge.errors import ToolError

_MODULES = {
    "networks": ("tensorflow", "keras", "qkeras"),
    "jets": ("awkward", "fastjet", "hdf5plugin", "loky", "pyhepmc", "uproot"),
    "simulate": ("awkward", "fastjet", "loky", "pyhepmc", "pythia8mc"),
    "cluster": ("distributed",),
}


def has_extra(extra: str) -> bool:
    return all(find_spec(module) is not None for module in _MODULES[extra])


def require_extra(extra: str, purpose: str) -> None:
    """Call before importing an optional library, so that its absence gets the install command."""
    if not has_extra(extra):
        raise ToolError(
            f"{purpose} needs {', '.join(_MODULES[extra])}. "
            f"Run: {shlex.quote(sys.executable)} -m pip install 'tagforge[{extra}]'"
        )
