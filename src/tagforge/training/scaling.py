"""Linear maps that give a network's inputs zero mean and unit variance."""

import numpy as np
from numpy.typing import NDArray

# Keeps nearly equal inputs from having their difference, which is noise, blown up.
_LEAST_VARIANCE = 1e-3


def input_scaling(signals: NDArray, whiten: bool) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean and matrix for `(signals - mean) @ matrix`. Whitening also removes the correlations."""
    mean = signals.mean(axis=0, dtype=np.float64)
    varies = np.ptp(signals, axis=0) > 0
    scale = np.divide(1, signals.std(axis=0, dtype=np.float64), out=np.zeros_like(mean), where=varies)
    if not whiten:
        return mean, np.diag(scale)
    standard = (signals - mean) * scale
    variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
    return mean, scale[:, None] * (axes / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE) @ axes.T)
