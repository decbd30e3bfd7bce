"""Gives each weight its own few signed binary digits. Every digit is one term of its neuron's sum."""

import math

import numpy as np

from tagforge.compression.prices import LUTS_PER_TERM_BIT, signed_digits
from tagforge.compression.qat.curvature import Curvature, WeightFixer
from tagforge.compression.qat.student import Student

_MOST_DIGITS = 6
_LEAST_SCORE_FRAC = 4


def fix_weights(student: Student, curvatures: list[Curvature], price: float, share: float) -> None:
    """Fix that `share` of each layer's free weights, first those that lie closest to a cheap value."""
    for depth, layer in enumerate(student.layers):
        fixer = WeightFixer(layer, curvatures[depth])
        digit_price = price * LUTS_PER_TERM_BIT * student.input_bits(depth)[:, None]
        step = 2.0 ** (1 - student.finest_fracs(depth))
        for _ in range(math.ceil(share * layer.free[:-1].sum())):
            weights = layer.weights[:-1]
            values = np.cumsum([0 * weights, *signed_digits(weights, _MOST_DIGITS, step)], axis=0)
            costs = fixer.harm(values) / digit_price + np.arange(len(values))[:, None, None]
            costs[:, ~layer.free[:-1]] = np.inf
            digits, row, neuron = np.unravel_index(costs.argmin(), costs.shape)
            fixer.fix(int(row), int(neuron), values[digits, row, neuron])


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
