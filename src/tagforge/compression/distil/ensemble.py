"""Small networks trained on the labels in NumPy, so that distillation needs no TensorFlow."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.loss import Floats, Targets, probabilities

_HIDDEN = (64, 32)
_NETWORKS = 4
_ROWS_TO_WHITEN = 4000
_BATCH = 256
_STEPS = 6000
_MOST_EPOCHS = 150
_PEAK_RATE = 6e-3
_WEIGHT_DECAY = 0.3


def whitening(signals: Floats, floor: float = 1e-3) -> Floats:
    """The matrix that decorrelates standardised signals (features × rows), down to a variance of `floor`."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(signals)))
    return (axes / np.sqrt(np.maximum(variances, 0) + floor) @ axes.T).astype(np.float32)


@dataclass(frozen=True)
class Ensemble:
    """Networks side by side: each array's first axis counts them."""

    whiten: Floats
    weights: list[Floats]
    biases: list[Floats]

    def activations(self, signals: Floats) -> tuple[list[Floats], list[Floats]]:
        """Each layer's inputs, then the margins; and each hidden layer's slopes."""
        values: list[NDArray] = [self.whiten @ signals]
        slopes: list[NDArray] = []
        for weights, biases in zip(self.weights[:-1], self.biases, strict=False):
            sums = weights @ values[-1] + biases
            gate = 0.5 + 0.5 * np.tanh(sums)
            values.append(sums * gate)
            slopes.append(gate + 2 * values[-1] * (1 - gate))
        return [*values, self.weights[-1] @ values[-1] + self.biases[-1]], slopes

    def margins(self, signals: Floats) -> Floats:
        blocks = np.array_split(signals, 1 + signals.shape[1] // 2048, axis=1)
        return np.hstack([self.activations(block)[0][-1].mean(axis=0) for block in blocks])

    def influence(self, signals: Floats) -> Floats:
        """Per feature, how much the margins change when it is set to its mean."""
        signals = signals[:, :2048]
        margins = self.margins(signals)
        masks = 1 - np.eye(len(signals), dtype=np.float32)[..., None]
        return np.array([np.mean((self.margins(signals * mask) - margins) ** 2) for mask in masks])


def train_ensemble(signals: Floats, labels: Targets, rng: np.random.Generator) -> Ensemble:
    """AdamW under a cosine schedule."""
    n_features, n_rows = signals.shape
    sizes = list(pairwise((n_features, *_HIDDEN, len(labels.probabilities))))
    ensemble = Ensemble(
        # With few rows, the narrow directions of the inputs show little but noise.
        whitening(signals, float(np.clip((_ROWS_TO_WHITEN / n_rows) ** 3, 1e-3, 2))),
        [rng.normal(0, ins**-0.5, (_NETWORKS, outs, ins)).astype(np.float32) for ins, outs in sizes],
        [np.zeros((_NETWORKS, outs, 1), np.float32) for _, outs in sizes],
    )
    parameters = ensemble.weights + ensemble.biases
    means = [np.zeros_like(parameter) for parameter in parameters]
    squares = [np.zeros_like(parameter) for parameter in parameters]
    steps = min(_STEPS, max(300, _MOST_EPOCHS * n_rows // _BATCH))
    for step in range(steps):
        rows = rng.integers(n_rows, size=_BATCH)
        values, slopes = ensemble.activations(signals[:, rows])
        shares = np.stack([probabilities(margins) for margins in values[-1]])
        error = (shares - labels.probabilities[:, rows]) * (labels.weights[rows] * n_rows)
        weight_slopes: list[Floats] = []
        bias_slopes: list[Floats] = []
        for layer in reversed(range(len(sizes))):
            weight_slopes.insert(0, error @ values[layer].swapaxes(-1, -2))
            bias_slopes.insert(0, error.sum(axis=2, keepdims=True))
            if layer:
                error = (ensemble.weights[layer].swapaxes(1, 2) @ error) * slopes[layer - 1]
        rate = float(_PEAK_RATE * min(1, (step + 1) / 100) * np.cos(np.pi / 2 * step / steps) ** 2)
        for parameter, slope, mean, square in zip(
            parameters, weight_slopes + bias_slopes, means, squares, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope * slope - square)
            parameter -= rate * (mean / (np.sqrt(square) + 1e-8) + _WEIGHT_DECAY * parameter)
    return ensemble
