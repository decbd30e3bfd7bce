"""From a generic anti-QCD jet tagger to verified Level-1 trigger firmware.

Each command has a function of the same name here. It is imported on first use.
"""

from importlib import import_module
from typing import Any

from tagforge import errors

_EXPORTS = {
    "TagforgeError": "errors",
    "InputError": "errors",
    "ToolError": "errors",
    "CheckError": "errors",
    "TableFile": "tables.choice",
    "build": "flow.build",
    "predict": "flow.predict",
    "verify": "flow.verify",
    "report": "flow.report.run",
    "synth": "flow.synth.run",
    "board": "flow.board",
    "verify_capture": "flow.board",
    "sweep": "flow.sweep.run",
    "simulate": "jets.simulation.run",
    "features": "jets.feature_table",
    "train": "flow.train",
    "study": "studies.run",
}
__all__ = list(_EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in _EXPORTS:
        raise AttributeError(f"module 'tagforge' has no attribute {name!r}")
    found = getattr(import_module(f"tagforge.{_EXPORTS[name]}"), name)
    globals()[name] = found if isinstance(found, type) else errors.with_keywords()(found)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
