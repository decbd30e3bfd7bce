"""The part of a report that follows from the integer model and the tables, before any tool has run."""

from dataclasses import asdict

import numpy as np

from tagforge.checks.accuracy import Comparison, power_json
from tagforge.dataset import Dataset
from tagforge.flow.build.compress import KEPT
from tagforge.flow.build.core import Core
from tagforge.flow.build.decisions import core_margins, describe_decisions
from tagforge.flow.build.problem import Problem
from tagforge.flow.firmware import new_report
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model, values_on, word_limits
from tagforge.options import Options
from tagforge.reports.physics import Accuracy, Plots
from tagforge.reports.report import Report
from tagforge.results import Check, State
from tagforge.taggers.as_is import TOLERANCE
from tagforge.taggers.port_check import count_misfits, misfit_rows

_GENERATED_ROWS = 4000


def describe(core: Core, problem: Problem, options: Options) -> Report:
    model = core.model
    report = new_report(
        model,
        options.target,
        options.hls,
        notes=[*problem.notes, *core.notes],
        options=asdict(options) | {"max_auc_loss": options.allowed_loss},
        method=core.method,
        rows={part: len(getattr(problem, part) or ()) for part in ("train", "validation", "test")},
        lut_by_part=core.cost.lut_by_part if core.cost else {},
        search=core.search,
        **describe_decisions(model, problem, options),
    )
    if problem.test is not None:
        for entry, misfit in zip(report.inputs, count_misfits(problem.ports, problem.test), strict=True):
            entry.saturated, entry.underflowed = misfit.saturated, misfit.underflowed
    if not isinstance(problem.tagger, Model):
        _compare_with_float(report, core, _comparison(model, problem), options)
        if problem.test is None:
            report.notes.append("Without a table, the float model is compared on random port words.")
    elif problem.test is not None:
        margins = core_margins(model, problem.test)
        report.accuracy = Accuracy.model_validate(
            {"rows": len(problem.test), **power_json(margins, problem.test)}
        )
    return report


def _comparison(model: Model, problem: Problem) -> Comparison:
    tagger, table = problem.tagger, problem.test
    assert not isinstance(tagger, Model)
    if table is None:
        low, high = word_limits(model.inputs)
        words = np.random.default_rng(0).integers(low, high + 1, (_GENERATED_ROWS, len(low)))
        table = Dataset(model.features, values_on(model.inputs, words), None, np.ones(len(words)))
    words = model.to_words(table.values)
    core = model.to_values(Emulator(model).run(words))[:, : model.n_scores]
    seen = values_on(model.inputs, words)
    unquantized = problem.margins(table.values)
    quantized = unquantized if np.array_equal(seen, table.values) else problem.margins(seen)
    return Comparison(table, core, unquantized, quantized, tagger.is_classifier)


def _agreement(core: Core, comparison: Comparison, options: Options) -> Check:
    if not core.is_compressed:
        return comparison.margin_check(0.0 if core.method == KEPT and not core.notes else TOLERANCE)
    if options.max_luts is not None and options.max_auc_loss is None:
        return Check("float_agreement", State.NOT_RUN, "--max-luts alone sets no limit on the loss of AUC")
    return comparison.loss_check(options.allowed_loss)


def _compare_with_float(report: Report, core: Core, comparison: Comparison, options: Options) -> None:
    report.accuracy = Accuracy.model_validate(comparison.to_json())
    report.plots = Plots.model_validate(comparison.plot_data())
    report.record(checks=[_agreement(core, comparison, options)])
    if report.rows["test"]:
        counts = {port.column: (port.saturated or 0) + (port.underflowed or 0) for port in report.inputs}
        worst = [name for name in sorted(counts, key=lambda name: -counts[name])[:3] if counts[name]]
        rows = misfit_rows(core.model.inputs, comparison.table)
        report.record(checks=[comparison.port_check(rows, worst, options.allowed_loss, TOLERANCE)])
