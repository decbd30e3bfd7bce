"""A student as a QKeras model, and its training."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tagforge.compression.qat.curvature import Curvature
from tagforge.compression.qat.student import EXACT_BITS, Layer, Student
from tagforge.compression.training_set import SQUARED_CURVATURE
from tagforge.training.descent import batch_loss, compile_descent, cosine
from tagforge.training.examples import Floats
from tagforge.training.frameworks import keras, qkeras, tf

STEPS_PER_RUN = 100
_BATCH = 512
_DAMPING = 4e-3
_MOMENTUM, _MEMORY = 0.9, 0.99


class QuantizedNetwork:
    """Word lengths are variables, so that one compiled model serves every student of a shape."""

    def __init__(self, student: Student, is_squared: bool) -> None:
        self._bits, self._whole_bits, layers = [], [], []
        for layer in student.layers:
            width = layer.weights.shape[1]
            bits, whole_bits = (tf.Variable(tf.ones(width), trainable=False) for _ in range(2))
            layers.append(
                qkeras.QDense(
                    width,
                    None if layer.bits is None else qkeras.quantized_relu(bits, bits),
                    kernel_initializer="zeros",
                    kernel_quantizer=qkeras.quantized_bits(EXACT_BITS, whole_bits, alpha=1),
                    bias_quantizer=qkeras.quantized_bits(EXACT_BITS, whole_bits, alpha=1),
                    kernel_constraint=keras.constraints.Constraint(),
                    bias_constraint=keras.constraints.Constraint(),
                )
            )
            self._bits.append(bits)
            self._whole_bits.append(whole_bits)
        self.model = keras.Sequential([keras.Input((len(student.codes),)), *layers])
        self._optimizer = _WhitenedAdam()
        loss = _squared_error if is_squared else batch_loss
        self._run = compile_descent(
            lambda inputs, targets, weights: loss(self.model(inputs), targets, weights),
            self.model.trainable_variables,
            self._optimizer,
        )

    def load(self, student: Student) -> None:
        for depth, (layer, dense) in enumerate(zip(student.layers, self.model.layers, strict=True)):
            dense.set_weights([layer.weights[:-1], layer.weights[-1]])
            # One bit finer than any weight, for the biases.
            whole_bits = EXACT_BITS - 2 - student.finest_fracs(depth)
            self._whole_bits[depth].assign(whole_bits.astype(np.float32))
            if layer.bits is not None:
                self._bits[depth].assign(layer.bits.astype(np.float32))

    def train(
        self,
        student: Student,
        curvatures: Sequence[Curvature],
        rows: tuple[Floats, Floats, Floats],
        runs: int,
        rate: float,
        rng: np.random.Generator,
    ) -> None:
        """Move the student's free weights. `rows` are inputs, targets and weights."""
        self.load(student)
        self._optimizer.restart([_whitening(*pair) for pair in zip(student.layers, curvatures, strict=True)])
        for rates in rate * cosine(np.linspace(0, 1, runs * STEPS_PER_RUN, endpoint=False)).reshape(runs, -1):
            chosen = rng.integers(len(rows[0]), size=(STEPS_PER_RUN, _BATCH))
            self._run(rates, *(array.take(chosen, axis=0) for array in rows))
        for layer, dense in zip(student.layers, self.model.layers, strict=True):
            layer.weights = np.where(layer.free, np.vstack(dense.get_weights()), layer.weights)


def _squared_error(margins: Any, targets: Any, weights: Any) -> Any:
    return SQUARED_CURVATURE / 2 * tf.reduce_mean(weights * tf.reduce_sum((margins - targets) ** 2, axis=1))


def _whitening(layer: Layer, curvature: Curvature) -> Floats:
    """Per neuron, a map from directions of unit curvature to its free weights."""
    size, width = layer.weights.shape
    maps = np.zeros((width, size, size), np.float32)
    for neuron, (rows, hessian) in enumerate(curvature.hessians(layer.free, _DAMPING)):
        scale = hessian.diagonal() ** -0.5
        values, axes = np.linalg.eigh(hessian * scale * scale[:, None])
        maps[neuron][np.ix_(rows, rows)] = (
            scale[:, None] * (axes / np.sqrt(np.maximum(values, 1e-8))) @ axes.T
        )
    return maps


class _WhitenedAdam:
    """Adam along each neuron's whitened directions.

    Whitened inputs would cost a dense layer in the core, and plain Adam crawls on correlated ones.
    """

    def build(self, variables: Sequence[Any]) -> None:
        shapes = [(kernel.shape[1], kernel.shape[0] + 1) for kernel in variables[::2]]
        self.learning_rate, self._steps = tf.Variable(0.0), tf.Variable(0.0)
        self._maps = [tf.Variable(tf.zeros((*shape, shape[1]))) for shape in shapes]
        self._means, self._squares = ([tf.Variable(tf.zeros(shape)) for shape in shapes] for _ in range(2))

    def restart(self, maps: Sequence[Floats]) -> None:
        for variable, value in zip(self._maps, maps, strict=True):
            variable.assign(value)
        for variable in (self._steps, *self._means, *self._squares):
            variable.assign(np.zeros(variable.shape, np.float32))

    def apply(self, gradients: Sequence[Any], variables: Sequence[Any]) -> None:
        steps = self._steps.assign_add(1.0)
        rate = self.learning_rate * tf.sqrt(1 - _MEMORY**steps) / (1 - _MOMENTUM**steps)
        for k, (maps, mean, square) in enumerate(zip(self._maps, self._means, self._squares, strict=True)):
            gradient = tf.transpose(tf.concat([gradients[2 * k], gradients[2 * k + 1][None]], axis=0))
            whitened = tf.reduce_sum(maps * gradient[:, :, None], axis=1)
            mean.assign(_MOMENTUM * mean + (1 - _MOMENTUM) * whitened)
            square.assign(_MEMORY * square + (1 - _MEMORY) * whitened**2)
            step = rate * mean / (tf.sqrt(square) + 1e-6)
            change = tf.transpose(tf.reduce_sum(maps * step[:, None, :], axis=2))
            variables[2 * k].assign_sub(change[:-1])
            variables[2 * k + 1].assign_sub(change[-1])
