"""The summary's lines on tagging power and decisions."""

from tagforge.reports.physics import Accuracy, FlatCut, PlainCut
from tagforge.reports.report import Report

_METHODS = {"as-is": "converted as it is", "kept": "kept bit for bit", "stored": "from an integer model"}


def how_made(report: Report) -> str:
    return _METHODS.get(report.method, f"compressed by {report.method}")


def physics_lines(report: Report) -> dict[str, str]:
    """Each line under its title."""
    lines = _power_lines(report.accuracy)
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
        return own + "".join(f" (float {other})" for other in others)

    if core.auc is not None:
        rejection = f"rejection at 50% efficiency {beside_float('rejection_at_50', '.1f')}"
        return {"Tagging power": f"AUC {beside_float('auc', '.4f')}, {rejection}, on {core.rows:,} rows"}
    if raw and seen:
        errors = f"{seen.max_score_error:.3g} on quantized inputs, {raw.max_score_error:.3g} on unquantized"
        return {"Score error": f"at most {errors} ({core.rows:,} rows)"}
    return {}


def _trigger_lines(trigger: PlainCut | FlatCut) -> dict[str, str]:
    passes = (
        f"passes {trigger.test.background_efficiency:.2%} of QCD and "
        f"{trigger.test.signal_efficiency:.1%} of signal in the test rows"
    )
    if isinstance(trigger, PlainCut):
        return {"Trigger": f"score_0 >= {trigger.cut} {passes}"}
    flatness, divergence = trigger.test, trigger.test.jensen_shannon
    return {
        "Trigger": f"the table over mass and pT {passes}",
        "Flatness": f"the worst bin is off by {flatness.worst_deviation:+.0%} "
        f"± {flatness.worst_deviation_error:.0%}"
        + ("" if divergence is None else f", Jensen-Shannon divergence {divergence:.4f}")
        + ("" if trigger.test_is_independent else ", on the rows that it was fitted on"),
    }
