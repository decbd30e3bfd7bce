"""Builds and trains the peers, in HGQ2's layers.

Deep Sets sends each slot through the same layers and pools them. JEDI-linear (arXiv:2508.15468) adds the
mean of all slots to the second of those layers. HGQ-LUT (arXiv:2604.22293) has tables for weights.
"""

from collections.abc import Callable, Iterator

from benchmarks.frontier.peers.hgq_descent import compiled, descend

# isort: split
import jax
import jax.numpy as jnp
import keras
import numpy as np
from hgq import layers as quantized_layers
from hgq.config import LayerConfigScope, QuantizerConfig, QuantizerConfigScope
from hgq.constraints import MinMax
from hgq.utils import trace_minmax
from keras import layers, ops
from keras.optimizers.schedules import CosineDecay, CosineDecayRestarts

from benchmarks.constituents.peers.inputs import LUTS, SHIFTS, SLOTS, Fields
from benchmarks.constituents.peers.sweeps import Sweep
from benchmarks.frontier.peers.hgq_tables import avoid_einsum, start_spread_out

_STEPS_PER_ROUND, _BATCH, _FLOAT_RATE = 250, 128, 1e-2
_CHECKPOINTS_AT = (0.8, 1.0)  # of the steps between two restarts
_POOLING = 2.0**-3
# EBOPs count 0.65 per bit of a sum, and nothing for the ReLU before it.
_POOLING_PRICE = 3.0
# The layers per jet also read the hardest slots, and the pT of some others, which tells their number.
_LEADING, _SAMPLED = 2, slice(3, None, 4)
_ROWS_PER_CALL = 1000


def signals(sweep: Sweep, fields: Fields, rows=slice(None)) -> list:
    """The network's inputs, of words or of alkaid's variables."""

    def scaled(name):
        words = fields[name][rows]
        return (words if words.dtype == object else np.float32(words)) * 2.0 ** -SHIFTS[name]

    return [scaled(name) for name in (*sweep.inputs, "pt", "jet_pt", "log_jet_pt")]


def _truncated(**options) -> QuantizerConfig:
    """Truncating is free, and rounding a word that no adder precedes is not."""
    return QuantizerConfig("kif", "datalane", **{"round_mode": "TRN", "f0": 4, "fc": MinMax(-8, 6)} | options)


def _dense(name, values, units, activation, quantized):
    """Once quantized, each slot has weights of its own."""
    if len(values.shape) == 2:
        equation, size, bias_axes = "bc,cC->bC", (units,), "C"
    else:
        equation, size, bias_axes = f"bnc,{'n' * quantized}cC->bnC", (SLOTS, units), "nC"
    if not quantized:
        return layers.EinsumDense(equation, size, activation, bias_axes=bias_axes, name=name)(values)
    reading = {"iq_conf": _truncated()} if name == "slot0" else {}
    layer = quantized_layers.QEinsumDense(
        equation, size, activation, bias_axes=bias_axes, name=name, **reading
    )
    return layer(values)


def _tables(name, values, units, *_):
    entries = QuantizerConfig("kbi", "table", b0=6, i0=2, homogeneous_axis=(0,))
    layer = quantized_layers.QDenseT(units, d_hl=4, iq_conf=_truncated(f0=2), toq_conf=entries, name=name)
    sums = layer(values)
    start_spread_out(layer, False, np.random.default_rng(values.shape[-1] * units))
    avoid_einsum(layer.module)
    return sums


def _network(sweep: Sweep, quantized: bool) -> keras.Model:
    def total(values, scale, **options):
        if not quantized:
            return ops.sum(values, axis=1) * scale
        return quantized_layers.QSum(axes=1, scale=scale, ebops_factor=_POOLING_PRICE, **options)(values)

    def largest(values):
        pooling = quantized_layers.QGlobalMaxPooling1D
        return pooling(ebops_factor=_POOLING_PRICE)(values) if quantized else ops.max(values, axis=1)

    layer = _tables if sweep.peer == "hgq_lut" else _dense
    inputs = [keras.Input((size,)) for size in [SLOTS] * (len(sweep.inputs) + 1) + [1, 1]]
    *features, pt, jet_pt, log_jet_pt = inputs
    values = slots = ops.concatenate([ops.expand_dims(each, 2) for each in features], axis=2)
    for k, units in enumerate(sweep.per_slot):
        values, before = layer(f"slot{k}", values, units, "relu", quantized), values
        if sweep.peer == "jedi_linear" and k == 1:
            others = ops.expand_dims(_dense("mean", total(before, 1 / SLOTS), units, "relu", quantized), 1)
            values = quantized_layers.QAdd()([values, others]) if quantized else values + others
    summed = sweep.per_slot[-1] - sweep.maxima
    soft_pt = jet_pt - ops.expand_dims(total(pt, 1.0, iq_conf=_truncated()), 1)
    parts = [total(values[:, :, :summed], _POOLING), soft_pt * 4, log_jet_pt, features[0][:, _SAMPLED]]
    parts += [largest(values[:, :, summed:])] if sweep.maxima else []
    values = ops.concatenate([*parts, *(slots[:, slot] for slot in range(_LEADING))], axis=1)
    for k, units in enumerate(sweep.per_jet):
        values = layer(f"jet{k}", values, units, "relu", quantized)
    return keras.Model(inputs, layer("score", values, 1, None, quantized))


