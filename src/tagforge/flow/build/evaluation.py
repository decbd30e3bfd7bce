"""The chosen core on the test set: its tagging power, and how it follows the float model."""

from functools import partial
from typing import Any

import numpy as np

from tagforge.checks.agreement import faithful_check, lossy_check, uncompressed_check
from tagforge.dataset import Dataset
from tagforge.decisions.trigger import FEWEST_PASSING
from tagforge.fidelity import Agreement, Margins, Reference
from tagforge.flow.build.candidates import all_inputs
from tagforge.flow.build.choice import Core
from tagforge.flow.build.size import fits_no_core
from tagforge.flow.build.task import Goal, Source, Task, as_on_chip, core_margins, float_margins, random_rows
from tagforge.flow.build.trigger import trigger_checks
from tagforge.ir.model import Model
from tagforge.metrics import Power, effective_rows, threshold_for
from tagforge.reports import physics
from tagforge.reports.report import Report
from tagforge.results import Check
from tagforge.tables.source import spelling
from tagforge.taggers.as_is.ties import keep_ties
from tagforge.taggers.port_check import count_misfits, port_check
from tagforge.taggers.recipes import Recipe
from tagforge.target import Target

_RANDOM_ROWS = _ROWS_FOR_A_REFUSAL = 4000
# Where a loss was accepted, the ports may move the model by this share of its spread.
_LOSSY_PORT_ERROR = 0.1
_MASS_BINS, _FEWEST_ROWS_IN_A_SPECTRUM = 20, 50
_SHARES = (0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001)


def evaluate(report: Report, whole: Model, core: Core, task: Task, source: Source) -> None:
    """`whole` is the model that is built: the `core`, behind any features that are computed on the chip."""
    tagger, rows = task.tagger, _test_rows(task, whole, report.notes)
    margins = core_margins(whole, rows)
    if task.rows.test:
        report.accuracy = physics.Accuracy(rows=len(rows), **_power(margins, rows))
        for port, misfit in zip(report.inputs, count_misfits(whole.inputs, rows), strict=True):
            port.saturated, port.underflowed = misfit.saturated, misfit.underflowed
    report.background_thresholds = _background_thresholds(
        whole, task.rows.validation or task.rows.table, task.options.target
    )
    report.record(checks=[*_constant_checks(report, margins, task), *trigger_checks(report.trigger)])
    if isinstance(tagger, Model):
        return
    if task.rows.test and len(rows) == np.count_nonzero(task.rows.test.weights):
        reference = task.test_reference
    else:
        reference = Reference(task.margins, rows, tagger.is_classifier, into_the_tail=bool(task.rows.test))
    behind_ports = keep_ties(tagger, task.ports, all_inputs(task))
    exact, ported = reference.margins, float_margins(behind_ports, as_on_chip(rows, core.model.inputs))
    agreement = reference.agreement(partial(core_margins, core.model))
    report.accuracy.rows = len(rows)
    report.accuracy.float_on_unquantized_inputs = _beside(margins, exact, rows, tagger.is_classifier)
    report.accuracy.float_on_quantized_inputs = _beside(margins, ported, rows, tagger.is_classifier)
    report.plots = _plots(margins, exact, rows)
    error = float(np.abs(margins - ported).max())
    report.record(checks=[_agreement_check(core, task, reference, agreement, Power(margins, rows), error)])
    if not task.rows.test:
        report.notes.append("Without a table, the float model is compared on random port words.")
        return
    report.fidelity = _fidelity(reference, agreement, margins)
    moved = float((np.sqrt(np.square(ported - exact).mean(axis=0)) / exact.std(axis=0).clip(1e-300)).max())
    if task.goal is Goal.FAITHFUL or not core.is_compressed or moved > _LOSSY_PORT_ERROR:
        report.record(checks=[port_check(tagger, task.ports, rows)])
    else:
        report.record(
            checks=[Check.of("port_range", True, f"the ports move the model by {moved:.1%} of its spread")]
        )
    if task.options.retrain and not isinstance(source, Recipe | Model):
        given = Reference(partial(float_margins, source), rows, source.is_classifier, into_the_tail=False)
        report.retrained_from = physics.GivenModel(
            power=_beside(margins, given.margins, rows, source.is_classifier),
            fidelity=_fidelity(given, given.agreement(partial(core_margins, core.model)), margins),
        )


def _test_rows(task: Task, model: Model, notes: list[str]) -> Dataset:
    if (test := task.rows.test) is None:
        return random_rows(model.inputs, _RANDOM_ROWS)
    test = test if test.weights.all() else test.rows(test.weights != 0)
    if len(test) <= _ROWS_FOR_A_REFUSAL or not fits_no_core(model, task.options.target):
        return test
    # A model too large to build is also slow to evaluate, and its refusal should not wait for that.
    sample = np.random.default_rng(0).choice(len(test), _ROWS_FOR_A_REFUSAL, replace=False)
    if test.labels is not None:
        sample = np.union1d(sample, np.unique(test.labels, return_index=True)[1])
    notes.append(f"The figures are from a sample of {len(sample):,} of the {len(test):,} test rows.")
    return test.rows(sample)


def _background_thresholds(model: Model, rows: Dataset | None, target: Target) -> dict[str, float] | None:
    """By the share of the background that scores higher. A study of the rate keeps these on any table."""
    if rows is None or rows.labels is None or model.n_scores != 1 or fits_no_core(model, target):
        return None
    background = rows.background()
    scores, count = core_margins(model, background)[:, 0], effective_rows(background.weights)
    resolved = (share for share in _SHARES if share * count >= FEWEST_PASSING)
    return {f"{share:g}": threshold_for(scores, background.weights, share) for share in resolved}


