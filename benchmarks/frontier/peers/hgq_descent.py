"""Keras's own training step on JAX, many to a call: on a CPU `fit` spends most of its time between steps.

Import this before Keras, whose back end it chooses.
"""

import os
from collections.abc import Callable, Iterable, Iterator

os.environ["KERAS_BACKEND"] = "jax"
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false")

import jax
import keras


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


def compiled(model: keras.Model, function: Callable) -> Callable:
    """`function`, compiled once, on the weights that the model holds at each call."""

    @jax.jit
    def stateless(values, *arguments):
        with keras.StatelessScope(list(zip(model.variables, values, strict=True))):
            return function(*arguments)

    return lambda *arguments: stateless([variable.value for variable in model.variables], *arguments)