def network(sweep: Sweep, quantized: bool = True) -> keras.Model:
    keras.utils.set_random_seed(0)
    with (
        QuantizerConfigScope(place=("weight", "bias"), b0=7, i0=3),
        QuantizerConfigScope(place="datalane", f0=4),
        LayerConfigScope(beta0=1.0),
    ):
        return _network(sweep, quantized)


def _front_end_luts(sweep: Sweep, model: keras.Model):
    """Of the inputs in use, which EBOPs leave out. It is a count that has a slope."""
    bits = model.get_layer("slot0").iq.quantizer.bits.reshape(SLOTS, len(sweep.inputs), -1).sum(axis=2)
    return (bits / (bits + 1) * np.float32([LUTS.get(name, 0) for name in sweep.inputs])).sum()


def rough_luts(sweep: Sweep, model: keras.Model) -> int:
    ebops = sum(int(layer.ebops) for layer in model.layers if getattr(layer, "enable_ebops", False))
    return ebops + int(_front_end_luts(sweep, model))


def scorer(sweep: Sweep, model: keras.Model) -> Callable[[Fields], np.ndarray]:
    # Outside training, wires would wrap at the range of the last few batches.
    margins = compiled(model, lambda inputs: model(inputs, training=True)[:, 0])

    def scores(fields):
        count = len(fields["pt"])
        blocks = np.resize(np.arange(count), (count // _ROWS_PER_CALL + 1, _ROWS_PER_CALL))
        return np.concatenate([margins(signals(sweep, fields, rows)) for rows in blocks])[:count]

    return scores


def _train(sweep, model, lesson, schedule, prices) -> Iterator[int]:
    def loss(rows, price):
        inputs, targets, weights = rows
        margins = model(inputs, training=True)[:, 0]
        errors = jnp.mean((jax.nn.softplus(margins) - targets * margins) * weights)
        return errors + price * _front_end_luts(sweep, model) if prices.any() else errors

    def rounds():
        rng = np.random.default_rng(0)
        for each in np.float32(prices).reshape(-1, _STEPS_PER_ROUND):
            # Heavy jets are drawn more often and count less each time, which steadies the slopes.
            rows = pool[rng.integers(len(pool), size=(_STEPS_PER_ROUND, _BATCH))]
            yield (signals(sweep, lesson, rows), lesson["targets"][rows], weights[rows]), each

    copies = np.ceil(2 * np.sqrt(lesson["weights"])).astype(int)
    pool = np.repeat(np.arange(len(copies)), copies)
    weights = np.float32(lesson["weights"] / np.maximum(copies, 1) * copies.mean())
    for done, _ in enumerate(descend(model, keras.optimizers.Adam(schedule), loss, rounds()), 1):
        yield done * _STEPS_PER_ROUND


def _start_from_floats(sweep: Sweep, model: keras.Model, lesson: Fields) -> None:
    start, steps = network(sweep, quantized=False), sweep.float_steps
    for _ in _train(sweep, start, lesson, CosineDecay(_FLOAT_RATE, steps), np.zeros(steps)):
        pass
    for source in (layer for layer in start.layers if layer.weights):
        layer = model.get_layer(source.name)
        layer.kernel.assign(np.broadcast_to(source.kernel, layer.kernel.shape))
        layer.bias.assign(source.bias)


def checkpoints(sweep: Sweep, model: keras.Model, lesson: Fields) -> Iterator[None]:
    """Trains the model, and yields late in each fall of the learning rate."""
    if sweep.float_steps:
        _start_from_floats(sweep, model, lesson)
    cycle = sweep.steps // sweep.cycles
    stops = {round(share * cycle / _STEPS_PER_ROUND) * _STEPS_PER_ROUND % cycle for share in _CHECKPOINTS_AT}
    schedule = CosineDecayRestarts(sweep.rate, cycle, 1.0, alpha=1e-3)
    for step in _train(sweep, model, lesson, schedule, np.geomspace(*sweep.prices, sweep.steps)):
        if step % cycle in stops:
            yield


def size_wires(model: keras.Model, inputs: list) -> None:
    trace_minmax(model, inputs, batch_size=len(inputs[0]))
