"""Sets single weights, and moves their neuron's other free weights to make up for it."""

import numpy as np

from tagforge.compression.qat.curvature import Bend
from tagforge.compression.qat.student import Array, Layer

_DAMPING = 1e-4


class Surgeon:
    """`slack[i, k]` is the square of the change in that weight that costs half a unit of loss."""

    def __init__(self, layer: Layer, bend: Bend) -> None:
        self.layer = layer
        self._inverses = [
            (rows, np.linalg.inv(hessian)) for rows, hessian in bend.hessians(layer.free, _DAMPING)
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
