"""The summary's lines on tagging power, fidelity and decisions."""

import numpy as np

from tagforge.fidelity import Passing, WorkingPoint
from tagforge.reports.physics import (
    Accuracy,
    Fidelity,
    FlatCut,
    GivenModel,
    Histogram,
    MassSpectrum,
    PlainCut,
)
from tagforge.reports.report import Report

_METHODS = {"as-is": "converted as it is", "kept": "kept bit for bit", "stored": "from an integer model"}
_MASS_RANGES = 4


def how_made(report: Report) -> str:
    how = _METHODS.get(report.method, f"compressed by {report.method}")
    return f"a new tagger, retrained on the labels and {how}" if report.retrained_from else how


def physics_lines(report: Report) -> dict[str, str]:
    """Each line under its title."""
    lines = _power_lines(report.accuracy)
    if report.fidelity:
        lines |= _fidelity_lines(report.fidelity)
    if report.retrained_from:
        lines["Your model"] = _given_model_line(report.retrained_from)
    if report.trigger:
        lines |= _trigger_lines(report.trigger)
    if prongs := report.prongs:
        lines["Prongs"] = f"0, 2, 3 or 4, and {prongs.undefined} below a probability of {prongs.p_min:g}"
    return lines


def _power_lines(core: Accuracy) -> dict[str, str]:
    raw, seen = core.float_on_unquantized_inputs, core.float_on_quantized_inputs

    def beside_float(figure: str, form: str) -> str:
        values = (getattr(power, figure) for power in (core, raw) if power)
        own, *others = ("infinite" if value is None else format(value, form) for value in values)
        error = getattr(core, f"{figure}_error")
        return (
            own + (f" ± {error:{form}}" if error else "") + "".join(f" (float {other})" for other in others)
        )

    if core.auc is not None:
        rejection = f"rejection at 50% efficiency {beside_float('rejection_at_50', '.1f')}"
        return {"Tagging power": f"AUC {beside_float('auc', '.4f')}, {rejection}, on {core.rows:,} rows"}
    if raw and seen:
        errors = f"{seen.max_score_error:.3g} on quantized inputs, {raw.max_score_error:.3g} on unquantized"
        return {"Score error": f"at most {errors} ({core.rows:,} rows)"}
    return {}


def _fidelity_lines(fidelity: Fidelity) -> dict[str, str]:
    points = worst_points(fidelity)
    if not points:
        return {}
    heading = "the core's rate over the float model's, and their overlap, where the model passes"
    rows = [heading, *map(_point_line, points)]
    if (same := fidelity.agreement.same_class) is not None:
        rows.append(f"the likeliest class agrees on {_percent(same, fidelity.agreement.same_class_error)}")
    lines = {"Fidelity": "\n".join(rows)}
    if fidelity.mass_spectra:
        lines["Mass spectrum"] = _spectrum_line(fidelity.mass_spectra[-1])
    return lines


def worst_points(fidelity: Fidelity) -> list[WorkingPoint]:
    """At each share of the background, that of the score with the least overlap."""
    ranked = sorted(fidelity.agreement.working_points, key=lambda point: -point.background.overlap)
    worst = {point.background_share: point for point in ranked}
    return [worst[share] for share in sorted(worst, reverse=True)]


def _point_line(point: WorkingPoint) -> str:
    def measured(passing: Passing) -> str:
        overlap = _percent(passing.overlap, passing.overlap_error)
        return f"{passing.rate:.2f} ± {passing.rate_error:.2f}, {overlap}"

    signal = f"; signal {measured(point.signal)}" if point.signal else ""
    generated = " (on generated rows)" * point.on_generated_rows
    return f"{point.background_share * 100:g}% of background: {measured(point.background)}{generated}{signal}"


def _spectrum_line(spectrum: MassSpectrum) -> str:
    def merged(histogram: Histogram) -> tuple[np.ndarray, np.ndarray]:
        shares, errors = (
            np.reshape(each, (_MASS_RANGES, -1)) for each in (histogram.shares, histogram.errors)
        )
        return shares.sum(axis=1), np.linalg.norm(errors, axis=1)

    (total, _), (model, errors), (core, _) = map(merged, (spectrum.background, spectrum.model, spectrum.core))
    edges = spectrum.edges[:: (len(spectrum.edges) - 1) // _MASS_RANGES]
    ranges = [
        f"mass {edges[k]:.3g} to {edges[k + 1]:.3g}: the core passes {core[k] / total[k]:.1%}, "
        f"the model {_percent(model[k] / total[k], errors[k] / total[k])}"
        for k in np.flatnonzero(total > 0)
    ]
    return "\n".join(
        [f"of background, at the model's {spectrum.background_share * 100:g}% threshold", *ranges]
    )


def _given_model_line(given: GivenModel) -> str:
    power = "" if given.power.auc is None else f"has AUC {given.power.auc:.4f} on these rows. "
    heading = f"{power}The core is a new tagger: its rate and overlap, where your model passes"
    return "\n".join([heading, *map(_point_line, worst_points(given.fidelity))])


def _trigger_lines(trigger: PlainCut | FlatCut) -> dict[str, str]:
    test = trigger.test
    kinds = {
        "QCD": (test.background_efficiency, test.background_efficiency_error),
        "signal": (test.signal_efficiency, test.signal_efficiency_error),
    }
    shares = [
        f"{_percent(share, error, '.3g')} of {kind}"
        for kind, (share, error) in kinds.items()
        if share is not None
    ]
    rule = f"score_0 >= {trigger.cut}" if isinstance(trigger, PlainCut) else "the table over mass and pT"
    above = f"from a pT of {trigger.pt_threshold:g} GeV, " if trigger.pt_threshold else ""
    lines = {"Trigger": f"{above}{rule} passes {' and '.join(shares) or 'nothing'} in the test rows"}
    if rate := trigger.rate:
        lines["Rate"] = (
            f"{rate.test_khz:.3g} ± {rate.test_khz_error:.2g} kHz on the test events, and "
            f"{rate.fitted_khz:.3g} ± {rate.fitted_khz_error:.2g} on those that set it"
        )
    if isinstance(trigger, PlainCut):
        return lines
    flatness, divergence = trigger.test, trigger.test.jensen_shannon
    return lines | {
        "Flatness": f"the worst bin is off by {flatness.worst_deviation:+.0%} "
        f"± {flatness.worst_deviation_error:.0%}"
        + ("" if divergence is None else f", Jensen-Shannon divergence {divergence:.4f}")
        + ("" if trigger.test_is_independent else ", on the rows that it was fitted on"),
    }


def _percent(share: float, error: float | None, form: str = ".1f") -> str:
    return (
        f"{share * 100:{form}}"
        + ("" if error is None else f" ± {error * 100:{form.replace('3g', '2g')}}")
        + "%"
    )
