"""Rows that the table lacks. The teacher scores them, so they cost no labels."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

_JITTER = 0.3
_TAU = re.compile(r"tau(\d+)_b(\w+)")
_STRETCHES = (1.2, 1.9)
_FEWEST_RUNGS = 3


def jittered(
    values: NDArray, parents: NDArray[np.intp], groups: NDArray, rng: np.random.Generator
) -> NDArray:
    """Each parent row, turned a little towards a random row of its group.

    That happens among the ranks, so each column keeps its own values, and about its correlations.
    """
    ordered, count = np.sort(values, axis=0), len(values)
    normal = np.empty(values.shape, np.float32)
    shuffled = rng.permutation(count)
    scores = ndtri((np.arange(count) + 0.5) / count)
    for k, column in enumerate(values[shuffled].T):
        normal[shuffled[np.argsort(column)], k] = scores
    moved = normal[parents]
    for group in np.unique(groups[parents]):
        chosen, members = groups[parents] == group, normal[groups == group]
        centre, others = members.mean(axis=0), rng.choice(members, chosen.sum())
        moved[chosen] = (
            centre + (1 - _JITTER**2) ** 0.5 * (moved[chosen] - centre) + _JITTER * (others - centre)
        )
    return np.take_along_axis(ordered, np.minimum(ndtr(moved) * count, count - 1).astype(np.intp), axis=0)


def recombined(values: NDArray, parents: NDArray[np.intp], rng: np.random.Generator) -> NDArray:
    """Each parent with one column from another row, such as a signal jet at a mass that has no signal."""
    rows, columns = values[parents], rng.integers(values.shape[1], size=len(parents))
    rows[np.arange(len(rows)), columns] = values[rng.integers(len(values), size=len(rows)), columns]
    return rows


def with_more_prongs(
    features: Sequence[str], values: NDArray, signal: NDArray, count: int, rng: np.random.Generator
) -> NDArray:
    """Signal jets of many prongs, whose τ are made to fall more slowly with N. None without τ.

    A small student drops the inputs that its table can do without, and then misses signals that its
    teacher finds. These jets keep those inputs worth their LUTs. `signal` weighs the rows as signal.
    """
    ladders: dict[str, dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(features):
        if match := _TAU.fullmatch(name):
            ladders[match[2]][int(match[1])] = column
    longest = max(ladders.values(), key=len, default={})
    if len(longest) < _FEWEST_RUNGS:
        return values[:0]
    rungs = [values[:, column] for _, column in sorted(longest.items())]
    late_fall = rungs[(len(rungs) - 1) // 2] / np.maximum(rungs[-1], 1e-30)
    chances = signal * (np.argsort(np.argsort(late_fall)) + 1.0) ** 4
    jets = values[rng.choice(len(values), count, p=chances / chances.sum())]
    stretches = rng.uniform(*_STRETCHES, (count, 1))
    for ladder in ladders.values():
        axes, columns = np.array(sorted(ladder.items())).T
        places = np.interp(1 + (axes - 1) / stretches, axes, np.arange(len(axes)))
        taus = np.maximum(jets[:, columns], 0)
        below, above = (np.take_along_axis(taus, end(places).astype(int), 1) for end in (np.floor, np.ceil))
        jets[:, columns] = below ** (1 - places % 1) * above ** (places % 1)
    return jets
