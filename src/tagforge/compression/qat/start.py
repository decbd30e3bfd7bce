"""The first student: the teacher on coded inputs, narrowed to its most useful neurons."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.qat.codes import Code
from tagforge.compression.qat.student import Array, Layer, Student
from tagforge.ir.model import Port, values_on
from tagforge.ir.ops import Words
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.graph.chain import Chain, FloatLayer

_FIRST_BITS = 8
_MOST_INPUTS = 128
_MOST_COMPARED = 512
_UNSATURATED = 0.999
_NOISE, _RIDGE = 0.3, 0.01


def dense_stand_in(
    teacher: FloatModel, values: NDArray[np.float64], width: int, rng: np.random.Generator
) -> Chain:
    """Two hidden layers that roughly follow a teacher which is no chain of them, for training to improve.

    Each of the first neurons rises as the teacher does about one row, and bends at another.
    """
    margins, spreads = teacher.margins(values), values.std(axis=0)
    slopes = []
    for score, row in enumerate(values[rng.integers(len(values), size=width)]):
        moved = teacher.margins(np.vstack([row, row + np.diag(spreads)]))[:, score % teacher.n_scores]
        slopes.append(moved[1:] - moved[0])
    weights = np.transpose(slopes)
    noise = _NOISE * np.sqrt(np.mean(weights**2, axis=1, keepdims=True))
    weights = (weights + noise * rng.normal(size=weights.shape)) / np.where(spreads, spreads, 1)[:, None]
    first = _bending_within(values, weights * rng.choice([-1, 1], width), rng)

    hidden = first.apply(values)
    fitted = _fitted(hidden, margins).weights
    mixed = rng.normal(size=(width, width // 2)) * np.abs(fitted).mean(axis=1, keepdims=True)
    second = _bending_within(hidden, np.hstack([fitted, -fitted, mixed]), rng)
    return Chain(teacher.features, (first, second, _fitted(second.apply(hidden), margins)))


def _bending_within(inputs: NDArray, weights: NDArray, rng: np.random.Generator) -> FloatLayer:
    biases = [-np.quantile(sums, rng.uniform(0.25, 0.75)) for sums in (inputs @ weights).T]
    return FloatLayer(weights, np.array(biases), True)


def _fitted(inputs: Array, targets: Array) -> FloatLayer:
    """By ridge regression."""
    centred = inputs - inputs.mean(axis=0)
    ridge = np.diag(_RIDGE * np.square(centred).sum(axis=0) + 1e-30)
    weights = np.linalg.solve(centred.T @ centred + ridge, centred.T @ targets)
    return FloatLayer(weights, targets.mean(axis=0) - inputs.mean(axis=0) @ weights, False)


def first_student(teacher: Chain, ports: tuple[Port, ...], words: Words, width: int) -> Student:
    codes = [
        Code.finest(port, words[:, k], teacher.log_floors.get(port.name)) for k, port in enumerate(ports)
    ]
    layers = _with_relus_only(teacher.layers)
    exact = [teacher.first_layer_inputs(values_on(ports, words))]
    for layer in layers[:-1]:
        exact.append(layer.apply(exact[-1]))

    # From the last layer back: keep some of each layer's inputs, and let them stand in for the others.
    kept, gains = np.arange(len(layers[-1].biases)), np.ones(len(layers[-1].biases))
    narrowed: list[Layer] = []
    steps = np.ones(len(kept))
    for depth, (layer, signals) in reversed(list(enumerate(zip(layers, exact, strict=True)))):
        weights, biases = layer.weights[:, kept], layer.biases[kept]
        kept, fitted = _narrow(signals, weights, gains, width if depth else _MOST_INPUTS)
        mean = signals.mean(axis=0)
        biases = biases + mean @ weights - mean[kept] @ fitted
        gains = fitted**2 @ gains
        if depth:
            tops = np.quantile(signals[:, kept], _UNSATURATED, axis=0)
            input_steps = np.where(tops > 0, tops, np.maximum(signals[:, kept].max(axis=0), 1e-9))
            input_steps /= 2**_FIRST_BITS - 1
        else:
            input_steps = np.array([codes[k].step for k in kept])
            offsets = [np.median(signals[:, k] - codes[k].of(words[:, k]) * codes[k].step) for k in kept]
            biases = biases + np.array(offsets) @ fitted
        matrix = np.vstack([fitted * input_steps[:, None], biases]) / steps
        free = np.vstack([fitted != 0, np.ones(len(biases), bool)])
        narrowed.append(Layer(matrix, free, np.full(len(biases), _FIRST_BITS) if narrowed else None))
        steps = input_steps
    return Student(kept.tolist(), [codes[k] for k in kept], narrowed[::-1])


def _with_relus_only(layers: tuple[FloatLayer, ...]) -> list[FloatLayer]:
    """Each hidden layer that has no ReLU is folded into the next."""
    folded = [layers[0]]
    for layer in layers[1:]:
        if not folded[-1].relu:
            last = folded.pop()
            biases = last.biases @ layer.weights + layer.biases
            layer = replace(layer, weights=last.weights @ layer.weights, biases=biases)
        folded.append(layer)
    return folded


def _narrow(signals: Array, weights: Array, gains: Array, count: int) -> tuple[NDArray[np.intp], Array]:
    """At most `count` of the signals, and the weights on them that best give the same sums."""
    spreads = signals.std(axis=0) * (np.ptp(signals, axis=0) > 0)
    uses = spreads**2 * (weights**2 @ gains)
    kept = np.sort(np.argsort(-uses, kind="stable")[: np.clip(np.count_nonzero(uses), 1, _MOST_COMPARED)])
    if len(kept) <= count:
        return kept, weights[kept] * (spreads[kept, None] > 0)
    standard = (signals[:, kept] - signals[:, kept].mean(axis=0)) / spreads[kept]
    inverse = np.linalg.inv(standard.T @ standard / len(standard) + 1e-5 * np.eye(len(kept)))
    weights = weights[kept] * spreads[kept, None]
    while len(kept) > count:
        k = np.argmin(weights**2 @ gains / inverse.diagonal())
        column, rest = inverse[:, k] / inverse[k, k], np.arange(len(kept)) != k
        weights = (weights - np.outer(column, weights[k]))[rest]
        inverse, kept = (inverse - np.outer(column, inverse[k]))[np.ix_(rest, rest)], kept[rest]
    return kept, weights / spreads[kept, None]
