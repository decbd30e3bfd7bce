"""Trains an HGQ2 network under a rising price on bits."""

from benchmarks.frontier.peers.hgq_descent import compiled, descend

# isort: split
import jax
import jax.numpy as jnp
import keras
import numpy as np
from hgq.config import QuantizerConfig, QuantizerConfigScope
from hgq.constraints import MinMax
from hgq.layers import QDense

from benchmarks.frontier.peers.problem import Problem
from benchmarks.frontier.peers.sweeps import NetworkSweep

STEPS_PER_CHECKPOINT = 200
# EBOPs know nothing of the front end, so the loss is told what a logarithm in use costs.
_EBOPS_PER_LOG_BIT = 4.0


def network(run: NetworkSweep, n_inputs: int, n_scores: int, most: int) -> keras.Model:
    """`most` is the most fractional bits that any input has."""
    keras.utils.set_random_seed(run.seed)
    ports = QuantizerConfig("kif", "datalane", round_mode="TRN", f0=min(most, 6), fc=MinMax(0, most))
    with (
        QuantizerConfigScope(place=("weight", "bias"), b0=7, i0=2),
        QuantizerConfigScope(place="datalane", f0=4),
    ):
        signals = inputs = keras.Input((n_inputs,))
        for k, units in enumerate((*run.hidden, n_scores)):
            activation = "relu" if k < len(run.hidden) else None
            signals = QDense(units, activation, iq_conf=None if k else ports, beta0=1.0)(signals)
    return keras.Model(inputs, signals)


def checkpoints(run: NetworkSweep, problem: Problem):
    """Yields (arrays, validation margins, EBOPs)."""
    shifts, centres = problem.standardisation(run.log_bits)
    lesson = problem.lesson(run.teacher)
    train, validation = (
        jnp.asarray(problem.signals(words, run.log_bits) / 2.0**shifts - centres, jnp.float32)
        for words in (lesson.words, problem.words["validation"])
    )
    targets, weights = jnp.asarray(lesson.probabilities), jnp.asarray(lesson.weights, jnp.float32)
    model = network(run, train.shape[1], problem.n_scores, min(12, int(shifts.max())))
    layers = model.layers[1:]
    optimizer = keras.optimizers.Adam(_rate_schedule(run), weight_decay=run.weight_decay or None)
    optimizer.exclude_from_weight_decay([v for v in model.trainable_variables if v.name != "kernel"])
    cross_entropy = (
        keras.losses.binary_crossentropy if problem.n_scores == 1 else keras.losses.categorical_crossentropy
    )

    def loss(rows, beta):
        margins = model(train[rows], training=True)
        error = jnp.mean(cross_entropy(targets[rows], margins, from_logits=True) * weights[rows])
        return error + beta * _EBOPS_PER_LOG_BIT * run.log_bits * _inputs_in_use(layers[0])

    def snapshot():
        arrays = {}
        for k, layer in enumerate(layers):
            arrays |= {f"kernel{k}": layer.qkernel, f"bias{k}": layer.qbias}
            arrays[f"frac{k}"] = layer.iq.quantizer.f[0]
        return arrays, model(validation), sum(layer.ebops for layer in layers)

    rng, take_snapshot = np.random.default_rng(run.seed), compiled(model, snapshot)
    rounds = (
        (rng.integers(len(train), size=(len(betas), run.batch), dtype=np.int32), betas)
        for betas in np.geomspace(*run.betas, run.steps, dtype=np.float32).reshape(-1, STEPS_PER_CHECKPOINT)
    )
    for _ in descend(model, optimizer, loss, rounds):
        arrays, margins, ebops = take_snapshot()
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
        yield arrays | {"shifts": shifts, "centres": centres}, np.asarray(margins), int(ebops)


def _rate_schedule(run: NetworkSweep) -> keras.optimizers.schedules.LearningRateSchedule:
    return keras.optimizers.schedules.CosineDecayRestarts(
        run.rate, run.steps // run.restarts, 1.0, alpha=1e-3
    )


def _inputs_in_use(layer: QDense) -> jax.Array:
    """A count that has a slope."""
    weight_bits = layer.kq.quantizer.bits.sum(axis=1)
    return (weight_bits / (weight_bits + 4)).sum()
