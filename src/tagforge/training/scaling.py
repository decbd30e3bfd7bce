"""Logarithms and linear maps that give a network's inputs zero mean and unit variance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer

# Keeps nearly equal inputs from having their difference, which is noise, blown up.
_LEAST_VARIANCE = 1e-3
_FLOOR_QUANTILE = 1e-4
# Below 0, so that an even spectrum of pT does not get its logarithm by chance alone.
_LEAST_SKEW = -0.3
_BLOCK = 1 << 16
_MOST_ROWS = 200_000


@dataclass(frozen=True)
class Scaling:
    """`front` is a chain without layers, which takes the logarithms."""

    front: Chain
    mean: NDArray[np.float64]
    matrix: NDArray[np.float64]

    @staticmethod
    def fitted(
        features: tuple[str, ...],
        floors: dict[str, float],
        values: NDArray,
        kind: str,
        least_variance: float = _LEAST_VARIANCE,
    ) -> "Scaling":
        front = Chain(features, (), floors)
        if kind == "none":
            return Scaling(front, np.zeros(len(features)), np.eye(len(features)))
        signals = front.first_layer_inputs(values[:: 1 + len(values) // _MOST_ROWS])
        return Scaling(front, *input_scaling(signals, kind == "whiten", least_variance))

    def of(self, values: NDArray) -> NDArray[np.float32]:
        signals = np.empty(values.shape, np.float32)
        for start in range(0, len(values), _BLOCK):
            block = slice(start, start + _BLOCK)
            signals[block] = (self.front.first_layer_inputs(values[block]) - self.mean) @ self.matrix
        return signals

    def network(self, layers: Sequence[FloatLayer]) -> FloatNetwork:
        """Layers that were trained on scaled signals, as a network on the features themselves."""
        first, *others = layers
        weights = self.matrix @ first.weights
        first = replace(first, weights=weights, biases=first.biases - self.mean @ weights)
        return FloatNetwork.of(replace(self.front, layers=(first, *others)))


def spans_octaves(column: NDArray) -> bool:
    """Whether a logarithm suits: many positive values over octaves, with no long tail at the bottom."""
    column = column[:: 1 + len(column) // _MOST_ROWS].astype(np.float64) if column.min() >= 0 else np.zeros(1)
    low, high = np.quantile(column, [0.02, 0.98])
    is_skewed = np.mean((column - column.mean()) ** 3) > _LEAST_SKEW * column.std() ** 3
    return bool(high > 4 * low and is_skewed and len(np.unique(column)) > 64)


def log_floors(
    wanted: bool | tuple[str, ...], features: tuple[str, ...], values: NDArray
) -> dict[str, float]:
    """`True` takes each feature that has a logarithm. A floor is a power of two below almost all values."""
    named = wanted if isinstance(wanted, tuple) else ()
    floors = {}
    for name, column in zip(features, values.T, strict=True):
        if (wanted is True or name in named) and column.min() >= 0 and column.max() > 0:
            floors[name] = 2.0 ** math.floor(math.log2(np.quantile(column[column > 0], _FLOOR_QUANTILE)) - 1)
    if unusable := [name for name in named if name not in floors]:
        cause = "has negative values or only zeros" if unusable[0] in features else "is not a feature"
        raise InputError(f"The recipe takes the logarithm of {unusable[0]}, which {cause}. Leave it out.")
    return floors


def input_scaling(
    signals: NDArray, whiten: bool, least_variance: float = _LEAST_VARIANCE
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and matrix for `(signals - mean) @ matrix`. Whitening also removes the correlations."""
    mean = signals.mean(axis=0, dtype=np.float64)
    varies = np.ptp(signals, axis=0) > 0
    scale = np.divide(1, signals.std(axis=0, dtype=np.float64), out=np.zeros_like(mean), where=varies)
    if not whiten:
        return mean, np.diag(scale)
    standard = (signals - mean) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return mean, scale[:, None] * (axes / np.sqrt(np.maximum(variances, 0) + least_variance) @ axes.T)
