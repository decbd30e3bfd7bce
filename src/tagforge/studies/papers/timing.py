"""The time to train the taggers of arXiv:2305.04957, and to tag with them."""

import time

import numpy as np

from tagforge.studies.analysis import Analysis
from tagforge.studies.findings import Curve, Findings, Panel, Plot, Row, Table
from tagforge.studies.jets import JetSet
from tagforge.studies.papers.second_paper import (
    GROOMING,
    five_signals,
    trained,
    training_jets,
)
from tagforge.studies.scorers import Scorer
from tagforge.taggers.recipes import load_recipe

_TIMED_JETS = 100_000
_QUICK_JETS = 2000


def timing(analysis: Analysis) -> Findings:
    """Table 2, in CPU time."""
    signals, jets = five_signals(analysis), training_jets(analysis)
    trainings = {
        name: analysis.timed_training(name, load_recipe(f"{name}_paper"), jets, GROOMING)
        for name in ("XGenT", "GenT")
    }
    training: list[Row] = [
        {"tagger": name, "jets": each.jets, "attempts": each.attempts, "seconds": each.cpu_seconds}
        for name, each in trainings.items()
    ]
    scorers = [each.scorer for each in trainings.values()]
    scorers += [core for name in trainings for core in trained(analysis, f"{name}_paper") if core.is_core]
    count = _QUICK_JETS if analysis.options.quick else _TIMED_JETS
    repeated = [each[np.arange(count) % len(each)] for each in signals.values()]
    tagging: list[Row] = [{"benchmark": name, "jets": count} for name in signals]
    curves = []
    for scorer in [*scorers, *analysis.given()]:
        # The first call compiles.
        scorer.outputs(repeated[0])
        microseconds = [1e6 * _seconds(scorer, each) / count for each in repeated]
        for row, value in zip(tagging, microseconds, strict=True):
            row[scorer.label] = value
        curves.append(Curve(scorer.label, np.array(list(signals)), np.array(microseconds)))
    return Findings(
        [
            Table("training", "CPU time of training, in XGBoost and in Keras", training),
            Table("tagging", "CPU microseconds per jet, from its features", tagging),
        ],
        [Plot("tagging", "", "CPU microseconds per jet", [Panel("Time to tag", curves)], log_y=True)],
        [
            "XGBoost runs `inplace_predict`, and Keras `predict` in large batches. Cores run in the "
            "emulator, and your own float taggers in tagforge's NumPy code."
        ],
    )


def _seconds(scorer: Scorer, jets: JetSet) -> float:
    started = time.process_time()
    scorer.outputs(jets)
    return time.process_time() - started
