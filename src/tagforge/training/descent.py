"""Gradient descent in compiled runs of many steps. On small networks, `fit` spends its time between them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.training.frameworks import tf


def batch_loss(margins: Any, targets: Any, weights: Any) -> Any:
    if margins.shape[1] == 1:
        losses = tf.nn.sigmoid_cross_entropy_with_logits(targets, margins)[:, 0]
    else:
        losses = tf.reduce_logsumexp(margins, axis=1) - tf.reduce_sum(targets * margins, axis=1)
    return tf.reduce_mean(weights * losses)


def compile_descent(
    loss: Callable[..., Any], variables: Sequence[Any], optimizer: Any
) -> Callable[..., None]:
    """Returns `run(rates, *arrays)`. Step k descends `loss` of each array's entry k at `rates[k]`."""
    optimizer.build(variables)

    @tf.function(jit_compile=True, autograph=False)
    def steps(rates: Any, arrays: Sequence[Any]) -> None:
        def step(k: Any) -> list[Any]:
            with tf.GradientTape() as tape:
                value = loss(*(array[k] for array in arrays))
            optimizer.learning_rate.assign(rates[k])
            optimizer.apply(tape.gradient(value, variables), variables)
            return [k + 1]

        tf.while_loop(lambda k: k < rates.shape[0], step, [tf.constant(0)])

    def run(rates: NDArray, *arrays: NDArray) -> None:
        steps(tf.constant(rates, tf.float32), [tf.constant(array, tf.float32) for array in arrays])

    return run


def cosine(fractions: NDArray) -> NDArray:
    """From 1 down to 0 as `fractions` go from 0 to 1, after a short rise."""
    return np.minimum(1, 0.05 + 50 * fractions) * np.cos(np.pi / 2 * fractions) ** 2
