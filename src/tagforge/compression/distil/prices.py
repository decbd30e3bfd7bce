"""What each part of a student costs in LUTs, and the word lengths that are worth it.

A *price* is the loss, in nats per row, that one LUT must save to earn its place.
"""

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.fitting import Quadratic
from tagforge.compression.distil.student import Student

LUTS_PER_TERM_BIT = 0.7
_LUTS_PER_UNIT = 4.0
_LUTS_PER_UNIT_BIT = 1.6
_DIGITS_PER_WEIGHT = 1.2
_MOST_UNIT_BITS = 8


def best_step(gain: NDArray, luts_per_bit: NDArray | float, price: float) -> NDArray[np.float64]:
    """The step at which one more bit costs what it saves. Rounding adds step**2 / 12 of variance."""
    return np.sqrt(12 * price * luts_per_bit / (np.log(2) * gain))


def best_scales(student: Student, sum_gains: NDArray, price: float) -> NDArray[np.float64]:
    return np.where(student.scales > 0, student.scales, 1 / best_step(sum_gains, LUTS_PER_TERM_BIT, price))


def with_unit_words(student: Student, quadratic: Quadratic, price: float) -> Student:
    """Choose the word of each unit whose readers are still free."""
    student = student.copy()
    units = slice(student.n_inputs, None)
    readers = student.weights[:, units] != 0
    step = best_step(
        quadratic.source_gains[units], _LUTS_PER_UNIT_BIT + LUTS_PER_TERM_BIT * readers.sum(axis=0), price
    )
    height = np.ptp(student.knots, axis=1) + 1e-9
    bits = np.clip(np.round(np.log2(height / step + 1)), 1, _MOST_UNIT_BITS)
    is_open = ~readers[student.scales > 0].any(axis=0)
    student.bits[units] = np.where(is_open, bits, student.bits[units])
    student.steps[units] = np.where(is_open, height / (2**bits - 0.5), student.steps[units])
    return student


def weight_luts(size: NDArray, source_bits: NDArray) -> NDArray[np.float64]:
    """The expected cost of a weight that is not yet rounded, with its rounding noise counted as LUTs.

    `size` is the weight in steps of the sum per step of the source.
    """
    bits = np.clip(source_bits + np.log2(np.abs(size) + 1e-30), 1, source_bits)
    return LUTS_PER_TERM_BIT * (_DIGITS_PER_WEIGHT * bits + 0.5 / np.log(2))


def source_luts(student: Student) -> NDArray[np.float64]:
    return np.append(
        [code.luts for code in student.codes],
        _LUTS_PER_UNIT + _LUTS_PER_UNIT_BIT * student.bits[student.n_inputs :],
    )


def edge_luts(student: Student, scales: NDArray[np.float64]) -> NDArray[np.float64]:
    """Rows × sources."""
    sizes = student.weights * scales[:, None] * student.steps
    return weight_luts(sizes, student.bits) * (student.weights != 0)


TABLE_SIZES = (18, 34, 50, 58, 130, 250)


def table_luts(entries: int, bits: int) -> float:
    """With the logic that saturates its index."""
    size = int(np.searchsorted(TABLE_SIZES, entries))
    return (1.5, 2, 3, 4, 4, 5)[size] + bits * (1, 1, 1, 1, 3, 5)[size]
