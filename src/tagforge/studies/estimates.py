"""Statistical errors, by the Bayesian bootstrap over events.

A figure is computed once with the jets' own weights and once per replica with those weights shaken. An
event is shaken alike wherever it appears, so ratios and means of figures carry their correlations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.studies.jets import JetSet

REPLICAS = 100
SIGMAS = 2
MET, MISSED, UNDECIDED = "met", "missed", "undecided"
# The first axis holds the figure itself, then its replicas.
Replicas = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    value: float
    error: float

    def verdict(self, low: float, high: float = np.inf) -> str:
        """Whether the true value lies between the limits, as far as two standard errors can tell."""
        reach = SIGMAS * self.error
        if self.value + reach < low or self.value - reach > high:
            return MISSED
        return MET if low <= self.value - reach and self.value + reach <= high else UNDECIDED


def replicated(jets: JetSet, measure: Callable[[NDArray[np.float64]], ArrayLike]) -> Replicas:
    """`measure` takes one weight per jet."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shaken = [measure(jets.weight * -np.log(uniform_by_event(jets, k))) for k in range(1, REPLICAS + 1)]
        return np.array([measure(jets.weight), *shaken], dtype=np.float64)


def uniform_by_event(jets: JetSet, stream: int) -> NDArray[np.float64]:
    """A number between 0 and 1 that depends only on the event and the stream (the SplitMix64 hash)."""
    word = (jets.event.astype(np.uint64) * np.uint64(1024) + np.uint64(stream)) * np.uint64(
        0x9E3779B97F4A7C15
    )
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return ((word >> np.uint64(12)) + 0.5) / 2**52


def in_first_half(jets: JetSet) -> NDArray[np.bool_]:
    return uniform_by_event(jets, REPLICAS + 1) < 0.5


def estimate(replicas: Replicas) -> Estimate | None:
    """None if the figure is infinite or undefined, as when no QCD jet passes a cut."""
    if not np.isfinite(replicas).all():
        return None
    errors = [spread(replicas)]
    if (replicas > 0).all():
        # A rejection has a long upper tail, which its logarithm lacks. With an efficiency it is the reverse.
        errors.append(replicas[0] * spread(np.log(replicas)))
    return Estimate(float(replicas[0]), min(map(float, errors)))


def ratio(numerator: Replicas, denominator: Replicas) -> Replicas:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.isfinite(denominator), numerator / denominator, np.nan)


def spread(replicas: Replicas) -> NDArray[np.float64]:
    return replicas[1:].std(axis=0, ddof=1)


def binned(values: NDArray, edges: Sequence[float] | NDArray) -> Callable[[NDArray], NDArray]:
    """The histogram of `values` as a function of their weights."""
    bins = np.searchsorted(edges, values, "right")
    return lambda weights: np.bincount(bins, weights, len(edges) + 1)[1:-1]


def efficiency_in_bins(
    jets: JetSet, passes: NDArray, values: NDArray, edges: Sequence[float] | NDArray
) -> Replicas:
    """Where all jets of a bin pass, or none, the error is one jet's share.

    A bin has no efficiency if it is empty, or if its negative weights cancel the others.
    """
    histogram = binned(values, edges)
    totals = np.where(histogram(jets.weight) > 0, histogram(jets.weight), np.nan)
    replicas = replicated(jets, lambda weights: histogram(weights * passes) / histogram(weights))
    replicas[:, np.isnan(totals)] = np.nan
    one_jet = histogram(jets.weight**2) / totals**2
    return replicas + np.isin(replicas[0], (0, 1)) * (1 - 2 * replicas[0]) * unseen(one_jet)


def efficiency(jets: JetSet, passes: NDArray) -> Replicas:
    return efficiency_in_bins(jets, passes, np.zeros(len(jets)), (0, 1))[:, 0]


def unseen(weight: NDArray) -> Replicas:
    """The replicas of an event of this weight that the sample happens to lack."""
    return np.outer([0, *-np.log((np.arange(REPLICAS) + 0.5) / REPLICAS)], weight)
