"""Soft labels for the peers, from an ensemble of float networks that owes nothing to tagforge."""

from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier

_NETWORKS = 3
_STEPS, _BATCH = 4000, 512
_FEWEST_ROWS = 32_768
_JITTER = 0.3


class Examples(NamedTuple):
    words: np.ndarray
    probabilities: np.ndarray  # rows × scores
    weights: np.ndarray


def taught(labelled: Examples) -> Examples:
    """The same rows with the ensemble's probabilities. A small table also gains rows near its own."""
    several = labelled.probabilities.shape[1] > 1
    classes = labelled.probabilities.argmax(axis=1) if several else labelled.probabilities[:, 0].astype(int)
    logs = np.log1p(labelled.words)
    sources, moved = _jittered(logs, classes, max(0, _FEWEST_ROWS - len(logs)))
    rows = np.append(np.arange(len(logs)), sources)
    words = np.vstack([labelled.words, np.clip(np.round(np.expm1(moved)), 0, labelled.words.max(axis=0))])
    # Whitening finds the ratios of τ. On a table of pixels it would only blow up the noise.
    rotated = PCA(whiten=not several).fit(logs).transform(np.log1p(words))
    signals, weights = (rotated / rotated.std()).astype(np.float32), labelled.weights[rows]
    settings = {"alpha": 0.03, "batch_size": _BATCH, "max_iter": _STEPS * _BATCH // len(rows)}
    networks = [
        MLPClassifier((96, 48), random_state=seed, **settings).fit(signals, classes[rows], weights)
        for seed in range(_NETWORKS)
    ]
    chances = np.mean([network.predict_proba(signals) for network in networks], axis=0)
    return Examples(words.astype(np.int64), chances if several else chances[:, 1:], weights)


def _jittered(logs: np.ndarray, classes: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Random rows, each moved by a part of the difference between two others of its class."""
    rng = np.random.default_rng(0)
    sources = rng.integers(len(logs), size=count)
    moved = logs[sources]
    for label in np.unique(classes):
        chosen = classes[sources] == label
        first, second = rng.choice(np.flatnonzero(classes == label), (2, chosen.sum()))
        moved[chosen] += _JITTER * (logs[first] - logs[second])
    return sources, moved
