"""The outputs `trigger` and `prongs`: what they need, how they join a model, and what the report says."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.decisions.flat_cut import FlatCut
from tagforge.decisions.flatness import mass_divergence, sculpting
from tagforge.decisions.trigger import Trigger, efficiencies
from tagforge.flow.build.problem import Problem
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.options import Options
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.selection import KINEMATICS

# Steps of an eighth in a logit cost no AUC to speak of, and keep the tables of exponentials short.
_COMPRESSED_PRONG_FRAC = 3
# About what the decisions take, so that compression aims below a limit on LUTs.
_FLAT_CUT_LUTS, _PRONG_LUTS = 100, 250


def output_words(model: Model, table: Dataset) -> Words:
    return Emulator(model).run(model.to_words(table.values))


def core_margins(model: Model, table: Dataset) -> NDArray[np.float64]:
    """Rows × scores, without the decisions."""
    return model.to_values(output_words(model, table))[:, : model.n_scores]


def decision_luts(problem: Problem, options: Options) -> int:
    has_prongs = problem.p_min(options) is not None
    return _FLAT_CUT_LUTS * (options.flat_efficiency is not None) + _PRONG_LUTS * has_prongs


def with_decisions(model: Model, is_compressed: bool, problem: Problem, options: Options) -> Model:
    if options.trigger_efficiency is not None:
        return _plain_cut(model, problem, options.trigger_efficiency).added_to(model)
    if options.flat_efficiency is not None:
        return _flat_cut(model, problem, options.flat_efficiency).added_to(model)
    if (p_min := problem.p_min(options)) is None:
        return model
    if is_compressed or isinstance(problem.tagger, FloatModel):
        model = prongs.with_coarser_scores(
            model, _COMPRESSED_PRONG_FRAC if is_compressed else prongs.MOST_FRAC
        )
    return prongs.with_prongs(model, p_min)


def describe_decisions(model: Model, problem: Problem, options: Options) -> dict[str, Any]:
    if options.trigger_efficiency is not None:
        cut = _plain_cut(model, problem, options.trigger_efficiency).cut
        section = {"cut_word": cut, "cut": cut * 2.0 ** -model.outputs[0].frac}
        return {"trigger": _trigger(model, problem, options.trigger_efficiency) | section}
    if options.flat_efficiency is not None:
        return {"trigger": _flat_trigger(model, problem, options.flat_efficiency)}
    if (p_min := problem.p_min(options)) is not None:
        return {"prongs": {"p_min": p_min, "undefined": prongs.UNDEFINED, **_confusion(model, problem.test)}}
    return {}


def _plain_cut(model: Model, problem: Problem, efficiency: float) -> Trigger:
    assert problem.validation is not None
    return Trigger.loosest(output_words(model, problem.validation)[:, 0], problem.validation, efficiency)


def _flat_cut(model: Model, problem: Problem, efficiency: float) -> FlatCut:
    parts = [(output_words(model, rows)[:, 0], rows) for rows in (problem.validation, problem.train) if rows]
    return FlatCut.fitted(problem.ports, parts, efficiency)


def _decided(model: Model, table: Dataset, name: str) -> Words:
    return output_words(model, table)[:, [output.name for output in model.outputs].index(name)]


def _trigger(model: Model, problem: Problem, efficiency: float) -> dict[str, Any]:
    assert problem.validation is not None and problem.test is not None
    parts = {"validation": problem.validation, "test": problem.test}
    reached = {part: efficiencies(_decided(model, rows, "trigger") > 0, rows) for part, rows in parts.items()}
    return {"asked_efficiency": efficiency, **reached}


def _flat_trigger(model: Model, problem: Problem, efficiency: float) -> dict[str, Any]:
    cut, section = _flat_cut(model, problem, efficiency), _trigger(model, problem, efficiency)
    assert problem.test is not None and problem.test.labels is not None
    rows = problem.test.rows(problem.test.labels == problem.test.labels.min())
    mass, pt = rows.columns(KINEMATICS).T
    section["test"] |= sculpting(_decided(model, rows, "trigger") > 0, mass, pt, rows.weights, efficiency)
    plainly = output_words(model, rows)[:, 0] >= _plain_cut(model, problem, efficiency).cut
    section["test"]["jensen_shannon_of_plain_cut"] = mass_divergence(plainly, mass, rows.weights)
    return section | {
        "test_is_independent": problem.test is not problem.validation,
        "tie_bits": dict(zip(("pt", "mass"), cut.tie_bits, strict=True)),
        "mass_edges": cut.thresholds.mass_edges.tolist(),
        "pt_edges": cut.thresholds.pt_edges.tolist(),
        "threshold_words": cut.thresholds.values.tolist(),
    }


def _confusion(model: Model, table: Dataset | None) -> dict[str, Any]:
    """For each true label, the weighted share of the test rows that gets each decision."""
    if table is None or table.labels is None:
        return {}
    decided, outcomes = _decided(model, table, "prongs"), (*prongs.LABELS, prongs.UNDEFINED)
    classes = {label: table.labels == label for label in np.unique(table.labels).tolist()}
    return {
        "test": {
            str(label): {
                str(outcome): float(np.average(decided[rows] == outcome, weights=table.weights[rows]))
                for outcome in outcomes
            }
            for label, rows in classes.items()
        }
    }
