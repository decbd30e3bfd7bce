"""Trains a sweep of the usual route into integer models. It runs in tagforge's own environment."""

import sys
from collections.abc import Iterator

import numpy as np
import xgboost as xgb

from benchmarks.frontier.peers import problem
from benchmarks.frontier.peers.sweeps import SWEEPS, QKerasSweep, XGBoostSweep
from benchmarks.measuring import cpu_seconds
from benchmarks.results import save_json
from tagforge.frontends import append_qkeras, from_xgboost
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.model import Model
from tagforge.taggers import as_is

_BATCH = 256
_STEPS_PER_CALL = 100
_EXTRA_INPUT_BITS = 4
_TREE_COUNTS = (1, 2, 3, 5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160)


def networks(sweep: QKerasSweep, table: problem.Problem) -> Iterator[tuple[Model, int, dict]]:
    """Yields (model, a rough size, settings)."""
    from tagforge.training.frameworks import keras, qkeras

    shifts, centres = table.standardisation(0)
    lesson = table.lesson(teacher=False)
    rows = np.random.default_rng(0).integers(len(lesson.words), size=sweep.steps * _BATCH)
    signals = (lesson.words / 2.0**shifts - centres).astype(np.float32)
    loss = keras.losses.BinaryCrossentropy if table.n_scores == 1 else keras.losses.CategoricalCrossentropy
    for hidden, bits in sweep.shapes:
        keras.utils.set_random_seed(0)
        layers = [qkeras.QActivation(qkeras.quantized_bits(bits + _EXTRA_INPUT_BITS, 3, alpha=1))]
        for k, units in enumerate((*hidden, table.n_scores)):
            kernel, bias = (qkeras.quantized_bits(bits, whole, alpha=1) for whole in (1, 2))
            layers.append(qkeras.QDense(units, kernel_quantizer=kernel, bias_quantizer=bias))
            if k < len(hidden):
                layers.append(qkeras.QActivation(qkeras.quantized_relu(bits, 2)))
        network = keras.Sequential([keras.Input(signals.shape[1:]), *layers])
        rate = keras.optimizers.schedules.CosineDecay(1e-2, sweep.steps)
        network.compile(
            keras.optimizers.Adam(rate, weight_decay=0.01),
            loss(from_logits=True),
            jit_compile=True,
            steps_per_execution=_STEPS_PER_CALL,
        )
        targets, weights = lesson.probabilities[rows], lesson.weights[rows].astype(np.float32)
        network.fit(signals[rows], targets, _BATCH, sample_weight=weights, shuffle=False, verbose=0)

        builder = Builder(table.ports)
        offsets = (centres * 2**shifts).astype(int).tolist()
        wires = [builder.subtract(wire, builder.constant(offsets[wire])) for wire in builder.inputs]
        built = append_qkeras(builder, network, wires, shifts.tolist())
        model = builder.finish("usual", scores(built.wires, built.frac))
        yield model, network.count_params() * bits * bits // 4, {"hidden": hidden, "bits": bits}


def forests(sweep: XGBoostSweep, table: problem.Problem) -> Iterator[tuple[Model, int, dict]]:
    lesson = table.lesson(teacher=False)
    labels = lesson.probabilities[:, 0] if table.n_scores == 1 else lesson.probabilities.argmax(axis=1)
    rows = xgb.DMatrix(table.parts["train"].values, labels, weight=lesson.weights, nthread=1)
    goal = {"objective": "multi:softprob", "num_class": table.n_scores}
    if table.n_scores == 1:
        goal = {"objective": "binary:logistic"}
    for depth, rate in sweep.shapes:
        booster = xgb.train(goal | {"max_depth": depth, "eta": rate, "nthread": 1}, rows, sweep.rounds)
        for rounds in (count for count in _TREE_COUNTS if count <= sweep.rounds):
            forest = from_xgboost(booster[:rounds])
            size = 3 * sum(len(tree.feature) for tree in forest.trees)
            settings = {"depth": depth, "rate": rate, "rounds": rounds}
            yield as_is.convert(forest, table.ports, "usual"), size, settings


def train(sweep: QKerasSweep | XGBoostSweep) -> None:
    table, start = problem.load(sweep.table), cpu_seconds()

    def auc(part: str, model: Model) -> float:
        return table.auc(part, model.to_values(model.evaluate(table.words[part])))

    trainer = networks if isinstance(sweep, QKerasSweep) else forests
    points = [(size, auc("validation", model), (model, how)) for model, size, how in trainer(sweep, table)]
    designs = []
    for size, validation_auc, (model, settings) in sweep.front(points):
        sweep.folder.mkdir(parents=True, exist_ok=True)
        (sweep.folder / f"{size}.json").write_text(storage.dumps(model))
        aucs = {"validation_auc": validation_auc, "test_auc": auc("test", model)}
        designs.append({"name": str(size), "settings": settings, "estimated_lut": size} | aucs)
    summary = {"cpu_s": round(cpu_seconds() - start), "checkpoints": len(points), "designs": designs}
    save_json(sweep.folder / "front.json", summary)


if __name__ == "__main__":
    train(next(sweep for sweep in SWEEPS if sweep.name == sys.argv[1]))
