"""Trains an HGQ2 network under a rising price on bits."""

from benchmarks.frontier.peers.hgq_descent import compiled, descend_on

# isort: split
import jax
import keras
import numpy as np
from hgq.config import QuantizerConfig, QuantizerConfigScope
from hgq.constraints import MinMax
from hgq.layers import QDense

from benchmarks.frontier.peers.problem import Problem
from benchmarks.frontier.peers.sweeps import NetworkSweep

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
    examples = problem.examples(run.teacher)
    train, validation = (
        np.float32(problem.signals(words, run.log_bits) / 2.0**shifts - centres)
        for words in (examples.words, problem.words["validation"])
    )
    model = network(run, train.shape[1], problem.n_scores, min(12, int(shifts.max())))
    layers = model.layers[1:]

    def logarithms():
        return _EBOPS_PER_LOG_BIT * run.log_bits * _inputs_in_use(layers[0])

    def snapshot():
        arrays = {}
        for k, layer in enumerate(layers):
            arrays |= {f"kernel{k}": layer.qkernel, f"bias{k}": layer.qbias}
            arrays[f"frac{k}"] = layer.iq.quantizer.f[0]
        return arrays, model(validation), sum(layer.ebops for layer in layers)

    take_snapshot = compiled(model, snapshot)
    for _ in descend_on(model, run, train, examples, logarithms):
        arrays, margins, ebops = take_snapshot()
        arrays = {name: np.asarray(array) for name, array in arrays.items()}
        yield arrays | {"shifts": shifts, "centres": centres}, np.asarray(margins), int(ebops)


def _inputs_in_use(layer: QDense) -> jax.Array:
    """A count that has a slope."""
    weight_bits = layer.kq.quantizer.bits.sum(axis=1)
    return (weight_bits / (weight_bits + 4)).sum()
