"""Builds and trains the Deep Sets peer, in floats and then in HGQ2's layers."""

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
from hgq.utils.minmax_trace import TrainingFlagWrapper, _reset_minmax
from keras import layers, ops
from keras.optimizers.schedules import CosineDecay, CosineDecayRestarts

from benchmarks.constituents.deep_sets.inputs import SHIFTS, SLOTS, Fields
from benchmarks.constituents.deep_sets.trials import Shape, Sweep

_STEPS_PER_ROUND = 250
_POOLING = 2.0**-3
_ROWS_PER_CALL = 1000
_ACTIVATIONS = {
    "relu": lambda sums: layers.Activation("relu")(sums),
    "sigmoid": lambda sums: 4 * ops.sigmoid(sums),
}


def signals(shape: Shape, fields: Fields, rows=slice(None)) -> list:
    """The network's inputs, of words or of alkaid's variables."""

    def scaled(name):
        words = fields[name][rows]
        return (words if words.dtype == object else np.float32(words)) * 2.0 ** -SHIFTS[name]

    log_jet_pt = "log_jet_pt" if shape.reads_helps else "own_log_jet_pt"
    return [scaled(name) for name in (*shape.inputs, "pt", "jet_pt", log_jet_pt)]


class _Blocks:
    """HGQ2's layers given a sweep, or else their float twins, under the same names."""

    def __init__(self, sweep: Sweep | None) -> None:
        self.sweep = sweep

    def _reading(self, exact: bool) -> dict:
        """Words that no adder precedes are truncated, which is free."""
        ports = QuantizerConfig("kif", "datalane", round_mode="TRN", f0=4, fc=MinMax(-8, 6))
        return {"iq_conf": ports} if exact else {}

    def dense(self, name, values, units, activation=None, own_weights=False, exact=False, bias=True):
        if len(values.shape) == 2:
            equation, size, bias_axes = "bc,cC->bC", (units,), "C"
        else:
            equation, size, bias_axes = f"bnc,{'n' * own_weights}cC->bnC", (SLOTS, units), "nC"
        options = {"name": name, "bias_axes": bias_axes if bias else None}
        if self.sweep:
            options |= self._reading(exact)
        kind = quantized_layers.QEinsumDense if self.sweep else layers.EinsumDense
        return kind(equation, size, activation, **options)(values)

    def tables(self, values, units):
        """Sums of trained functions of one word each. They have no float twin."""
        index = QuantizerConfig("kif", "datalane", round_mode="TRN", f0=3, fc=MinMax(-8, 4))
        return quantized_layers.QDenseT(
            units, d_hl=4, iq_conf=index, toq_conf=QuantizerConfig("kif", "datalane")
        )(values)

    def add(self, *terms):
        return quantized_layers.QAdd()(terms) if self.sweep else sum(terms[1:], terms[0])

    def total(self, name, values, scale, exact=False):
        if not self.sweep:
            return ops.sum(values, axis=1) * scale
        options = {"name": name, "ebops_factor": self.sweep.pooling_price} | self._reading(exact)
        return quantized_layers.QSum(axes=1, scale=scale, **options)(values)

    def largest(self, values):
        if not self.sweep:
            return ops.max(values, axis=1)
        return quantized_layers.QGlobalMaxPooling1D(ebops_factor=self.sweep.pooling_price)(values)


