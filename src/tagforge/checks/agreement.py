"""The verdict on a core against its float model, row by row on unquantized inputs."""

from tagforge.fidelity import Agreement
from tagforge.results import Check

CHECK = "float_agreement"
# The core was chosen on other rows, so it fails on these only beyond what chance explains.
CHANCE_SIGMAS = 2
# What a core must keep of its model, whatever loss was accepted.
_LEAST_CORRELATION, _MOST_RATE_FACTOR, _JUDGED_SHARES = 0.5, 2.0, (0.1, 0.01)
# Nobody cuts on a class where it is ruled out, with a probability under 1%.
_LEAST_LOG_ODDS = -4.6
# An AUC says little about a regressor's values.
_MOST_REGRESSOR_ERROR = 0.2


def imitation_faults(agreement: Agreement, sigmas: float, judged_by_auc: bool) -> list[str]:
    """How a core that may lose power has become another tagger, or changed its scale."""
    faults = []
    if agreement.correlation < _LEAST_CORRELATION:
        faults.append(f"the scores have a correlation of only {agreement.correlation:.2f} with the model's")
    most_error = _MOST_REGRESSOR_ERROR if judged_by_auc and not agreement.is_classifier else 1.0
    if agreement.relative_error >= most_error:
        faults.append(f"the error is {agreement.relative_error:.0%} of the scores' spread")
    has_classes = agreement.same_class is not None
    for point in agreement.working_points:
        rate, slack = point.background.rate, sigmas * point.background.rate_error
        is_judged = point.background_share in _JUDGED_SHARES and not point.on_generated_rows
        is_judged &= not has_classes or point.threshold >= _LEAST_LOG_ODDS
        if is_judged and not 1 / _MOST_RATE_FACTOR - slack <= rate <= _MOST_RATE_FACTOR + slack:
            where = f"{point.background_share:.0%} threshold" + f" on score_{point.score}" * has_classes
            faults.append(f"the model's {where} passes {rate:.2f} times its rate")
    return faults


def faithful_check(agreement: Agreement, remedy: str) -> Check:
    if faults := agreement.faults(CHANCE_SIGMAS):
        return Check.of(CHECK, False, f"on unquantized inputs, {'; '.join(faults[:3])}. {remedy}")
    return Check.of(CHECK, True, "faithful to the float model on unquantized inputs")


def uncompressed_check(error: float, tolerance: float, faithful: Check) -> Check:
    """`error` is the largest on quantized inputs, where the core must follow the model's own arithmetic."""
    detail = f"margins differ by at most {error:.3g} on quantized inputs, and the limit is {tolerance:g}"
    if error > tolerance:
        return Check.of(CHECK, False, detail)
    return Check(CHECK, faithful.state, f"{detail}; {faithful.detail}")


def lossy_check(
    agreement: Agreement, auc_loss: tuple[float, float] | None, most_loss: float, may_gain: bool
) -> Check:
    """`auc_loss` and its error are given where the loss is limited. So is a gain, unless `may_gain`."""
    faults = imitation_faults(agreement, CHANCE_SIGMAS, judged_by_auc=auc_loss is not None)
    detail = f"keeps the float model's scale, with an error of {agreement.relative_error:.0%} of its spread"
    if auc_loss is not None:
        loss, error = auc_loss
        change = f"the test AUC changes by {-loss:+.4f} ± {error:.4f}, and the limit is {most_loss:g}"
        detail += f"; {change}"
        excess = loss if may_gain else abs(loss)
        if excess > most_loss + CHANCE_SIGMAS * error:
            faults.insert(0, change)
        elif excess > most_loss:
            detail += ", which it exceeds by less than two standard errors"
    if faults:
        return Check.of(CHECK, False, f"{'; '.join(faults)}. Widen the budget, or --max-auc-loss")
    return Check.of(CHECK, True, detail)
