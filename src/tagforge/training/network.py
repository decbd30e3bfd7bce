"""Dense networks, by Keras."""

import math
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from tagforge.errors import InputError
from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatNetwork, chain_view
from tagforge.taggers.graph.chain import FloatLayer
from tagforge.taggers.recipes import NetworkSettings
from tagforge.training.descent import batch_loss, compile_descent, cosine
from tagforge.training.examples import Examples, Margins, cross_entropy
from tagforge.training.frameworks import keras
from tagforge.training.scaling import Scaling, log_floors

_PREDICTED_AT_ONCE = 4096
_BLOCK = 1 << 16
_MOST_WEIGHTS = 20_000_000
_PLATEAU_FACTOR = 0.1


def fit_network(
    settings: NetworkSettings, features: tuple[str, ...], train: Examples, validation: Examples, seed: int
) -> FloatNetwork:
    rng = np.random.default_rng(seed)
    rows = train.values[train.classes == 0] if settings.scaling == "background" else train.values
    floors = log_floors(settings.logarithms, features, train.values)
    scaling = Scaling.fitted(features, floors, rows, settings.scaling)
    widths = (len(features), *settings.hidden, train.n_scores)
    _require_few_weights(widths, settings.members)
    train, validation = (replace(part, values=scaling.of(part.values)) for part in (train, validation))
    *hidden, last = _averaged(
        [_member(widths, settings, train, validation, rng) for _ in range(settings.members)]
    )
    return scaling.network([*hidden, replace(last, biases=last.biases + train.offsets)])


def in_keras(tagger: FloatNetwork) -> Margins:
    """A network of `fit_network`, evaluated by Keras's `predict`."""
    network = chain_view(tagger)
    assert network is not None
    widths = (len(network.layers[0].weights), *(len(layer.biases) for layer in network.layers))
    model = _keras_model(widths, np.random.default_rng(0))
    model.set_weights([array for layer in network.layers for array in (layer.weights, layer.biases)])
    return lambda values: model.predict(network.first_layer_inputs(values), _PREDICTED_AT_ONCE, verbose=0)


def _member(
    widths: tuple[int, ...],
    settings: NetworkSettings,
    train: Examples,
    validation: Examples,
    rng: np.random.Generator,
) -> list[FloatLayer]:
    model = _keras_model(widths, rng)
    _descend(model, settings, train, validation, rng)
    if not all(np.isfinite(array).all() for array in model.get_weights()):
        raise InputError("Training diverged. Lower the recipe's network.learning_rate.")
    return [
        FloatLayer(kernel.astype(float), bias.astype(float), depth < len(settings.hidden))
        for depth, (kernel, bias) in enumerate(layer.get_weights() for layer in model.layers)
    ]


def _averaged(members: list[list[FloatLayer]]) -> list[FloatLayer]:
    """One network whose margins are the mean of the members'. Their neurons stand side by side."""
    layers = [
        FloatLayer(
            block_diag(*(layer.weights for layer in alike)),
            np.concatenate([layer.biases for layer in alike]),
            alike[0].relu,
        )
        for alike in zip(*members, strict=True)
    ]
    fan_out = np.tile(np.eye(len(members[0][0].weights)), len(members))
    layers[0] = replace(layers[0], weights=fan_out @ layers[0].weights)
    mean = np.tile(np.eye(len(members[0][-1].biases)), len(members)).T / len(members)
    layers[-1] = replace(layers[-1], weights=layers[-1].weights @ mean, biases=layers[-1].biases @ mean)
    return layers


def _require_few_weights(widths: tuple[int, ...], members: int) -> None:
    joined = (widths[0], *(members * width for width in widths[1:-1]), widths[-1])
    if (count := sum(ins * outs for ins, outs in pairwise(joined))) > _MOST_WEIGHTS:
        raise InputError(
            f"The network would have {count:,} weights and the limit is {_MOST_WEIGHTS:,}. "
            "Narrow the recipe's network.hidden."
        )


def _keras_model(widths: tuple[int, ...], rng: np.random.Generator) -> Any:
    layers = [
        keras.layers.Dense(
            width,
            "relu" if k < len(widths) - 2 else None,
            kernel_initializer=keras.initializers.GlorotUniform(int(rng.integers(2**30))),
        )
        for k, width in enumerate(widths[1:])
    ]
    return keras.Sequential([keras.Input(widths[:1]), *layers])


def _descend(
    model: Any, settings: NetworkSettings, train: Examples, validation: Examples, rng: np.random.Generator
) -> None:
    """With early stopping, the model ends with the weights of its best epoch."""
    epoch = _compile_epoch(model, settings, train, rng)
    best_loss, best_weights, stale, damping = math.inf, None, 0, 1.0
    for number in progress("Training the network", range(settings.epochs)):
        epoch(number, damping)
        if not settings.patience and settings.schedule != "plateau":
            continue
        blocks = np.array_split(validation.values, 1 + 8 * len(validation) // _BLOCK)
        margins = np.concatenate([model(block) for block in blocks])
        loss = cross_entropy(margins, validation.members(), validation.weights)
        stale += 1
        if loss < best_loss:
            best_loss, best_weights, stale = loss, model.get_weights(), 0
        elif stale == settings.patience:
            break
        elif settings.schedule == "plateau" and stale % settings.plateau == 0:
            damping *= _PLATEAU_FACTOR
    if settings.patience and best_weights is not None:
        model.set_weights(best_weights)


def _compile_epoch(
    model: Any, settings: NetworkSettings, train: Examples, rng: np.random.Generator
) -> Callable[[int, float], None]:
    kind = keras.optimizers.Adam if settings.optimizer == "adam" else keras.optimizers.RMSprop
    run = compile_descent(
        lambda signals, targets, weights: batch_loss(model(signals), targets, weights),
        model.trainable_variables,
        kind(weight_decay=settings.weight_decay or None),
    )
    targets, batch = train.members(), min(settings.batch, len(train))
    runs = math.ceil(len(train) / max(batch, _BLOCK))
    steps = math.ceil(len(train) / batch / runs)

    def epoch(number: int, damping: float) -> None:
        # Runs of one shape are compiled once, so the last is filled up with the first rows.
        order = np.resize(rng.permutation(len(train)), (runs, steps, batch))
        fractions = np.linspace(number, number + 1, runs * steps, endpoint=False) / settings.epochs
        shape = cosine(fractions) if settings.schedule == "cosine" else np.full(len(fractions), damping)
        for rows, rates in zip(order, settings.learning_rate * shape.reshape(runs, steps), strict=True):
            run(rates, train.values[rows], targets[rows], train.weights[rows])

    return epoch