def _agreement_check(
    core: Core, task: Task, reference: Reference, agreement: Agreement, power: Power, error: float
) -> Check:
    candidate = core.candidate
    if candidate.tolerance is not None:
        within = reference.agreement(partial(core_margins, core.model), candidate.tolerance)
        faithful = faithful_check(within, "Give finer types with --input-type and --output-type")
        return (
            faithful
            if candidate.may_round_otherwise
            else uncompressed_check(error, candidate.tolerance, faithful)
        )
    if task.goal is Goal.FAITHFUL:
        return faithful_check(agreement, "Give --as-is, or more rows like these with --data")
    loss = (
        power.loss_from(Power(reference.margins, reference.rows))
        if task.goal is Goal.WITHIN_AUC_LOSS
        else None
    )
    return lossy_check(task.binding(agreement), loss, task.options.allowed_loss, core.only_gains)


def _constant_checks(report: Report, margins: Margins, task: Task) -> list[Check]:
    """Only failures, as no one asks for this check."""
    rows = task.rows.test
    if not np.ptp(margins, axis=0).any() and (rows is None or np.ptp(rows.values, axis=0).any()):
        detail = f"the core gives the same scores for all {len(margins):,} rows. Check the model, the table's"
        return [Check.of("constant_core", False, f"{detail} labels and weights, and the ports' types")]
    sets = (report.trigger.validation, report.trigger.test) if report.trigger else ()
    if sets and not any(each.background_efficiency or each.signal_efficiency for each in sets):
        detail = "`trigger` never fires, as too many rows share the highest score. Ask for a looser cut"
        return [Check.of("constant_core", False, f"{detail}, or allow a larger core")]
    return []


def _power(margins: Margins, rows: Dataset) -> dict[str, Any]:
    if rows.labels is None:
        return {}
    power = Power(margins, rows)
    (passing, passing_error), (tail, tail_error) = power.background_at(0.5), power.signal_at(0.01)
    return {
        "auc": power.auc,
        "auc_error": power.auc_error,
        "rejection_at_50": 1 / passing if passing > 0 else None,
        "rejection_at_50_error": passing_error / passing**2 if passing > 0 else None,
        "signal_efficiency_at_1": tail,
        "signal_efficiency_at_1_error": tail_error,
    }


def _beside(core: Margins, model: Margins, rows: Dataset, is_classifier: bool) -> physics.FloatPower:
    ours, theirs = (each[:, 0] > 0 if each.shape[1] == 1 else each.argmax(axis=1) for each in (core, model))
    return physics.FloatPower(
        **_power(model, rows),
        max_score_error=float(np.abs(core - model).max()),
        rms_score_error=float(np.sqrt(np.square(core - model).mean())),
        changed_decisions=int((ours != theirs).sum()) if is_classifier else None,
    )


def _plots(core: Margins, model: Margins, rows: Dataset) -> physics.Plots:
    pairs, shown = {"float": model, "core": core}, slice(None, None, -(-core.size // 1000))
    plots = physics.Plots(
        scores={name: each[shown].ravel().round(4).tolist() for name, each in pairs.items()}
    )
    if rows.labels is not None:
        signal = np.linspace(0.02, 1, 50)
        plots.roc = {"signal": signal.round(2).tolist()}
        for name, margins in pairs.items():
            passing = [np.interp(signal, roc.signal, roc.background) for roc in Power(margins, rows).curves]
            plots.roc[name] = np.round(passing, 6).tolist()
    return plots


def _fidelity(reference: Reference, agreement: Agreement, core: Margins) -> physics.Fidelity:
    return physics.Fidelity(agreement=agreement, mass_spectra=_mass_spectra(reference, agreement, core))


def _mass_spectra(reference: Reference, agreement: Agreement, core: Margins) -> list[physics.MassSpectrum]:
    """Of the background that passes the last score's thresholds, where enough of it does."""
    rows, score = reference.rows, core.shape[1] - 1
    if (name := spelling("mass", rows.features)) is None:
        return []
    weights, mass = rows.weights * reference.is_background(score), rows.columns([name])[:, 0]
    edges = np.linspace(mass.min(), np.quantile(mass, 0.999), _MASS_BINS + 1)
    bins = np.clip(np.searchsorted(edges, mass, "right") - 1, 0, _MASS_BINS - 1)

    def spectrum(passes: Any) -> physics.Histogram:
        shares = weights * passes / weights.sum()
        errors = np.sqrt(np.bincount(bins, shares**2, _MASS_BINS))
        return physics.Histogram(
            shares=np.bincount(bins, shares, _MASS_BINS).tolist(), errors=errors.tolist()
        )

    spectra: list[physics.MassSpectrum] = []
    for point in agreement.working_points:
        model, ours = (
            reference.discriminant(each, score) >= point.threshold for each in (reference.margins, core)
        )
        if point.score == score and (
            not spectra or effective_rows(weights[model]) >= _FEWEST_ROWS_IN_A_SPECTRUM
        ):
            spectra.append(
                physics.MassSpectrum(
                    background_share=point.background_share,
                    edges=edges.tolist(),
                    background=spectrum(True),
                    model=spectrum(model),
                    core=spectrum(ours),
                )
            )
    return spectra
