"""The files beside a model file that hold its weights. Finding them must be quick, and needs no importer."""

import os
import re
from pathlib import Path

_HEAD_BYTES = 4096
_ARCHITECTURE = re.compile(rb'"class_name"\s*:')
# In an ONNX file: the key of a tensor that is stored apart, then its value with that one's length.
_EXTERNAL_DATA = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")
_MOST_ONNX_BYTES = 1 << 30


def is_keras_architecture(path: Path) -> bool:
    head = _head(path)
    return head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") and bool(_ARCHITECTURE.search(head))


def companions(path: Path, weights: str | os.PathLike | None = None) -> list[Path]:
    """`weights` if given. Else those of a Keras architecture under a usual name, or ONNX's external data."""
    if weights is not None:
        return [Path(weights)]
    if is_keras_architecture(path):
        usual = (path.with_name(path.stem + ending) for ending in ("_weights.h5", ".weights.h5"))
        return [beside for beside in usual if beside.is_file()]
    data = _head(path, _MOST_ONNX_BYTES) if _head(path).startswith(b"\x08") else b""
    names = {data[found.end() : found.end() + found[1][0]] for found in _EXTERNAL_DATA.finditer(data)}
    return [beside for name in sorted(names) if os.path.isfile(beside := path.parent / os.fsdecode(name))]


def _head(path: Path, size: int = _HEAD_BYTES) -> bytes:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(min(size, path.stat().st_size))
