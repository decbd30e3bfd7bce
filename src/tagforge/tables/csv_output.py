"""Fixed-point words as CSV rows of exact decimal numbers."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_NO_CHARACTER = 0
_ZERO = ord("0")


def exact_rows(words: NDArray[np.int64], fracs: Sequence[int]) -> bytes:
    """Column k is worth 2**-fracs[k] per unit. Every digit is printed, without exponents or padding."""
    if not len(words):
        return b""
    ends = [","] * (len(fracs) - 1) + ["\n"]
    cells = [_cells(column, frac, end) for column, frac, end in zip(words.T, fracs, ends, strict=True)]
    return np.hstack(cells).tobytes().translate(None, bytes([_NO_CHARACTER]))


def _cells(words: NDArray[np.int64], frac: int, end: str) -> NDArray[np.uint8]:
    """Rows × places. A score has far fewer values than a table has rows, so each is spelled once."""
    low, high = int(words.min()), int(words.max())
    if 2 * (high - low + 1) <= len(words):
        return _cells(np.arange(low, high + 1), frac, end).take(words - low, axis=0)
    return np.column_stack([*_characters(words, frac), np.full(len(words), ord(end), np.uint8)])


def _characters(words: NDArray, frac: int) -> list[NDArray]:
    """One array per place in the text, with one character or none for each word."""

    def place(shown: NDArray | bool, character: NDArray | int) -> NDArray:
        return (shown * character).astype(np.uint8)  # type: ignore[union-attr]

    # Python's integers take over where ten times a fraction, or the whole part, could pass 63 bits.
    size = np.abs(words if -9 <= frac <= 59 else words.astype(object))
    whole, fraction = (size >> frac, size & (1 << frac) - 1) if frac > 0 else (size << -frac, size * 0)
    digits = [place(True, whole % 10 + _ZERO)]
    while (whole := whole // 10).any():
        digits.append(place(whole > 0, whole % 10 + _ZERO))
    places = [place(words < 0, ord("-")), *reversed(digits), place(fraction > 0, ord("."))]
    while fraction.any():
        fraction = fraction * 10
        places.append(place(fraction > 0, (fraction >> frac) + _ZERO))
        fraction &= (1 << frac) - 1
    return places
