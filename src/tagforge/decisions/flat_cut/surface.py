"""A quantile as a smooth function on a grid: penalised quantile regression on cosines."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

Array = NDArray[np.float64]

_WAVES_PER_OCTAVE = 2.5
# The τ scale with mass over pT, so a score turns most sharply along the grid's diagonals. There the waves are
# finer, and cost less.
_DIAGONAL_WAVES_PER_OCTAVE, _DIAGONAL_ROUGHNESS = 8, 0.1
_PENALTIES = 10.0 ** np.arange(2.5, -2.6, -0.5)
# The check loss is rounded off over this range of the scores, which have unit variance.
_SOFTNESS = 0.02
_MOST_STEPS = 30
_TOLERANCE = 0.01


def quantile_surface(
    scores: Array, cells: NDArray[np.intp], weights: Array, octaves: tuple[Array, Array], efficiency: float
) -> Array:
    """The score that `efficiency` of the rows exceed in each cell. `octaves` places the grid's two axes.

    The stiffness is the one with the least expected loss on new rows, so few rows give nearly a plane.
    """
    basis, roughness = _basis(*octaves)

    def per_cell(values: Array) -> np.ndarray:
        return np.bincount(cells, values, len(basis))

    def loss(terms: Array) -> float:
        excess = scores - (basis @ terms)[cells]
        return float(weights @ (_SOFTNESS * np.logaddexp(0, excess / _SOFTNESS) - efficiency * excess))

    def descend(terms: Array, penalty: Array) -> tuple[Array, Array]:
        current = loss(terms) + penalty @ terms**2 / 2
        for _ in range(_MOST_STEPS):
            passes = expit((scores - (basis @ terms)[cells]) / _SOFTNESS)
            slope = basis.T @ per_cell(weights * (efficiency - passes)) + penalty * terms
            density = per_cell(weights * passes * (1 - passes)) / _SOFTNESS
            curvature = (basis.T * density) @ basis + np.diag(penalty)
            step = np.linalg.solve(curvature, slope)
            while step @ slope > _TOLERANCE:
                tried = loss(terms - step) + penalty @ (terms - step) ** 2 / 2
                if tried < current:
                    break
                step /= 2
            else:
                break
            terms, current = terms - step, tried
        return terms, curvature

    scatter = (basis.T * per_cell(weights**2)) @ basis * efficiency * (1 - efficiency)
    terms = np.zeros(len(roughness))
    terms[0] = np.quantile(scores, 1 - efficiency)
    trials: list[tuple] = []
    for stiffness in _PENALTIES:
        terms, curvature = descend(terms, stiffness * roughness + 1e-3)
        trials.append((loss(terms) + np.trace(np.linalg.solve(curvature, scatter)), len(trials), terms))
    return (basis @ min(trials)[2]).reshape(len(octaves[0]), -1)


def _basis(rows: Array, columns: Array) -> tuple[Array, Array]:
    """Cells × functions, and each function's squared curvature. The first three make a plane."""
    (down, down_rates), (across, across_rates) = (_waves(each, _WAVES_PER_OCTAVE) for each in (rows, columns))
    diagonal, rates = _waves(np.subtract.outer(rows, columns).ravel(), _DIAGONAL_WAVES_PER_OCTAVE)
    planes = [
        slope.ravel() for slope in np.meshgrid(rows - rows.mean(), columns - columns.mean(), indexing="ij")
    ]
    roughness = np.add.outer(down_rates**2, across_rates**2).ravel() ** 2
    return (
        np.hstack([np.insert(np.kron(down, across), 1, planes, axis=1), diagonal[:, 1:]]),
        np.append(np.insert(roughness, 1, [0, 0]), _DIAGONAL_ROUGHNESS * rates[1:] ** 4),
    )


def _waves(octaves: Array, per_octave: float) -> tuple[Array, Array]:
    """Places × cosines, from the constant up, and their frequencies."""
    span = max(float(np.ptp(octaves)), 0.1)
    frequencies = np.arange(min(len(octaves), 1 + round(span * per_octave))) * np.pi / span
    return np.cos(np.outer(octaves - octaves.min(), frequencies)), frequencies
