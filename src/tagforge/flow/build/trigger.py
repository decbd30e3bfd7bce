"""The output `trigger`: a cut on the score, a threshold on pT, and what they pass."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.decisions.flat_cut import FlatCut
from tagforge.decisions.flatness import mass_divergence, sculpting
from tagforge.decisions.trigger import Trigger, efficiencies, with_pt_threshold
from tagforge.errors import InputError
from tagforge.flow.build.task import Task, output_words
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Words
from tagforge.reports import physics
from tagforge.results import Check
from tagforge.tables.source import spelling
from tagforge.taggers.selection import KINEMATICS

# A sample that was cut at some pT has its softest jet within this share of it.
_SAMPLE_EDGE = 0.03
# How far the test set may exceed the asked efficiency or rate: by this factor, and then by chance.
_MOST_EXCESS, _CHANCE_SIGMAS = 1.25, 3
_STEPS_PER_SPREAD = 1024

Scorer = Callable[[Dataset], Words]


@dataclass(frozen=True)
class TriggerSetting:
    """`pt_word` is the least word on the pT port that fires."""

    cut: Trigger | FlatCut
    pt_word: int | None

    def added_to(self, model: Model, task: Task) -> Model:
        model, port = self.cut.added_to(model), _pt_port(task)
        return with_pt_threshold(model, port, self.pt_word) if port and self.pt_word else model


def has_trigger(task: Task) -> bool:
    return bool(task.options.cuts) or task.options.rate_khz is not None


def fit_trigger(model: Model, task: Task) -> TriggerSetting:
    """A rate sets the cut on the score or, where an efficiency sets that, the threshold on pT."""
    scorer, events, khz, least = (
        partial(_scores, model),
        task.rows.events,
        task.options.rate_khz,
        _least_pt_word(task),
    )
    cut = _cut(scorer, task) if task.options.cuts else None
    if events is None or khz is None:
        assert cut is not None
        return TriggerSetting(cut, least)
    lowest = int(events.threshold(*_set_by_rate(scorer, cut, task), khz)) + 1
    return TriggerSetting(cut, max(lowest, least or 0)) if cut else TriggerSetting(Trigger(lowest), least)


def require_rate_resolved(task: Task) -> None:
    """Judged on the float tagger, before the minutes of compression."""
    events, khz, tagger = task.rows.events, task.options.rate_khz, task.tagger
    if events is None or khz is None:
        return
    if isinstance(tagger, Model):
        scorer: Scorer = partial(_scores, tagger)
    else:
        step = task.margins(events.jets).std() / _STEPS_PER_SPREAD or 1

        def scorer(rows: Dataset) -> Words:
            return np.rint(task.margins(rows)[:, 0] / step).astype(np.int64)

    cut = _cut(scorer, task) if task.options.cuts else None
    events.require_resolved(*_set_by_rate(scorer, cut, task), khz)


def describe_trigger(model: Model, point: TriggerSetting, task: Task) -> dict[str, Any]:
    """The report's section. `model` has the trigger."""
    options, rows = task.options, task.rows
    section: dict[str, Any] = {"asked_efficiency": next(iter(options.cuts.values()), None)}
    port, sets = _pt_port(task), {"validation": rows.validation, "test": rows.test}
    if port and point.pt_word:
        section["pt_threshold"] = point.pt_word * port.type.step
    for name, table in sets.items():
        # An efficiency is that of the cut on the score, among the jets that the threshold lets through.
        above = table and table.rows(
            _pt_words(task, table) >= point.pt_word if point.pt_word else slice(None)
        )
        section[name] = efficiencies(_fires(model, above), above) if above else {}
    if rows.events and rows.test_events and options.rate_khz is not None:
        section["rate"] = {"asked_khz": options.rate_khz, "luminosity": options.luminosity}
        for name, events in {"fitted": rows.events, "test": rows.test_events}.items():
            khz, error = events.rate(_fires(model, events.jets))
            section["rate"] |= {f"{name}_khz": khz, f"{name}_khz_error": error}
    if isinstance(point.cut, Trigger):
        return section | {"cut_word": point.cut.cut, "cut": point.cut.cut * 2.0 ** -model.outputs[0].frac}
    section["test"] |= _flatness(point.cut.added_to(model), task)
    return section | {
        "test_is_independent": True,
        "tie_bits": dict(zip(("pt", "mass"), point.cut.tie_bits, strict=True)),
        "mass_edges": point.cut.thresholds.mass_edges.tolist(),
        "pt_edges": point.cut.thresholds.pt_edges.tolist(),
        "threshold_words": point.cut.thresholds.values.tolist(),
    }


