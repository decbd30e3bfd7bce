"""The outputs of a core: the scores' types, and the decisions `trigger` and `prongs`."""

from typing import Any

import numpy as np

from tagforge.circuits.output_types import changed_results, with_output_types
from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.decisions.flat_cut import FlatCut
from tagforge.decisions.flatness import mass_divergence, sculpting
from tagforge.decisions.trigger import Trigger, efficiencies, require_resolved
from tagforge.errors import InputError
from tagforge.flow.build.labels import count_scores
from tagforge.flow.build.task import Rows, Source, Task, output_words
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.metrics import efficiency
from tagforge.options import Options
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.selection import KINEMATICS, with_columns

# About what the decisions take, so that compression aims below a limit on LUTs.
_FLAT_CUT_LUTS, _PRONG_LUTS = 100, 250
_DECISIONS = ("trigger", "prongs")


def require_decidable(source: Source, rows: Rows, options: Options) -> None:
    """Before the minutes of training and compression, not after."""
    n_scores = count_scores(source, rows.table)
    if options.p_min is not None and n_scores != len(prongs.LABELS):
        raise InputError(
            f"--p-min decides among four scores (QCD, 2, 3 and 4 prongs) and the model has {n_scores}. "
            "Leave it out."
        )
    for flag, share in options.cuts.items():
        if n_scores > 1:
            raise InputError(f"{flag} cuts on one score and the model has {n_scores}. Leave it out.")
        assert rows.table and rows.training and rows.validation
        require_resolved([rows.validation, rows.training], share, len(rows.table), flag)


def p_min_of(task: Task) -> float | None:
    stored = task.tagger.p_min if isinstance(task.tagger, FloatModel) else None
    return stored if task.options.p_min is None else task.options.p_min


def decision_luts(task: Task) -> int:
    has_flat_cut, has_prongs = task.options.flat_efficiency is not None, p_min_of(task) is not None
    return _FLAT_CUT_LUTS * has_flat_cut + _PRONG_LUTS * has_prongs


def with_score_types(model: Model, task: Task) -> tuple[Model, list[str]]:
    """Also a sentence for each type that changes a score."""
    types = [text for text in task.options.output_types if text.rpartition("=")[0].strip() not in _DECISIONS]
    typed = with_output_types(model, types, getattr(task.tagger, "score_type", None))
    return typed, changed_results(model, typed)


def with_decisions(model: Model, task: Task) -> Model:
    options = task.options
    if options.trigger_efficiency is not None:
        model = _plain_cut(model, task, options.trigger_efficiency).added_to(model)
    elif options.flat_efficiency is not None:
        model = _flat_cut(model, task, options.flat_efficiency).added_to(model)
    elif (p_min := p_min_of(task)) is not None:
        model = prongs.with_prongs(model, p_min)
    return with_output_types(model, options.output_types)


def describe_decisions(model: Model, task: Task) -> dict[str, Any]:
    """The report's sections `trigger` and `prongs`."""
    options = task.options
    if options.trigger_efficiency is not None:
        cut = _plain_cut(model, task, options.trigger_efficiency).cut
        section = {"cut_word": cut, "cut": cut * 2.0 ** -model.outputs[0].frac}
        return {"trigger": _trigger(model, task, options.trigger_efficiency) | section}
    if options.flat_efficiency is not None:
        return {"trigger": _flat_trigger(model, task, options.flat_efficiency)}
    if (p_min := p_min_of(task)) is not None:
        return {
            "prongs": {"p_min": p_min, "undefined": prongs.UNDEFINED, **_confusion(model, task.rows.test)}
        }
    return {}


def _scored_sets(model: Model, task: Task) -> list[tuple[Words, Dataset]]:
    """The validation set, which is new to a tagger that was trained here, and then the training set."""
    sets, columns = (task.rows.validation, task.rows.training), [p.name for p in task.ports + task.cut_ports]
    return [(output_words(model, rows)[:, 0], with_columns(rows, columns)) for rows in sets if rows]


def _plain_cut(model: Model, task: Task, share: float) -> Trigger:
    return Trigger.fitted(_scored_sets(model, task), share)


def _flat_cut(model: Model, task: Task, share: float) -> FlatCut:
    return FlatCut.fitted(task.ports + task.cut_ports, _scored_sets(model, task), share)


def _decided(model: Model, table: Dataset, name: str) -> Words:
    return output_words(model, table)[:, [output.name for output in model.outputs].index(name)]


def _trigger(model: Model, task: Task, share: float) -> dict[str, Any]:
    sets = {"validation": task.rows.validation, "test": task.rows.test}
    reached = {
        name: efficiencies(_decided(model, rows, "trigger") > 0, rows) for name, rows in sets.items() if rows
    }
    return {"asked_efficiency": share, **reached}


def _flat_trigger(model: Model, task: Task, share: float) -> dict[str, Any]:
    cut, section, test = _flat_cut(model, task, share), _trigger(model, task, share), task.rows.test
    assert test is not None and test.labels is not None
    rows = test.rows(test.labels == test.labels.min())
    mass, pt = rows.columns(KINEMATICS).T
    section["test"] |= sculpting(_decided(model, rows, "trigger") > 0, mass, pt, rows.weights, share)
    plainly = output_words(model, rows)[:, 0] >= _plain_cut(model, task, share).cut
    section["test"]["jensen_shannon_of_plain_cut"] = mass_divergence(plainly, mass, rows.weights)
    return section | {
        "test_is_independent": True,
        "tie_bits": dict(zip(("pt", "mass"), cut.tie_bits, strict=True)),
        "mass_edges": cut.thresholds.mass_edges.tolist(),
        "pt_edges": cut.thresholds.pt_edges.tolist(),
        "threshold_words": cut.thresholds.values.tolist(),
    }


def _confusion(model: Model, table: Dataset | None) -> dict[str, Any]:
    """For each true label, the weighted share of the test rows that gets each decision, and its error."""
    if table is None or table.labels is None:
        return {}
    decided, outcomes = _decided(model, table, "prongs"), (*prongs.LABELS, prongs.UNDEFINED)
    classes = {str(label): table.labels == label for label in np.unique(table.labels).tolist()}
    return {
        key: {
            label: {str(each): efficiency(decided[rows] == each, table.weights[rows])[k] for each in outcomes}
            for label, rows in classes.items()
        }
        for k, key in enumerate(("test", "test_errors"))
    }
