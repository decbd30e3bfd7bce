"""How the loss bends around a student's weights and signals (the Gauss-Newton approximation)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.qat.student import Array, Layer, Student
from tagforge.compression.training_set import TrainingSet
from tagforge.training.examples import Floats

_MARGIN_SPREAD = 2.0
_FIXING_DAMPING = 1e-4


@dataclass(frozen=True)
class Curvature:
    """One layer on sampled rows: its `inputs` with a last column of ones, and the curvature at its sums.

    `input_gains` is the curvature at each input, over the rows where rounding disturbs it.
    """

    inputs: Floats
    gains: Floats
    spreads: Array
    input_gains: Array

    def hessians(self, free: NDArray[np.bool_], damping: float) -> list[tuple[NDArray[np.intp], Array]]:
        """Per neuron, the rows of its free weights and the loss's second derivatives in them.

        `damping` is the least curvature per squared spread of a sum. Without it, a neuron that hardly
        matters on the sampled rows could be moved anywhere.
        """
        found = []
        for k, is_free in enumerate(free.T):
            rows = np.flatnonzero(is_free)
            scaled = self.inputs[rows] * np.sqrt(self.gains[k] + damping / self.spreads[k] ** 2)
            hessian = scaled @ scaled.T / self.inputs.shape[1]
            # An input is only known to within its rounding, which also keeps equal inputs apart.
            ridge = (self.gains[k].mean() + damping / self.spreads[k] ** 2) / 100
            found.append((rows, hessian + ridge * np.diag(np.where(rows < len(is_free) - 1, 1, 1e-6))))
        return found


def curvatures(student: Student, inputs: Floats, rows: TrainingSet) -> list[Curvature]:
    """Their arrays have one row per signal and one column per sampled row."""
    signals, sums = [], []
    for layer in student.layers:
        signals.append(np.column_stack([inputs, np.ones(len(inputs), np.float32)]))
        sums.append(signals[-1] @ layer.weights.astype(np.float32))
        inputs = layer.activate(sums[-1])

    slopes = rows.curvature_roots(inputs.T).T * len(rows) ** 0.5
    found = []
    for depth, layer in reversed(list(enumerate(student.layers))):
        gains = np.square(slopes.T, order="C")
        slopes = slopes @ layer.weights[:-1].T.astype(np.float32)
        if depth:
            slopes *= (sums[depth - 1] > 0) & (sums[depth - 1] < 2 ** student.input_bits(depth) - 1)
        widest = _MARGIN_SPREAD if layer.bits is None else 2.0 ** (layer.bits - 1)
        spreads = np.clip(sums[depth].std(axis=0, dtype=np.float64), 1, widest)
        found.append(
            Curvature(np.ascontiguousarray(signals[depth].T), gains, spreads, (slopes**2).mean(axis=0))
        )
    return found[::-1]


class WeightFixer:
    """Sets single weights, and moves their neuron's other free weights to make up for it.

    `slack[i, k]` is the square of the change in that weight that costs half a unit of loss.
    """

    def __init__(self, layer: Layer, curvature: Curvature) -> None:
        self.layer = layer
        self._inverses = [
            (rows, np.linalg.inv(hessian))
            for rows, hessian in curvature.hessians(layer.free, _FIXING_DAMPING)
        ]
        self.slack = np.ones(layer.weights.shape)
        for neuron, (rows, inverse) in enumerate(self._inverses):
            self.slack[rows, neuron] = inverse.diagonal()

    def harm(self, values: Array | float) -> Array:
        """The rise in loss if one weight alone were set to its entry of `values`. Biases are left out."""
        return (self.layer.weights[:-1] - values) ** 2 / self.slack[:-1] / 2

    def fix(self, row: int, neuron: int, value: float) -> None:
        rows, inverse = self._inverses[neuron]
        at = np.searchsorted(rows, row)
        column = inverse[:, at].copy()
        free = self.layer.free[rows, neuron]
        change = (value - self.layer.weights[row, neuron]) * column / column[at]
        self.layer.weights[rows[free], neuron] += change[free]
        self.layer.weights[row, neuron], self.layer.free[row, neuron] = value, False
        inverse -= np.outer(column, column / column[at])
        free = self.layer.free[rows, neuron]
        self.slack[rows[free], neuron] = np.maximum(inverse.diagonal()[free], 1e-30)
