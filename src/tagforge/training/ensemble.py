"""Blends a tagger with small networks, which find the ratios of inputs that a forest's cuts miss.

They are trained side by side in NumPy, so that the default recipe needs no TensorFlow.
"""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatEnsemble, FloatModel, FloatNetwork, chain_view
from tagforge.taggers.graph.chain import FloatLayer
from tagforge.training.examples import Examples, Floats, cross_entropy, probabilities
from tagforge.training.scaling import Scaling, log_floors, spans_octaves

_HIDDEN = (64, 32)
_MOST_ROWS = 1_000_000
_VALIDATION_ROWS = 32_768
_ROWS_TO_WHITEN = 4000
_BATCH = 256
_FEWEST_STEPS, _STEPS = 300, 6000
_EPOCHS = (40, 150)
_PEAK_RATE = 6e-3
_WEIGHT_DECAY = 0.3
_NETWORK_SHARES = np.linspace(0, 1.2, 13)


def with_networks(
    tagger: FloatModel, count: int, train: Examples, validation: Examples, seed: int, most_share: float = 1.0
) -> FloatEnsemble:
    """The shares are those with the least loss on `validation`. The tagger's is at most `most_share`."""
    rng = np.random.default_rng(seed)
    train, validation = train.at_most(_MOST_ROWS, rng), validation.at_most(_VALIDATION_ROWS, rng)
    members, networks, learnt, least = validation.members(), list[FloatNetwork](), np.zeros(0), np.inf
    # On a small table, the shorter training may overfit less.
    for steps in sorted(
        {int(np.clip(epochs * len(train) // _BATCH, _FEWEST_STEPS, _STEPS)) for epochs in _EPOCHS}
    ):
        trial = fit_networks(tagger.features, count, train, rng, steps)
        margins = np.mean([network.margins(validation.values) for network in trial], axis=0)
        if (loss := cross_entropy(margins, members, validation.weights)) < least or not networks:
            networks, learnt, least = trial, margins, loss
    own = tagger.margins(validation.values)
    centres = [np.average(margins, axis=0, weights=validation.weights) for margins in (own, learnt)]

    def blended(shares: tuple[float, float]) -> NDArray:
        """The tagger's own offset, such as a class weight gives it, is left out."""
        return shares[0] * (own - centres[0] + centres[1]) + shares[1] * learnt

    share, rest = min(
        product((np.arange(1, 8 * most_share + 1) / 8).tolist(), _NETWORK_SHARES.tolist()),
        key=lambda shares: cross_entropy(blended(shares), members, validation.weights),
    )
    offsets = share * (centres[1] - centres[0]) + train.offsets
    kept = tagger if isinstance(tagger, FloatEnsemble) else FloatEnsemble(tagger.features, (tagger,), (1.0,))
    return FloatEnsemble(
        tagger.features,
        (*kept.members, *(_scaled(network, rest / count, offsets / count) for network in networks)),
        (*(share * inner for inner in kept.shares), *[1.0] * count),
    )


def fit_networks(
    features: tuple[str, ...], count: int, train: Examples, rng: np.random.Generator, steps: int = _STEPS
) -> list[FloatNetwork]:
    wide = tuple(name for name, column in zip(features, train.values.T, strict=True) if spans_octaves(column))
    # With few rows, the narrow directions of the inputs show little but noise.
    least_variance = float(np.clip((_ROWS_TO_WHITEN / len(train)) ** 3, 1e-3, 2))
    floors = log_floors(wide, features, train.values)
    scaling = Scaling.fitted(features, floors, train.values, "whiten", least_variance)
    weights, biases = _descend(replace(train, values=scaling.of(train.values)), count, steps, rng)
    return [
        scaling.network(
            [
                FloatLayer(matrix[k].astype(float), bias[k, 0].astype(float), depth < len(_HIDDEN))
                for depth, (matrix, bias) in enumerate(zip(weights, biases, strict=True))
            ]
        )
        for k in range(count)
    ]


def _scaled(network: FloatNetwork, factor: float, offsets: NDArray) -> FloatNetwork:
    chain = chain_view(network)
    assert chain is not None
    *hidden, last = chain.layers
    last = replace(last, weights=factor * last.weights, biases=factor * last.biases + offsets)
    return replace(network, graph=replace(chain, layers=(*hidden, last)).graph())


def _descend(
    train: Examples, count: int, steps: int, rng: np.random.Generator
) -> tuple[list[Floats], list[Floats]]:
    """AdamW under a cosine schedule. Each array's first axis counts the networks."""
    widths = list(pairwise((train.values.shape[1], *_HIDDEN, train.n_scores)))
    shapes = [(count, *width) for width in widths] + [(count, 1, outs) for _, outs in widths]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    parameters, slope, mean, square = np.zeros((4, ends[-1]), np.float32)
    views, slopes = (
        [part.reshape(shape) for part, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]
        for flat in (parameters, slope)
    )
    weights, biases = views[: len(widths)], views[len(widths) :]
    for matrix in weights:
        matrix[:] = rng.normal(0, matrix.shape[1] ** -0.5, matrix.shape)
    targets, ones = train.members(), np.ones((1, _BATCH), np.float32)
    for step in progress("Training the networks", range(steps)):
        rows = rng.integers(len(train), size=_BATCH)
        signals = [train.values[rows]]
        for matrix, bias in zip(weights, biases, strict=True):
            sums = signals[-1] @ matrix
            sums += bias
            signals.append(sums if matrix is weights[-1] else np.maximum(sums, 0, out=sums))
        shares = probabilities(signals[-1].reshape(count * _BATCH, -1)).reshape(signals[-1].shape)
        error = (shares - targets[rows]) * train.weights[rows, None]
        for depth in reversed(range(len(widths))):
            np.matmul(signals[depth].swapaxes(-1, -2), error, out=slopes[depth])
            np.matmul(ones, error, out=slopes[len(widths) + depth])
            if depth:
                error = error @ weights[depth].swapaxes(1, 2)
                error *= signals[depth] > 0
        rate = float(_PEAK_RATE * min(1, (step + 1) / 100) * np.cos(np.pi / 2 * step / steps) ** 2)
        # The small terms keep a dead neuron's moments from becoming denormal numbers, which are slow.
        mean += 0.1 * (slope - mean + 1e-20)
        square += 0.01 * (slope * slope - square + 1e-16)
        parameters -= rate * (mean / (np.sqrt(square) + 1e-8) + _WEIGHT_DECAY * parameters)
    return weights, biases
