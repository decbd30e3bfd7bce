"""Removes the neurons, inputs, weights and signal bits that are worth less than their LUTs."""

import math

import numpy as np

from tagforge.compression.prices import LUTS_PER_TERM_BIT
from tagforge.compression.qat.curvature import Curvature, WeightFixer
from tagforge.compression.qat.student import Array, Student
from tagforge.ir.ops import Words

_DIGITS_PER_WEIGHT = 1.5
_LUTS_PER_NEURON_BIT = 2.0
# Second-order estimates hold for small changes only, so the rest waits until after more training.
_MOST_PER_ROUND = 0.15
_FEWEST_BITS = 2


def rough_luts(student: Student) -> float:
    total = 0.0
    for depth, layer in enumerate(student.layers):
        total += _weight_luts(student, depth) @ layer.used.sum(axis=1)
        total += _own_luts(student, depth) @ layer.used.any(axis=1)
    return float(total)


def prune(student: Student, curvatures: list[Curvature], price: float) -> bool:
    """Returns whether all is gone that is not worth its LUTs."""
    is_done = True
    for depth, layer in reversed(list(enumerate(student.layers))):
        _drop_unread(student)
        fixer, weight_luts = WeightFixer(layer, curvatures[depth]), _weight_luts(student, depth)
        source_luts = _own_luts(student, depth)
        if depth:
            source_luts += _weight_luts(student, depth - 1) @ student.layers[depth - 1].used
        allowance = math.ceil(_MOST_PER_ROUND * layer.used.sum())
        while layer.used.sum() > 1:
            harm, readers = fixer.harm(0.0), layer.used.sum(axis=1)
            singly = np.where(layer.used, harm / weight_luts[:, None], np.inf)
            wholly = harm.sum(axis=1) / (source_luts + readers * weight_luts)
            wholly[(readers == 0) | (readers == readers.sum())] = np.inf
            if min(singly.min(), wholly.min()) >= price:
                break
            if allowance <= 0:
                is_done = False
                break
            if wholly.min() <= singly.min():
                row = int(wholly.argmin())
                neurons = np.flatnonzero(layer.used[row]).tolist()
            else:
                row, neuron = divmod(int(singly.argmin()), singly.shape[1])
                neurons = [neuron]
            for neuron in neurons:
                fixer.fix(row, neuron, 0.0)
            allowance -= len(neurons)
    _drop_unread(student)
    return is_done


def shorten(student: Student, curvatures: list[Curvature], words: Words, price: float) -> None:
    """Take a bit from each signal for which the LUTs are worth more than the added rounding noise."""
    for depth, layer in enumerate(student.layers):
        readers = layer.used.sum(axis=1)
        # Steps of 2 in place of 1 add a variance of 3/12, and the loss rises by half of that.
        harm = curvatures[depth].input_gains / 8
        saved = readers * _DIGITS_PER_WEIGHT * LUTS_PER_TERM_BIT
        if depth:
            bits = student.input_bits(depth)
            shorter = (harm < price * (saved + _LUTS_PER_NEURON_BIT)) & (bits > _FEWEST_BITS)
            scales = (2.0 ** (bits - shorter) - 1) / (2.0**bits - 1)
            student.layers[depth - 1].weights *= scales
            student.layers[depth - 1].bits = bits - shorter
            layer.weights[:-1] /= scales[:, None]
            continue
        for k, code in enumerate(student.codes):
            if not readers[k] or code.precision <= _FEWEST_BITS:
                continue
            # A logarithm rounds twice: its table's index, then its entries.
            noise = 1.7 if code.is_logarithm else 1.0
            if harm[k] * noise < price * (saved[k] + code.luts - code.coarser().luts):
                student.codes[k], column = code.coarser(), words[:, student.columns[k]]
                layer.weights[-1] += layer.weights[k] * np.mean(
                    code.of(column) - 2 * student.codes[k].of(column)
                )
                layer.weights[k] *= 2


def _weight_luts(student: Student, depth: int) -> Array:
    return student.input_bits(depth) * _DIGITS_PER_WEIGHT * LUTS_PER_TERM_BIT


def _own_luts(student: Student, depth: int) -> Array:
    """What each input of a layer costs besides its weights."""
    if depth:
        return student.input_bits(depth) * _LUTS_PER_NEURON_BIT
    return np.array([code.luts for code in student.codes], dtype=np.float64)


def _drop_unread(student: Student) -> None:
    for layer, following in zip(student.layers[-2::-1], student.layers[:0:-1], strict=True):
        unread = ~following.used.any(axis=1)
        layer.weights[:, unread], layer.free[:, unread] = 0, False
        following.free[:-1][unread] = False
