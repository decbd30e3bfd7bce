"""Weighted cross-entropy against class probabilities. Margins and probabilities are scores × rows."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


def log_partition(margins: Floats) -> Floats:
    """One score is a logit against an implied second class at 0."""
    if len(margins) == 1:
        return np.maximum(margins[0], 0) + np.log1p(np.exp(-np.abs(margins[0])))
    top = margins.max(axis=0)
    return top + np.log(np.exp(margins - top).sum(axis=0))


def probabilities(margins: Floats) -> Floats:
    return np.exp(margins - log_partition(margins))


@lru_cache(maxsize=4)
def _random_signs(shape: tuple[int, ...]) -> Floats:
    return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), shape)


@dataclass(frozen=True)
class Targets:
    """`weights` sum to 1, so that losses are in nats per row."""

    probabilities: Floats
    weights: Floats

    def head(self, rows: int) -> "Targets":
        return Targets(self.probabilities[:, :rows], self.weights[:rows] / self.weights[:rows].sum())

    def row_losses(self, margins: Floats) -> Floats:
        return self.weights * (log_partition(margins) - (self.probabilities * margins).sum(axis=0))

    def loss(self, margins: Floats) -> float:
        return float(self.row_losses(margins).sum(dtype=np.float64))

    def slopes(self, margins: Floats) -> Floats:
        return self.weights * (probabilities(margins) - self.probabilities)

    def curvature_roots(self, margins: Floats) -> Floats:
        """For the leading rows, vectors whose outer products sum to the loss's Hessian in the margins.

        That is exact for one score. For several it holds on average, with one vector per row.
        """
        rows = margins.shape[1]
        shares = probabilities(margins)
        if len(margins) == 1:
            roots = np.sqrt(shares * (1 - shares))
        else:
            roots = np.sqrt(shares) * _random_signs(margins.shape)
            roots -= shares * roots.sum(axis=0)
        return roots * np.sqrt(self.weights[:rows] / self.weights[:rows].sum())