def trigger_checks(trigger: physics.PlainCut | physics.FlatCut | None) -> list[Check]:
    """A failure, if the working point does not hold on the rows that did not set it."""
    if trigger is None:
        return []
    figures = []
    share, error = trigger.test.background_efficiency, trigger.test.background_efficiency_error
    if (asked := trigger.asked_efficiency) and share and error:
        figures.append((100 * asked, 100 * share, 100 * error, "%", "--data"))
    if rate := trigger.rate:
        error = math.hypot(rate.test_khz_error, rate.fitted_khz_error)
        figures.append((rate.asked_khz, rate.test_khz, error, " kHz", "--rate-data"))
    for asked, found, error, unit, flag in figures:
        if found - _CHANCE_SIGMAS * error > _MOST_EXCESS * asked:
            detail = (
                f"the test set's background passes at {found:.3g} ± {error:.2g}{unit}, not {asked:g}{unit}. "
                f"Give {flag} rows like those, which the model was not trained on"
            )
            return [Check.of("trigger", False, detail)]
    return []


def _flatness(model: Model, task: Task) -> dict[str, Any]:
    test, cutting, outside = task.rows.test, task.rows.cutting, task.rows.test_outside
    share = task.options.flat_efficiency
    assert test and cutting and share
    rows = test.background().joined(outside) if outside else test.background()
    plain = Trigger.fitted(_scores(model, cutting), cutting.weights, share)
    mass, pt = rows.columns([spelling(name, rows.features) or name for name in KINEMATICS]).T
    plainly = plain.fires(_scores(model, rows), rows)
    return sculpting(_fires(model, rows), mass, pt, rows.weights, share) | {
        "jensen_shannon_of_plain_cut": mass_divergence(plainly, mass, rows.weights)
    }


def _cut(scorer: Scorer, task: Task) -> Trigger | FlatCut:
    rows, (efficiency,) = task.rows.cutting, task.options.cuts.values()
    assert rows is not None
    if task.options.flat_efficiency is not None:
        return FlatCut.fitted(task.ports + task.cut_ports, scorer(rows), rows, efficiency)
    return Trigger.fitted(scorer(rows), rows.weights, efficiency)


def _set_by_rate(
    scorer: Scorer, cut: Trigger | FlatCut | None, task: Task
) -> tuple[Words, NDArray[np.bool_]]:
    """The words on which a rate sets a threshold, and the jets that pass all else."""
    assert task.rows.events is not None
    jets, least = task.rows.events.jets, _least_pt_word(task)
    if cut:
        return _pt_words(task, jets), cut.fires(scorer(jets), jets)
    return scorer(jets), np.ones(len(jets), bool) if least is None else _pt_words(task, jets) >= least


def _scores(model: Model, rows: Dataset) -> Words:
    return output_words(model, rows)[:, 0]


def _fires(model: Model, rows: Dataset) -> NDArray[np.bool_]:
    return output_words(model, rows)[:, [output.name for output in model.outputs].index("trigger")] > 0


def _pt_port(task: Task) -> Port | None:
    ports = {port.name: port for port in task.ports + task.cut_ports}
    return ports.get(spelling("pt", ports) or "jet_pt")


def _pt_words(task: Task, rows: Dataset) -> Words:
    port = _pt_port(task)
    assert port is not None
    return port.type.to_words(rows.columns([port.name])[:, 0])


def _least_pt_word(task: Task) -> int | None:
    """The threshold that was asked for, or else the pT at which a sample with cross sections begins."""
    port, events, asked = _pt_port(task), task.rows.events, task.options.pt_threshold
    is_sample = port and events and task.options.minimum_bias_events is None
    start = int(_pt_words(task, events.jets).min()) if is_sample and events else None
    if asked is None or port is None:
        return start
    word = math.ceil(asked / port.type.step)
    if start is not None and word < start * (1 - _SAMPLE_EDGE):
        raise InputError(
            f"--pt-threshold is {asked:g} GeV, and the background begins at {start * port.type.step:g}. "
            "Raise the threshold, or give softer background with --rate-data."
        )
    return word
