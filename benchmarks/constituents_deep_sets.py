"""The peer of the constituent cores: a Deep Sets network, quantized by HGQ2 and compiled by alkaid.

In the peers' environment (docs/benchmarks.md):

    python benchmarks/constituents_deep_sets.py TRAIN.parquet TEST.parquet

It is helped in five ways: logarithms of pT whose LUTs are not counted, soft labels from networks that see
the exact τ, jets turned at random about their axis, a float start, and word lengths of its own in each slot.
"""

import argparse
import os
import sys
import time
from types import SimpleNamespace

os.environ["KERAS_BACKEND"] = "jax"
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_multi_thread_eigen=false")

import jax
import jax.numpy as jnp
import keras
import numpy as np
from alkaid.trace import FVArray, trace
from constituents_data import HERE, WORK, auc, exact_features, fit_networks, power, record, split
from hgq.config import QuantizerConfig, QuantizerConfigScope
from hgq.constraints import MinMax
from hgq.layers import QDense, QSum

from tagforge.flow.slot_tables import read_slots
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.slots import ANGLE_TYPE, PT_TYPE

sys.path.insert(0, str(HERE / "peers"))

SLOTS = 32
PER_SLOT, PER_JET = (24, 16), (24, 16, 1)
BATCH, STEPS_PER_CHECKPOINT = 128, 250
BETAS = (5e-8, 1e-5)
POOLING = 2.0**-3
LOG_TYPE = FixedType(True, 7, 0)
# Of pT, its logarithm, η and φ; then of the jet's pT and its logarithm.
SLOT_SHIFTS, JET_SHIFTS = np.array([9, 4, 4, 4]), np.array([12, 3])


def port_words(table):
    """Per slot and per jet, each with the logarithm of pT in eighths of an octave."""
    slots = table.values[:, :-1].reshape(len(table), SLOTS, 3)
    pt, jet_pt = PT_TYPE.to_words(slots[..., 0]), PT_TYPE.to_words(table.values[:, -1])
    logs = (np.floor(8 * np.log2(words + 1) - centre) for words, centre in ((pt, 48), (jet_pt, 96)))
    log_pt, log_jet_pt = map(LOG_TYPE.to_words, logs)
    eta, phi = (ANGLE_TYPE.to_words(slots[..., k]) for k in (1, 2))
    return np.stack([pt, log_pt, eta, phi], axis=2), np.stack([jet_pt, log_jet_pt], axis=1)


def signals(words):
    return [
        np.float32(part / 2.0**shifts) for part, shifts in zip(words, (SLOT_SHIFTS, JET_SHIFTS), strict=True)
    ]


def network(quantized):
    keras.utils.set_random_seed(0)

    def dense(units, relu=True, is_first=False):
        activation = "relu" if relu else None
        if not quantized:
            return keras.layers.Dense(units, activation)
        ports = QuantizerConfig("kif", "datalane", round_mode="TRN", f0=4, fc=MinMax(-8, 9))
        return QDense(units, activation, iq_conf=ports if is_first else None, beta0=1.0)

    with (
        QuantizerConfigScope(place=("weight", "bias"), b0=8, i0=3),
        QuantizerConfigScope(place="datalane", f0=4),
    ):
        slots, jet = keras.Input((SLOTS, len(SLOT_SHIFTS))), keras.Input((len(JET_SHIFTS),))
        values = slots
        for k, units in enumerate(PER_SLOT):
            values = dense(units, is_first=k == 0)(values)
        pooled = (
            QSum(axes=1, scale=POOLING, beta0=1.0)(values)
            if quantized
            else keras.ops.sum(values, 1) * POOLING
        )
        values = keras.ops.concatenate([pooled, jet], axis=1)
        for k, units in enumerate(PER_JET):
            values = dense(units, relu=k < len(PER_JET) - 1)(values)
    return keras.Model([slots, jet], values)


def turned(slots, turns, mirrors):
    eta, phi = slots[..., 2], slots[..., 3] * mirrors[:, None]
    cos, sin = jnp.cos(turns)[:, None], jnp.sin(turns)[:, None]
    angles = jnp.stack([cos * eta - sin * phi, sin * eta + cos * phi], axis=2)
    return jnp.concatenate(
        [slots[..., :2], jnp.round(angles * 2.0 ** SLOT_SHIFTS[2]) / 2.0 ** SLOT_SHIFTS[2]], 2
    )


