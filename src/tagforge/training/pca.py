"""Fits the decorrelation: in each bin of mass and pT, the background gets zero mean and unit covariance.

A tagger's efficiency rises from one edge of a bin to the other, as the τ do, so wide bins leave teeth in the
mass spectrum. The bins are therefore narrow, and one with too few jets borrows those of its neighbours.
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.taggers.pca.transform import BinnedMap
from tagforge.taggers.recipes.recipe import DecorrelationSettings
from tagforge.training.scaling import input_scaling

# An edge is a multiple of about a 1000th of the highest, so that a table finds the bin on the chip.
_EDGE_BITS = 10
_SPANNED = np.linspace(0.002, 0.998, 250)
# Times the root of all jets: a larger sample makes each fit both more precise and more local.
_JETS_PER_FIT = 15
_SMALL_SHARE = 0.01


def fit_decorrelation(settings: DecorrelationSettings, background: NDArray[np.floating]) -> BinnedMap:
    """A row holds the inputs, then mass and pT. Every row counts once: weights that balance a table
    against its signal are 0 at the very masses where the map must hold too.
    """
    if len(background) < settings.fewest_jets:
        raise InputError(
            f"The decorrelation needs {settings.fewest_jets} background jets to train on, and there are "
            f"{len(background)}. Give more, of all masses."
        )
    pt = background[:, -1]
    pt_edges = _well_filled(sorted(settings.pt)[1:], pt, settings.fewest_jets)
    mass_edges = []
    fits: list[tuple[NDArray, NDArray]] = []
    for low, high in pairwise((-math.inf, *pt_edges, math.inf)):
        jets = background[(low <= pt) & (pt < high)].astype(np.float64)
        mass_edges.append(_mass_edges(jets[:, -2], settings.mass_bins))
        fits += _fits(jets[:, :-2], jets[:, -2], mass_edges[-1], settings.fewest_jets)
    means, matrices = map(np.array, zip(*fits, strict=True))
    return BinnedMap(pt_edges, tuple(mass_edges), means, matrices)


def _octaves(mass: NDArray) -> NDArray[np.float64]:
    return np.log2(np.maximum(mass, 1e-3 * np.abs(mass).mean() or 1))


def _mass_edges(mass: NDArray, count: int) -> tuple[float, ...]:
    """Halfway between bins of equal numbers of jets and bins of equal ratios of mass."""
    masses = np.quantile(mass, _SPANNED)
    octaves = _octaves(masses)
    places = (_SPANNED + (octaves - octaves[0]) / (np.ptp(octaves) or 1)) / 2
    edges = np.interp(np.arange(1, count) / count, places, masses)
    step = 2.0 ** (np.frexp(edges.max(initial=0))[1] - _EDGE_BITS)
    return _well_filled((np.round(edges / step) * step).tolist(), mass, 1)


def _fits(
    inputs: NDArray, mass: NDArray, edges: tuple[float, ...], fewest: int
) -> Iterator[tuple[NDArray, NDArray]]:
    """The mean and matrix of each bin of mass."""
    bins = np.searchsorted(edges, mass, "right")
    counts = np.bincount(bins)
    centres = np.bincount(bins, _octaves(mass)) / counts
    wanted = min(max(fewest, _JETS_PER_FIT * math.sqrt(len(mass))), len(mass))
    for centre in centres:
        nearest = np.argsort(np.abs(centres - centre))
        near = np.isin(bins, nearest[: 1 + np.searchsorted(np.cumsum(counts[nearest]), wanted)])
        yield input_scaling(_moved(inputs[near], centres[bins[near]] - centre), True)


def _moved(inputs: NDArray, octaves: NDArray) -> NDArray:
    """Back by so many octaves of mass, along each input's trend: a power law, or a line if it has a sign."""
    if not np.ptp(octaves):
        return inputs
    moved = inputs - np.outer(octaves, np.polyfit(octaves, inputs, 1)[0])
    for k in np.flatnonzero((inputs.min(axis=0) >= 0) & inputs.any(axis=0)):
        power = np.polyfit(octaves, np.log2(inputs[:, k] + _SMALL_SHARE * inputs[:, k].mean()), 1)[0]
        moved[:, k] = inputs[:, k] * 2 ** (-power * octaves)
    # Rounding must not make a constant input vary, or it would be scaled up.
    return np.where(np.ptp(inputs, axis=0) > 0, moved, inputs)


def _well_filled(edges: list[float], values: NDArray, fewest: int) -> tuple[float, ...]:
    """Without the edges that would leave a bin with too few values."""
    kept, used = [], 0
    for edge in edges:
        below = int(np.count_nonzero(values < edge))
        if min(below - used, len(values) - below) >= fewest:
            kept.append(float(edge))
            used = below
    return tuple(kept)