def network(shape: Shape, sweep: Sweep | None = None) -> keras.Model:
    keras.utils.set_random_seed(0)
    blocks = _Blocks(sweep)
    with (
        QuantizerConfigScope(place=("weight", "bias"), b0=7, i0=3),
        QuantizerConfigScope(place="datalane", f0=4),
        LayerConfigScope(beta0=1.0),
    ):
        inputs = [keras.Input((size,)) for size in [SLOTS] * (len(shape.inputs) + 1) + [1, 1]]
        *features, pt, jet_pt, log_jet_pt = inputs
        values = slots = ops.concatenate([ops.expand_dims(each, 2) for each in features], axis=2)
        leading = [slots[:, slot] for slot in range(shape.leading)]
        for k, units in enumerate(shape.per_slot):
            if shape.activations[k] == "table":
                values = blocks.tables(values, units)
                continue
            name, before = f"slot{k}", values
            values = blocks.dense(name, values, units, own_weights=shape.own_weights, exact=k == 0)
            context = None
            if shape.context == "leading" and k == 0:
                context = blocks.dense(
                    "context", ops.concatenate(leading, axis=1), units, exact=True, bias=False
                )
            if shape.context == "mean" and k == 1:
                context = blocks.dense("context", blocks.total("mean", before, 1 / SLOTS), units, bias=False)
            if context is not None:
                values = blocks.add(values, ops.expand_dims(context, 1))
            values = _ACTIVATIONS[shape.activations[k]](values)
        summed = shape.per_slot[-1] - shape.maxima
        soft_pt = jet_pt - ops.expand_dims(blocks.total("slots_pt", pt, 1.0, exact=True), 1)
        parts = [blocks.total("pool", values[:, :, :summed], _POOLING), soft_pt * 4, log_jet_pt]
        parts += [blocks.largest(values[:, :, summed:])] if shape.maxima else []
        values = ops.concatenate([*parts, *leading, features[0][:, -1:]], axis=1)
        for k, units in enumerate(shape.per_jet):
            values = blocks.dense(f"jet{k}", values, units, "relu")
        return keras.Model(inputs, blocks.dense("score", values, 1))


def scorer(shape: Shape, model: keras.Model) -> Callable[[Fields], np.ndarray]:
    margins = compiled(model, lambda inputs: model(inputs)[:, 0])

    def scores(fields):
        count = len(fields["pt"])
        blocks = np.resize(np.arange(count), (count // _ROWS_PER_CALL + 1, _ROWS_PER_CALL))
        return np.concatenate([margins(signals(shape, fields, rows)) for rows in blocks])[:count]

    return scores


def _train(shape, model, lesson, schedule, prices, batch) -> Iterator[int]:
    def loss(rows, _):
        inputs, targets, weights = rows
        margins = model(inputs, training=True)[:, 0]
        return jnp.mean((jax.nn.softplus(margins) - targets * margins) * weights)

    def rounds():
        rng = np.random.default_rng(0)
        for each in np.float32(prices).reshape(-1, _STEPS_PER_ROUND):
            # Heavy jets are drawn more often and count less each time, which steadies the slopes.
            rows = pool[rng.integers(len(pool), size=(_STEPS_PER_ROUND, batch))]
            yield (signals(shape, lesson, rows), lesson["targets"][rows], weights[rows]), each

    copies = np.ceil(2 * np.sqrt(lesson["weights"])).astype(int)
    pool = np.repeat(np.arange(len(copies)), copies)
    weights = np.float32(lesson["weights"] / np.maximum(copies, 1) * copies.mean())
    for done, _ in enumerate(descend(model, keras.optimizers.Adam(schedule), loss, rounds()), 1):
        yield done * _STEPS_PER_ROUND


def train_float(shape: Shape, lesson: Fields) -> keras.Model:
    model = network(shape)
    schedule = CosineDecay(shape.rate, shape.steps)
    for _ in _train(shape, model, lesson, schedule, np.zeros(shape.steps), shape.batch):
        pass
    return model


def train_quantized(sweep: Sweep, start: keras.Model | None, lesson: Fields) -> Iterator[keras.Model]:
    """Yields the model at the end of each fall of the learning rate."""
    model = network(sweep.quantized_shape, sweep)
    for source in (layer for layer in (start.layers if start else ()) if layer.weights):
        layer = model.get_layer(source.name)
        layer.kernel.assign(np.broadcast_to(source.kernel, layer.kernel.shape))
        if source.bias is not None:
            layer.bias.assign(source.bias)
    cycle = sweep.steps // sweep.cycles
    schedule = CosineDecayRestarts(sweep.rate, cycle, 1.0, alpha=1e-3)
    prices = np.geomspace(*sweep.prices, sweep.steps)
    for step in _train(sweep.shape, model, lesson, schedule, prices, sweep.batch):
        if step % cycle == 0:
            yield model


def size_wires(model: keras.Model, inputs: list) -> None:
    """`hgq.utils.trace_minmax` as one compiled call, which saves half a minute."""

    def ranges(inputs):
        _reset_minmax(model)
        model(inputs, training=TrainingFlagWrapper("tracing"))
        return [variable.value for variable in model.non_trainable_variables]

    for variable, value in zip(model.non_trainable_variables, compiled(model, ranges)(inputs), strict=True):
        variable.assign(value)


def ebops(model: keras.Model) -> int:
    return sum(int(layer.ebops) for layer in model.layers if hasattr(layer, "_beta"))
