"""Universal Binary JSON, as XGBoost writes it. XGBoost's own reader can crash on a damaged file."""

from typing import Any

import numpy as np

MAX_NESTING = 32

_NUMBERS = {
    marker.encode(): np.dtype(dtype)
    for marker, dtype in zip("iUIlLdD", ("i1", "u1", ">i2", ">i4", ">i8", ">f4", ">f8"), strict=True)
}
_LITERALS = {b"Z": None, b"T": True, b"F": False}


def looks_like_ubjson(start: bytes) -> bool:
    return start[:1] == b"{" and start[1:2] in _NUMBERS


def loads(data: bytes) -> Any:
    """Typed arrays become NumPy arrays. Raises ValueError."""
    reader = _Reader(data)
    return reader.value(reader.take(1), 0)


class _Reader:
    def __init__(self, data: bytes) -> None:
        self.data = data
        self.at = 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self.data) - self.at:
            raise ValueError("it ends too early")
        self.at += count
        return self.data[self.at - count : self.at]

    def skip(self, marker: bytes) -> bool:
        found = self.data.startswith(marker, self.at)
        self.at += found
        return found

    def number_type(self) -> np.dtype:
        marker = self.take(1)
        if marker not in _NUMBERS:
            raise ValueError(f"byte {self.at} should start a number")
        return _NUMBERS[marker]

    def length(self) -> int:
        return int.from_bytes(self.take(self.number_type().itemsize))

    def text(self) -> str:
        return self.take(self.length()).decode()

    def value(self, marker: bytes, depth: int) -> Any:
        if depth > MAX_NESTING:
            raise ValueError(f"it nests deeper than {MAX_NESTING} levels")
        if marker in _NUMBERS:
            return np.frombuffer(self.take(_NUMBERS[marker].itemsize), _NUMBERS[marker]).item()
        if marker in _LITERALS:
            return _LITERALS[marker]
        if marker == b"S":
            return self.text()
        if marker == b"[":
            return self.array(depth + 1)
        if marker == b"{":
            members = {}
            while not self.skip(b"}"):
                key = self.text()
                members[key] = self.value(self.take(1), depth + 1)
            return members
        raise ValueError(f"byte {self.at} starts no value")

    def array(self, depth: int) -> Any:
        if self.skip(b"$"):
            dtype = self.number_type()
            if not self.skip(b"#"):
                raise ValueError(f"the array at byte {self.at} has no length")
            return np.frombuffer(self.take(self.length() * dtype.itemsize), dtype)
        if self.skip(b"#"):
            return [self.value(self.take(1), depth) for _ in range(self.length())]
        items = []
        while not self.skip(b"]"):
            items.append(self.value(self.take(1), depth))
        return items
