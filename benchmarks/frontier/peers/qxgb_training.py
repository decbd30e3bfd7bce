"""Trains qxgb forests with random settings, and hands them to alkaid."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import xgboost as xgb
from alkaid.converter import trace_model
from alkaid.trace import FVArray, trace
from alkaid.types import CombLogic
from qxgb import QXGBClassifier

from benchmarks.frontier.peers.problem import Problem
from benchmarks.frontier.peers.sweeps import ForestSweep
from benchmarks.frontier.peers.teacher import Examples

# The other mode, "masking", maps to more LUTs and fails on a tree with one leaf.
OPTIONS = ({"mode": "mux"},)
_CHECKPOINT_ROUNDS = (1, 2, 3, 4, 5, 6, 7, 8, *range(10, 48, 2), *range(48, 128, 8), *range(128, 257, 16))


@dataclass(frozen=True)
class Settings:
    input_bits: int
    depth: int
    rate: float
    scale: float
    bias: float
    gamma: float
    ridge: float


def checkpoints(sweep: ForestSweep, problem: Problem) -> Iterator[tuple[dict, np.ndarray, int]]:
    """Yields (arrays, validation margins, a rough size)."""
    rng = np.random.default_rng(sweep.seed)
    for _ in range(sweep.forests):
        choices = (sweep.input_bits, sweep.depths, sweep.rates, sweep.scales, sweep.biases, sweep.gammas)
        drawn = (rng.choice(values).item() for values in (*choices, sweep.ridges))
        yield from _grow(sweep, Settings(*drawn), problem)


def _grow(sweep: ForestSweep, run: Settings, problem: Problem) -> Iterator[tuple[dict, np.ndarray, int]]:
    examples = problem.examples(sweep.teacher)
    train, validation = (
        problem.signals(words, sweep.log_bits) for words in (examples.words, problem.words["validation"])
    )
    shifts = np.maximum(np.frexp(train.max(axis=0))[1] - run.input_bits, 0)
    settings = {"objective": "binary:logitraw", "num_class": 1} if problem.n_scores == 1 else {}
    stages = _Stages()
    model = QXGBClassifier(
        run.scale,
        run.bias,
        n_estimators=sweep.rounds,
        max_depth=run.depth,
        learning_rate=run.rate,
        gamma=run.gamma,
        reg_lambda=run.ridge,
        min_child_weight=run.ridge / 2,
        n_jobs=1,
        callbacks=[stages],
        **settings,
    )
    rows, labels, weights = _labelled_rows(examples)
    model.fit(train[rows] >> shifts, labels, sample_weight=weights, verbose=False)
    for booster in stages.boosters:
        model._Booster = booster
        integers = model.ibooster()
        margins = integers.inplace_predict(validation >> shifts, predict_type="margin") / run.scale
        saved = np.frombuffer(integers.save_raw("json"), np.uint8)
        arrays = {"booster": saved, "shifts": shifts} | asdict(run)
        yield arrays, margins.reshape(len(validation), -1), _size(json.loads(saved.tobytes()), run.input_bits)


def traced(
    sweep: ForestSweep, arrays: dict[str, np.ndarray], training_signals: np.ndarray, options: dict
) -> CombLogic:
    booster = xgb.Booster(model_file=bytearray(arrays["booster"]))
    shifts = arrays["shifts"]
    # Only a power of two is free. The rest of the scale leaves the order of the scores as it is.
    step = 2.0 ** -np.round(np.log2(arrays["scale"]))
    ports = FVArray.new(len(shifts))
    wires = ports.quantize(0, np.frexp(training_signals.max(axis=0))[1], -shifts) * 2.0**-shifts
    return trace(ports, trace_model(booster, inputs=wires, **options)[1] * step)


class _Stages(xgb.callback.TrainingCallback):
    def __init__(self) -> None:
        self.boosters: list[xgb.Booster] = []

    def after_iteration(self, model: xgb.Booster, epoch: int, evals_log: dict) -> bool:
        if epoch + 1 in _CHECKPOINT_ROUNDS:
            self.boosters.append(model.copy())
        return False


def _labelled_rows(examples: Examples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """qxgb takes only classes, so a soft label becomes one row per class, weighted by its probability."""
    shares = examples.probabilities
    if shares.shape[1] == 1:
        shares = np.hstack([1 - shares, shares])
    rows, labels = np.nonzero(shares > 3e-3)
    return rows, labels, shares[rows, labels] * examples.weights[rows]


def _size(saved: dict, input_bits: int) -> int:
    cuts, size = set(), 0.0
    for tree in saved["learner"]["gradient_booster"]["model"]["trees"]:
        leaves, splits = _simplified(tree, 0)
        cuts.update(splits)
        size += int(max(leaves)).bit_length() * (1 + len(splits) / 5)
    return round(size + len(cuts) * input_bits / 8)


def _simplified(tree: dict, node: int) -> tuple[set[float], list[tuple[int, float]]]:
    """A subtree's leaf values and splits. Those between equal leaves cost nothing."""
    value = tree["split_conditions"][node]
    if tree["left_children"][node] < 0:
        return {value}, []
    left, right = (_simplified(tree, tree[side][node]) for side in ("left_children", "right_children"))
    leaves = left[0] | right[0]
    return leaves, [*left[1], *right[1], (tree["split_indices"][node], value)] if len(leaves) > 1 else []
