"""Keras's own training step on JAX, many to a call: on a CPU `fit` spends most of its time between steps.

Import this before Keras, whose back end it chooses.
"""

import os
from collections.abc import Callable, Iterable, Iterator

os.environ["KERAS_BACKEND"] = "jax"
# One thread, wide vectors and XLA's older fusion make a small network's step several times faster.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512 "
    "--xla_cpu_experimental_ynn_fusion_type=",
)

import jax
import jax.numpy as jnp
import keras
import numpy as np

_STEPS_PER_ROUND = 200
_SETTLED_AFTER = 0.6  # of the steps between two restarts


def descend(
    model: keras.Model, optimizer: keras.Optimizer, loss: Callable, rounds: Iterable[tuple]
) -> Iterator[None]:
    """Yields after each round, when the model holds the weights so far.

    A round has a batch and a price on bits for each of its steps. `loss(batch, price)` calls the model,
    whose own penalties are added here.
    """
    optimizer.build(model.trainable_variables)
    variables = model.trainable_variables + model.non_trainable_variables
    prices = {id(layer._beta) for layer in model.layers if hasattr(layer, "_beta")}

    def objective(trained, others, batch, price):
        values = zip(variables, trained + others, strict=True)
        state = [(variable, price if id(variable) in prices else value) for variable, value in values]
        with keras.StatelessScope(state, collect_losses=True) as scope:
            total = loss(batch, price) + sum(model.losses)
        return total, [scope.get_current_value(variable) for variable in model.non_trainable_variables]

    def step(state, arguments):
        trained, others, moments = state
        slopes, others = jax.grad(objective, has_aux=True)(trained, others, *arguments)
        trained, moments = optimizer.stateless_apply(moments, slopes, trained)
        return (trained, others, moments), None

    advance = jax.jit(lambda state, steps: jax.lax.scan(step, state, steps)[0])
    groups = (model.trainable_variables, model.non_trainable_variables, optimizer.variables)
    state = tuple([variable.value for variable in group] for group in groups)
    for steps in rounds:
        state = advance(state, steps)
        for variable, value in zip(variables, state[0] + state[1], strict=True):
            variable.assign(value)
        yield


def descend_on(
    model: keras.Model, sweep, signals: np.ndarray, examples, unpriced: Callable
) -> Iterator[None]:
    """Runs a sweep, and yields at each checkpoint. `unpriced()` is the size that HGQ2 leaves out."""
    signals, targets, weights = (jnp.asarray(x, jnp.float32) for x in (signals, *examples[1:]))
    losses = keras.losses
    cross_entropy = losses.binary_crossentropy if targets.shape[1] == 1 else losses.categorical_crossentropy

    def loss(rows, price):
        errors = cross_entropy(targets[rows], model(signals[rows], training=True), from_logits=True)
        return jnp.mean(errors * weights[rows]) + price * unpriced()

    period = sweep.steps // sweep.restarts
    rates = keras.optimizers.schedules.CosineDecayRestarts(sweep.rate, period, 1.0, alpha=1e-3)
    optimizer = keras.optimizers.Adam(rates, weight_decay=sweep.weight_decay or None)
    optimizer.exclude_from_weight_decay([v for v in model.trainable_variables if v.name != "kernel"])
    rng = np.random.default_rng(sweep.seed)
    rounds = (
        (rng.integers(len(signals), size=(len(prices), sweep.batch), dtype=np.int32), prices)
        for prices in np.geomspace(*sweep.betas, sweep.steps, dtype=np.float32).reshape(-1, _STEPS_PER_ROUND)
    )
    for k, _ in enumerate(descend(model, optimizer, loss, rounds)):
        if k * _STEPS_PER_ROUND % period >= _SETTLED_AFTER * period:
            yield


def compiled(model: keras.Model, function: Callable) -> Callable:
    """`function`, compiled once, on the weights that the model holds at each call."""

    @jax.jit
    def stateless(values, *arguments):
        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            return function(*arguments)

    return lambda *arguments: stateless([variable.value for variable in model.variables], *arguments)
