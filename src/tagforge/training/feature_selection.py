"""Keeps the features that are worth their LUTs, where circuits are shared between features."""

from collections.abc import Collection, Mapping
from functools import cache, partial
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtri
from scipy.stats import rankdata

from tagforge.dataset import Dataset

_MOST_ROWS = 60_000
_RIDGE = 1e-4
# What a tagger spends on reading one more feature.
_READING_LUTS = 25
_FINALISTS = 3


def select_features(
    rows: Dataset,
    parts: Mapping[str, frozenset[str]],
    prices: Mapping[str, int],
    most_luts: float,
    kept: Collection[str] = (),
) -> tuple[str, ...]:
    """Of the features in `parts`, which names the parts of the circuit that each needs.

    Parts are given up in the order of what they tell about the labels for their LUTs. Giving up a large one
    frees room, which the features that tell most for their LUTs then fill again.
    """

    def luts(features: Collection[str]) -> int:
        return sum(prices.get(part, 0) for part in frozenset().union(*(parts[name] for name in features)))

    chosen = tuple(parts)
    if luts(chosen) <= most_luts:
        return chosen
    fit = _QuadraticFit(rows, chosen)

    def worth(fewer: tuple[str, ...], more: tuple[str, ...]) -> float:
        return (fit.explained(more) - fit.explained(fewer)) / (luts(more) - luts(fewer) + _READING_LUTS)

    def without(part: str) -> tuple[str, ...]:
        return tuple(name for name in chosen if part not in parts[name])

    def refilled(features: tuple[str, ...]) -> tuple[str, ...]:
        while fitting := [
            (*features, name)
            for name in parts
            if name not in features and luts((*features, name)) <= most_luts
        ]:
            best = max(fitting, key=partial(worth, features))
            if worth(features, best) <= 0:
                break
            features = best
        return features

    # Giving up a shared part at once may beat whittling its features down to the limit.
    endings = []
    while luts(chosen) > most_luts:
        rests = dict.fromkeys(map(without, sorted(frozenset().union(*(parts[name] for name in chosen)))))
        cheaper = [rest for rest in rests if rest and set(kept) <= set(rest) and luts(rest) < luts(chosen)]
        if not cheaper:
            break
        endings += [rest for rest in cheaper if luts(rest) <= most_luts]
        chosen = min(cheaper, key=lambda rest: worth(rest, chosen))
    finalists = sorted(endings or [chosen], key=fit.explained)[-_FINALISTS:]
    best = max(map(refilled, finalists), key=fit.explained)
    return tuple(name for name in parts if name in best)


class _QuadraticFit:
    """Least squares on the labels, in all features and their products. One pass serves every subset."""

    def __init__(self, rows: Dataset, features: tuple[str, ...]) -> None:
        rows = rows.rows(slice(_MOST_ROWS))
        assert rows.labels is not None
        normal = ndtri(rankdata(rows.columns(features), axis=0) / (len(rows) + 1))
        columns = {None: np.ones(len(rows))} | dict(zip(features, normal.T, strict=True))
        self._terms = list(combinations_with_replacement(columns, 2))
        is_signal = rows.labels != rows.labels.min()
        weights = np.abs(rows.weights)
        root = np.sqrt(weights / np.where(is_signal, weights[is_signal].sum(), weights[~is_signal].sum()) / 2)
        design = np.array([columns[a] * columns[b] * root for a, b in self._terms])
        self._gram = design @ design.T + _RIDGE * np.eye(len(design))
        self._moments = design @ (root * (2.0 * is_signal - 1))
        self._chance_per_term = float(np.sum(root**4))
        self._explained = cache(self._solve)

    def explained(self, features: Collection[str]) -> float:
        """The share of the labels' variance, less what as many terms explain by chance."""
        return self._explained(frozenset({None, *features}))

    def _solve(self, known: frozenset[str | None]) -> float:
        terms = [k for k, pair in enumerate(self._terms) if known.issuperset(pair)]
        solution = cho_solve(cho_factor(self._gram[np.ix_(terms, terms)]), self._moments[terms])
        return float(self._moments[terms] @ solution) - len(terms) * self._chance_per_term
