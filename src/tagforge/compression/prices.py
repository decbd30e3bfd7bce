"""What the parts of a student cost, for the many steps of a search that cannot wait for the compiler.

A *price* is the loss, in nats per row, that one LUT must save to earn its place.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]

# A three-input adder takes one LUT to remove two bits from a sum.
LUTS_PER_TERM_BIT = 0.6
# The rounding noise that is worth leaving costs as much as this many bits.
NOISE_BITS = 0.5 / np.log(2)


def best_step(gain: Array, price: Array | float) -> Array:
    """The step of a term at which one more bit costs what it saves. `gain` is the loss's curvature."""
    return np.sqrt(12 * price * LUTS_PER_TERM_BIT / (np.log(2) * gain))


def term_luts(steps: ArrayLike) -> Array:
    """A term of a sum that spans so many best steps, with its rounding noise counted as LUTs."""
    return LUTS_PER_TERM_BIT * (np.log2(np.maximum(steps, 2)) + NOISE_BITS)


def bit_luts(address_bits: ArrayLike) -> Array:
    """One bit of a table's entries. Two of five address bits share a LUT, and wide ones take several."""
    return 2.0 ** (np.maximum(address_bits, 5) - 6)


def signed_digits(values: NDArray, count: int, step: ArrayLike = 0.0) -> Array:
    """Entry n holds the signed power of two, or 0, that comes closest to what the first n leave over."""
    digits = np.zeros((count, *values.shape))
    for n in range(count):
        rest = values - digits.sum(axis=0)
        power = np.maximum(np.ldexp(0.5, np.frexp(rest * (4 / 3))[1]), step)
        digits[n] = np.copysign(power, rest) * (np.abs(rest) > np.asarray(step) / 2)
    return digits
