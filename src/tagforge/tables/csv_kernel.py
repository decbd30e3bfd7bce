"""The compiled reader of CSV rows that hold plain numbers. It gives up on anything else.

Nothing is allocated or raised, so that the machine code runs without Numba.
"""

from typing import Any

import numba
import numpy as np
from numba import carray, uint64
from numba.extending import register_jitable

_ANY = 1 << 40
_NEW_LINE, _RETURN, _QUOTE, _HASH, _PLUS, _MINUS, _POINT, _ZERO, _E = b'\n\r"#+-.0e'
# These are all the powers of ten that a double holds exactly.
_POWERS = 10.0 ** np.arange(23)
_MOST_DIGITS = 18
_compiled = register_jitable(error_model="numpy", forceinline=True)


@_compiled
def _digits(text: Any, at: Any, number: Any) -> tuple[Any, Any]:
    """The place behind the digits that follow, and `number` with them appended."""
    while _ZERO <= text[at] <= _ZERO + 9:
        number = number * uint64(10) + uint64(text[at] - _ZERO)
        at += uint64(1)
    return at, number


@_compiled
def _halves(x: float) -> tuple[float, float]:
    spread = x * (2.0**27 + 1)
    high = spread - (spread - x)
    return high, x - high


@_compiled
def _nearest(number: np.int64, exponent: np.int64) -> float:
    """The double nearest to number × 10**exponent, or NaN where that is not certain."""
    if abs(exponent) >= len(_POWERS):
        return np.nan
    rounded, power = float(number), _POWERS[uint64(abs(exponent))]
    if number < 1 << 53:
        return rounded * power if exponent > 0 else rounded / power
    if exponent > 0:
        return np.nan
    # Dekker's exact product gives what the division left over.
    quotient = rounded / power
    (a, b), (c, d), product = _halves(quotient), _halves(power), quotient * power
    error = a * c - product + a * d + b * c + b * d
    rest = (rounded - product - error + float(number - np.int64(rounded))) / power
    below, above = quotient + rest * (1 - 2.0**-30), quotient + rest * (1 + 2.0**-30)
    return below if below == above else np.nan


@_compiled
def _number(text: Any, start: Any) -> tuple[Any, float]:
    """The place behind the number, and its value or NaN."""
    one, is_negative = uint64(1), text[start] == _MINUS
    first = start + uint64(is_negative)
    at, number = _digits(text, first, uint64(0))
    count, exponent = np.int64(at - first), np.int64(0)
    if text[at] == _POINT:
        point = at + one
        at, number = _digits(text, point, number)
        exponent = -np.int64(at - point)
        count -= exponent
    if count == 0:
        return at, np.nan
    while count > _MOST_DIGITS and (text[first] == _ZERO or text[first] == _POINT):
        first, count = first + one, count - (text[first] == _ZERO)
    if text[at] | 32 == _E:
        sign = text[at + one]
        first = at + one + uint64(sign == _MINUS or sign == _PLUS)  # noqa: SIM109
        at, power = _digits(text, first, uint64(0))
        if at == first or at > first + uint64(3):
            return at, np.nan
        exponent += -np.int64(power) if sign == _MINUS else np.int64(power)
    value = _nearest(np.int64(number), exponent) if count <= _MOST_DIGITS else np.nan
    return at, -value if is_negative else value


def read(content: Any, size: int, separator: int, places: Any, width: int, out: Any) -> int:
    """The number of rows, or −1. The last byte is a line break.

    Each of the `width` columns goes to `out` from its entry of `places` on, unless that is negative.
    """
    text, values, at, rows = carray(content, _ANY), carray(out, _ANY), uint64(0), 0
    while at < uint64(size):
        if text[at] == _NEW_LINE or text[at] == _RETURN:
            at += uint64(1)
            continue
        for column in range(width):
            if places[column] >= 0:
                at, value = _number(text, at)
                if np.isnan(value):
                    return -1
                values[uint64(places[column] + rows)] = value
            else:
                while text[at] != separator and text[at] not in (_NEW_LINE, _RETURN, _QUOTE, _HASH):
                    at += uint64(1)
            if text[at] not in (_NEW_LINE, _RETURN) if column == width - 1 else text[at] != separator:
                return -1
            at += uint64(1)
        rows += 1
    return rows


def compiled() -> Any:
    pointer, whole = numba.types.CPointer, numba.int64
    signature = whole(pointer(numba.uint8), whole, whole, pointer(whole), whole, pointer(numba.float64))
    return numba.cfunc(signature, error_model="numpy")(read)
