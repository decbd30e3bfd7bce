"""The outputs of a core: the scores' types, and the decisions `trigger` and `prongs`."""

from typing import Any

import numpy as np

from tagforge.circuits.output_types import changed_results, with_output_types
from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.decisions.trigger import require_resolved
from tagforge.errors import InputError
from tagforge.flow.build.labels import count_scores
from tagforge.flow.build.task import Rows, Source, Task, output_words
from tagforge.flow.build.trigger import TriggerSetting, describe_trigger, fit_trigger, has_trigger
from tagforge.ir.model import Model
from tagforge.metrics import efficiency
from tagforge.options import Options
from tagforge.taggers.floats import FloatModel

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
    if n_scores > 1 and (cutting := [*options.cuts, *["--rate-khz"] * bool(options.rate_khz)]):
        raise InputError(f"{cutting[0]} cuts on one score and the model has {n_scores}. Leave it out.")
    for flag, share in options.cuts.items():
        assert rows.table and rows.cutting is not None
        require_resolved(rows.cutting.weights, share, len(rows.table), flag)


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


def with_decisions(model: Model, task: Task) -> tuple[Model, TriggerSetting | None]:
    trigger = fit_trigger(model, task) if has_trigger(task) else None
    if trigger:
        model = trigger.added_to(model, task)
    elif (p_min := p_min_of(task)) is not None:
        model = prongs.with_prongs(model, p_min)
    return with_output_types(model, task.options.output_types), trigger


def describe_decisions(model: Model, trigger: TriggerSetting | None, task: Task) -> dict[str, Any]:
    """The report's sections `trigger` and `prongs`."""
    if trigger:
        return {"trigger": describe_trigger(model, trigger, task)}
    if (p_min := p_min_of(task)) is not None:
        return {
            "prongs": {"p_min": p_min, "undefined": prongs.UNDEFINED, **_confusion(model, task.rows.test)}
        }
    return {}


def _confusion(model: Model, table: Dataset | None) -> dict[str, Any]:
    """For each true label, the weighted share of the test rows that gets each decision, and its error."""
    if table is None or table.labels is None:
        return {}
    decided, outcomes = output_words(model, table)[:, model.n_scores], (*prongs.LABELS, prongs.UNDEFINED)
    classes = {str(label): table.labels == label for label in np.unique(table.labels).tolist()}
    return {
        key: {
            label: {str(each): efficiency(decided[rows] == each, table.weights[rows])[k] for each in outcomes}
            for label, rows in classes.items()
        }
        for k, key in enumerate(("test", "test_errors"))
    }
