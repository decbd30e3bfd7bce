"""How much of its float model's signal a core keeps at the tight cuts that triggers make.

A validation set has only a handful of background rows beyond such a cut, so counting them says little.
Instead each row counts as signal and as background by its chances, which are fitted to all the labels from
both scores. The fit finds how much of what the core has lost was more than the model's noise.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from tagforge.metrics import TAIL_RATES, Power, effective_rows, soft_roc

# A cut is judged where this many rows of background pass it, and the loosest always.
_FEWEST_PASSING = 5
_NEWTON_STEPS, _RIDGE = 12, 0.1


def shares_kept(core: Power, model: Power) -> dict[float, float]:
    """By the share of the background that passes. Both are on one table, and classes are averaged."""
    weights, signals = np.abs(model.table.weights), []
    fewest = min(effective_rows(weights[~is_signal]) for _, is_signal in model.classes)
    rates = [rate for rate in TAIL_RATES if rate * fewest >= _FEWEST_PASSING or rate == max(TAIL_RATES)]
    for (ours, is_signal), (theirs, _) in zip(core.classes, model.classes, strict=True):
        chances = _chances(np.column_stack([ours, theirs]), is_signal, weights)
        curves = (soft_roc(scores, chances, weights) for scores in (ours, theirs))
        signals.append([[curve.signal_at(rate) for rate in rates] for curve in curves])
    kept, whole = np.sum(signals, axis=0)
    return dict(
        zip(rates, np.divide(kept, whole, np.ones(len(rates)), where=whole > 0).tolist(), strict=True)
    )


def _chances(scores: NDArray, is_signal: NDArray[np.bool_], weights: NDArray) -> NDArray:
    """Logistic regression."""
    standard = (scores - scores.mean(axis=0)) / scores.std(axis=0).clip(1e-300)
    terms, weights = np.column_stack([standard, np.ones(len(scores))]), weights / weights.mean()
    factors = np.zeros(terms.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = expit(terms @ factors)
        curvature = (terms.T * (weights * chances * (1 - chances))) @ terms + _RIDGE * np.eye(len(factors))
        factors += np.linalg.solve(curvature, terms.T @ (weights * (is_signal - chances)) - _RIDGE * factors)
    return expit(terms @ factors)