def descend(model, lesson, schedule, betas):
    """Keras's own training step, many to a call. After each call, the model holds the weights so far."""
    slots, jet, targets, weights = map(jnp.asarray, lesson)
    priced = [layer for layer in model.layers if hasattr(layer, "_beta")]
    optimizer = keras.optimizers.Adam(schedule)
    optimizer.build(model.trainable_variables)
    variables = model.trainable_variables + model.non_trainable_variables

    def loss(trained, others, rows, turns, mirrors, beta):
        state = dict(zip(map(id, variables), trained + others, strict=True))
        state |= {id(layer._beta): beta for layer in priced}
        with keras.StatelessScope([(v, state[id(v)]) for v in variables], collect_losses=True) as scope:
            margins = model([turned(slots[rows], turns, mirrors), jet[rows]], training=True)[:, 0]
            penalty = sum(model.losses)
        error = jnp.mean((jax.nn.softplus(margins) - targets[rows] * margins) * weights[rows])
        return error + penalty, [scope.get_current_value(v) for v in model.non_trainable_variables]

    def step(state, batch):
        trained, others, moments = state
        slopes, others = jax.grad(loss, has_aux=True)(trained, others, *batch)
        trained, moments = optimizer.stateless_apply(moments, slopes, trained)
        return (trained, others, moments), None

    advance = jax.jit(lambda state, *batches: jax.lax.scan(step, state, batches)[0])
    groups = (model.trainable_variables, model.non_trainable_variables, optimizer.variables)
    state = tuple([variable.value for variable in group] for group in groups)
    rng, shape = np.random.default_rng(0), (STEPS_PER_CHECKPOINT, BATCH)
    for prices in np.float32(betas).reshape(-1, STEPS_PER_CHECKPOINT):
        turns, mirrors = np.float32(rng.uniform(0, 2 * np.pi, shape)), np.float32(rng.choice([-1, 1], shape))
        state = advance(state, rng.integers(len(slots), size=shape, dtype=np.int32), turns, mirrors, prices)
        for variable, value in zip(variables, state[0] + state[1], strict=True):
            variable.assign(np.array(value))  # A copy, since `predict` consumes the buffers.
        yield


def arrays_of(model):
    layers = [layer for layer in model.layers if isinstance(layer, QDense | QSum)]
    arrays = {"ebops": sum(int(layer.ebops) for layer in layers)}
    for k, layer in enumerate(layers):
        arrays[f"frac{k}"] = np.asarray(layer.iq.quantizer.f[0]).astype(int)
        if isinstance(layer, QDense):
            arrays |= {
                f"kernel{k}": np.asarray(layer.qkernel, float),
                f"bias{k}": np.asarray(layer.qbias, float),
            }
    return arrays


def to_logic(arrays, words):
    """As `hgq_tracing.to_logic`: wires are sized by the training rows, and roundings join the biases."""
    from hgq_tracing import _truncate, _whole_bits

    def entering(ports, rows, shifts, frac):
        frac = np.minimum(frac, shifts)
        signed = (rows.min(axis=0) < 0).astype(int)
        whole = _whole_bits(np.maximum(rows, -1 - rows))
        return ports.quantize(signed, whole, frac - shifts) * 2.0**-shifts, _truncate(
            rows / 2.0**shifts, frac
        )

    def rounded(sums, rows, bias, frac):
        steps = np.vectorize(lambda wire: getattr(wire, "step", 1), otypes=[float])(np.asarray(sums))
        bias = _truncate(bias + 2.0 ** (-frac - 1), np.maximum(-np.log2(steps), frac))
        rows = _truncate(np.maximum(rows + bias, 0), frac)
        return (sums + bias).relu().quantize(0, _whole_bits(rows), frac), rows

    def layers(wires, rows, numbers):
        for k in numbers:
            kernel = arrays[f"kernel{k}"]
            wires, rows = rounded(wires @ kernel, rows @ kernel, arrays[f"bias{k}"], arrays[f"frac{k + 1}"])
        return wires, rows

    first, last, n_jet = len(PER_SLOT) + 1, len(PER_SLOT) + len(PER_JET), len(JET_SHIFTS)
    ports = FVArray.new(words[0][0].size + n_jet, solver_options={"hard_dc": 5})
    slots = entering(ports[:-n_jet].reshape(SLOTS, -1), words[0], SLOT_SHIFTS, arrays["frac0"])
    wires, rows = layers(*slots, range(len(PER_SLOT)))
    frac = arrays[f"frac{first}"]
    pooled = rounded(np.sum(wires, axis=0) * POOLING, rows.sum(axis=1) * POOLING, 0.0, frac[:-n_jet])
    jet = entering(ports[-n_jet:], words[1], JET_SHIFTS, frac[-n_jet:])
    wires, rows = np.concatenate([pooled[0], jet[0]]), np.concatenate([pooled[1], jet[1]], axis=1)
    wires, _ = layers(wires, rows, range(first, last))
    return trace(ports, wires @ arrays[f"kernel{last}"] + arrays[f"bias{last}"])


