"""Gives each weight its own few signed binary digits. Every digit is one term of its neuron's sum."""

import math

import numpy as np

from tagforge.compression.qat.curvature import Bend
from tagforge.compression.qat.student import Array, Student
from tagforge.compression.qat.surgery import Surgeon
from tagforge.compression.qat.thinning import LUTS_PER_TERM_BIT

_MOST_DIGITS = 6
_LEAST_SCORE_FRAC = 4


def fix_weights(student: Student, bends: list[Bend], lut_worth: float, share: float) -> None:
    """Fix that `share` of each layer's free weights, first those that lie closest to a cheap value."""
    for depth, layer in enumerate(student.layers):
        surgeon = Surgeon(layer, bends[depth])
        digit_worth = lut_worth * LUTS_PER_TERM_BIT * student.input_bits(depth)[:, None]
        step = 2.0 ** (1 - student.finest_fracs(depth))
        for _ in range(math.ceil(share * layer.free[:-1].sum())):
            values = _approximations(layer.weights[:-1], step)
            costs = surgeon.harm(values) / digit_worth + np.arange(len(values))[:, None, None]
            costs[:, ~layer.free[:-1]] = np.inf
            digits, row, neuron = np.unravel_index(costs.argmin(), costs.shape)
            surgeon.fix(int(row), int(neuron), values[digits, row, neuron])


def fix_biases(student: Student) -> None:
    """Hidden biases go midway between two steps of their sums, so that no rounding is a tie."""
    for depth, layer in enumerate(student.layers):
        fracs = student.sum_fracs(depth)
        if layer.bits is None:
            fracs = np.minimum(np.maximum(fracs, _LEAST_SCORE_FRAC), student.finest_fracs(depth))
            steps = np.round(np.ldexp(layer.weights[-1], fracs))
        else:
            fracs = np.maximum(fracs, 1)
            steps = np.floor(np.ldexp(layer.weights[-1], fracs)) + 0.5
        layer.weights[-1], layer.free[-1] = np.ldexp(steps, -fracs), False


def _approximations(weights: Array, step: Array) -> Array:
    """Entry n has at most n digits, none of them below `step`."""
    values = np.zeros((_MOST_DIGITS + 1, *weights.shape))
    for count in range(_MOST_DIGITS):
        rest = weights - values[count]
        power = np.maximum(np.ldexp(0.5, np.frexp(rest * (4 / 3))[1]), step)
        values[count + 1] = values[count] + np.copysign(power, rest) * (np.abs(rest) > step / 2)
    return values
