"""Fits a table of thresholds over mass and pT."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from tagforge.dataset import Dataset
from tagforge.decisions.flat_cut.surface import Array, quantile_surface
from tagforge.errors import InputError

_PER_OCTAVE, _MOST_OCTAVES = 16, 6
_REGION = _PER_OCTAVE // 2
_MERGES = (1, 2, 4, 8, 16, _PER_OCTAVE * _MOST_OCTAVES + 1)
# In standard deviations of the scores. At an efficiency of 5% this is 3% of it.
_MERGING_ERROR = 0.015


@dataclass(frozen=True)
class Thresholds:
    """A jet passes if its score is at least its bin's value. Edges are the inner ones, and begin a bin."""

    mass_edges: Array
    pt_edges: Array
    values: NDArray

    def at(self, mass: NDArray, pt: NDArray) -> NDArray:
        return self.values[_bins(self.mass_edges, mass), _bins(self.pt_edges, pt)]


def fit_thresholds(
    scores: NDArray, mass: NDArray, pt: NDArray, weights: Array, efficiency: float
) -> Thresholds:
    """On background jets. The table is the coarsest that follows the smooth fit."""
    jets = Dataset(("score", "mass", "pt"), np.column_stack([scores, mass, pt]), None, weights)
    weights = jets.with_positive_weights().weights
    edges = _edges(mass, "mass"), _edges(pt, "pt")
    rows, columns = _bins(edges[0], mass), _bins(edges[1], pt)
    shape = len(edges[0]) + 1, len(edges[1]) + 1
    weights = _levelled(weights, rows // _REGION * shape[1] + columns // _REGION)

    levels, ranks = np.unique(scores, return_inverse=True)
    # As normal quantiles, the scores have no gaps or heaps, which a smooth surface could not follow.
    shares = np.bincount(ranks, weights) / weights.sum()
    normal_levels = ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-9, 1 - 1e-9))
    normal = normal_levels[ranks]

    cells = rows * shape[1] + columns
    surface = quantile_surface(normal, cells, weights, (_octaves(edges[0]), _octaves(edges[1])), efficiency)
    filling: np.ndarray = np.bincount(cells, weights, surface.size).reshape(shape)
    (down, across), surface = _merged(surface, filling)
    excess = normal - surface[rows // down, columns // across]
    surface += np.quantile(excess, 1 - efficiency, weights=weights, method="inverted_cdf")
    values = np.append(levels, levels[-1] + 1)[np.searchsorted(normal_levels, surface)]
    return Thresholds(edges[0][down - 1 :: down], edges[1][across - 1 :: across], values)


def _bins(edges: Array, values: NDArray) -> NDArray[np.intp]:
    return np.searchsorted(edges, values, "right")


def _edges(values: NDArray, name: str) -> Array:
    """The numbers of five significant bits, within the range of nearly all values."""
    low, high = np.quantile(values, [0.002, 0.999])
    if np.quantile(values, 0.05) < 0 or high <= 0:
        raise InputError(f"A flat cut bins the column {name}, which is not positive. Give it in GeV.")
    exponents = np.frexp(high)[1] - np.arange(_MOST_OCTAVES + 1)[::-1]
    edges = np.ldexp(0.5 + np.arange(_PER_OCTAVE) / (2 * _PER_OCTAVE), exponents[:, None]).ravel()
    return edges[(edges > max(low, high / 2**_MOST_OCTAVES)) & (edges < high)]


def _octaves(edges: Array) -> Array:
    """The middle of each bin."""
    if not len(edges):
        return np.zeros(1)
    logs = np.log2(edges)
    ends = np.concatenate([[logs[0] - 1 / _PER_OCTAVE], logs, [logs[-1] + 1 / _PER_OCTAVE]])
    return (ends[1:] + ends[:-1]) / 2


def _levelled(weights: Array, regions: NDArray[np.intp]) -> Array:
    """Averaging 1 in each region. The cut must hold wherever there are jets, however little they weigh."""
    means = (np.bincount(regions, weights) / np.maximum(np.bincount(regions), 1))[regions]
    return np.divide(weights, means, out=np.ones(len(weights)), where=means > 0)


def _merged(surface: Array, filling: Array) -> tuple[tuple[int, int], Array]:
    """How many bins to join along each axis, and the surface on the joined bins."""
    # The square root gives the thinly filled corners a say.
    say = np.sqrt(filling) + 1e-6
    tables = []
    for merges in product(_MERGES, repeat=2):
        rows, columns = (np.arange(size) // merge for size, merge in zip(surface.shape, merges, strict=True))
        cells = np.add.outer(rows * (columns[-1] + 1), columns).ravel()
        counts = filling.ravel() + 1e-6
        means = np.bincount(cells, counts * surface.ravel()) / np.bincount(cells, counts)
        if np.average((means[cells] - surface.ravel()) ** 2, weights=say.ravel()) <= _MERGING_ERROR**2:
            tables.append(((merges[0], merges[1]), means.reshape(rows[-1] + 1, -1)))
    return min(tables, key=lambda table: table[1].size)