def flat(words):
    return np.concatenate([part.reshape(len(part), -1) for part in words], axis=1)


def train(paths, tables, float_steps, steps):
    """Saves the checkpoint at the end of each fall of the learning rate."""
    rows, validation, test = tables
    exact = split(exact_features(paths[0]))[0]
    known = np.log(np.column_stack([exact.values, rows.values[:, [0, -4]]]) + 1e-5)
    targets = 1 / (1 + np.exp(-fit_networks(known, rows)(known)))
    lesson = (*signals(port_words(rows)), targets, np.float32(rows.weights / rows.weights.mean()))

    def scores(model, table):
        return model.predict(signals(port_words(table)), batch_size=512, verbose=0)[:, 0]

    start, schedules = network(quantized=False), keras.optimizers.schedules
    for _ in descend(start, lesson, schedules.CosineDecay(1e-2, float_steps), np.zeros(float_steps)):
        pass
    settings = {"per_slot": PER_SLOT, "per_jet": PER_JET, "batch": BATCH, "steps": [float_steps, steps]}
    figures = {"validation_auc": round(auc(scores(start, validation), validation), 4)}
    record("deep_sets_float", figures | power(scores(start, test), test) | settings)
    model = network(quantized=True)
    trained = (layer for layer in start.layers if layer.weights)
    for layer, source in zip(
        (each for each in model.layers if isinstance(each, QDense)), trained, strict=True
    ):
        layer.kernel.assign(source.kernel)
        layer.bias.assign(source.bias)
    cycle = steps // 8
    schedule = schedules.CosineDecayRestarts(6e-3, cycle, 1.0, alpha=1e-2)
    for number, _ in enumerate(descend(model, lesson, schedule, np.geomspace(*BETAS, steps)), 1):
        if number * STEPS_PER_CHECKPOINT % cycle == 0:
            arrays = arrays_of(model) | {"validation_auc": auc(scores(model, validation), validation)}
            np.savez(WORK / f"deep_sets_{number * STEPS_PER_CHECKPOINT // cycle}.npz", **arrays)
            print(arrays["ebops"], arrays["validation_auc"], time.process_time(), flush=True)


def mapped(logic):
    """One balanced pipeline for our clock. If it misses the clock, its figures favour the peer."""
    from pipelining import Placer, stage_count
    from synthesis import CLOCK_NS, Core

    from tagforge.tools.closure import map_project

    kinds = [PT_TYPE, LOG_TYPE, ANGLE_TYPE, ANGLE_TYPE] * SLOTS + [PT_TYPE, LOG_TYPE]
    ports = [Port(f"x{k}", kind) for k, kind in enumerate(kinds)]
    plan = Placer(logic).balanced(1000 * CLOCK_NS)
    result = map_project(Core(logic, SimpleNamespace(ports=ports), 0).project(plan, True), "peer")
    return {
        "lut": result.lut,
        "of_which_srl": sum(count for cell, count in result.cells.items() if cell.startswith("SRL")),
        "ff": result.ff,
        "planned_cycles": stage_count(plan) + 1,
        "slowest_path_ns": result.slowest_path_ns,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, metavar="JETS")
    parser.add_argument("--steps", type=int, nargs=2, default=(60_000, 24_000), help="float, then quantized")
    parser.add_argument("--trained", action="store_true", help="take the checkpoints of the last run")
    parser.add_argument("--map", type=int, nargs="*", default=(7, 6), help="checkpoints for Yosys")
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    tables = (*split(read_slots(arguments.paths[0], SLOTS)), read_slots(arguments.paths[1], SLOTS))
    if not arguments.trained:
        train(arguments.paths, tables, *arguments.steps)
    saved = (np.load(path) for path in sorted(WORK.glob("deep_sets_?.npz")))
    record(
        "deep_sets_checkpoints",
        [{key: each[key].item() for key in ("ebops", "validation_auc")} for each in saved],
    )
    for number in arguments.map:
        arrays = dict(np.load(WORK / f"deep_sets_{number}.npz"))
        logic = to_logic(arrays, port_words(tables[0]))
        validation, test = (
            logic.predict(np.float64(flat(port_words(t))), n_threads=1)[:, 0] for t in tables[1:]
        )
        figures = {"ebops": int(arrays["ebops"]), "validation_auc": round(auc(validation, tables[1]), 4)}
        figures |= power(test, tables[2]) | {"alkaid_estimate_lut": round(logic.cost)}
        print(figures, "in Keras:", arrays["validation_auc"], flush=True)
        record(f"deep_sets_{number}", figures | mapped(logic))


if __name__ == "__main__":
    main()
