"""Weights that give signal and QCD the same total in every bin of mass and pT."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Bins:
    """Edges in GeV. A bin holds its lower edge."""

    mass: tuple[float, ...]
    pt: tuple[float, ...]

    def __len__(self) -> int:
        return (len(self.mass) - 1) * (len(self.pt) - 1)

    def index(self, mass: NDArray, pt: NDArray) -> NDArray[np.int64]:
        """The bin of each jet, or `len(self)` outside all."""
        row = np.searchsorted(self.mass, mass, "right") - 1
        column = np.searchsorted(self.pt, pt, "right") - 1
        columns = len(self.pt) - 1
        inside = (row >= 0) & (row < len(self.mass) - 1) & (column >= 0) & (column < columns)
        return np.where(inside, row * columns + column, len(self))


BINS = {
    "fine": Bins((10, 15, 25, 40, 60, 80, 100, 130, 160, *range(200, 501, 50)), tuple(range(200, 2201, 200))),
    "2305.04957": Bins((10, *range(50, 501, 50)), tuple(range(200, 2201, 100))),
}


class Balance:
    """For jets that come in chunks: `add` all of them, then ask for their `weights`."""

    def __init__(self, bins: Bins) -> None:
        self.bins = bins
        self.totals = np.zeros((len(bins) + 1, 2))

    def _cells(self, mass: NDArray, pt: NDArray, labels: NDArray) -> NDArray[np.int64]:
        return 2 * self.bins.index(mass, pt) + (np.asarray(labels) != 0)

    def add(self, mass: NDArray, pt: NDArray, labels: NDArray, weights: NDArray | None = None) -> None:
        self.totals += np.bincount(self._cells(mass, pt, labels), weights, self.totals.size).reshape(-1, 2)

    @property
    def factors(self) -> NDArray[np.float64]:
        shared = self.totals.min(axis=1, keepdims=True)
        shared[-1] = 0
        return np.divide(shared, self.totals, out=np.zeros_like(self.totals), where=shared > 0)

    def weights(
        self, mass: NDArray, pt: NDArray, labels: NDArray, weights: NDArray | None = None
    ) -> NDArray[np.float64]:
        return self.factors.ravel()[self._cells(mass, pt, labels)] * (1 if weights is None else weights)


def balancing_weights(
    mass: NDArray, pt: NDArray, labels: NDArray, bins: Bins = BINS["fine"], weights: NDArray | None = None
) -> NDArray[np.float64]:
    """In each bin the larger of QCD (label 0) and signal is scaled down to the smaller.

    A jet outside the bins, or in a bin that lacks the other kind, gets 0.
    """
    balance = Balance(bins)
    balance.add(mass, pt, labels, weights)
    return balance.weights(mass, pt, labels, weights)


def holds_balancing(mass: NDArray, pt: NDArray, weights: NDArray, maybe_rescaled: bool = False) -> bool:
    """Whether the `weight` of QCD jets is the balancing that release 0.1 stored under that name.

    Those weights depend on the bin alone, reach at most 1 and are 0 outside the bins, and that stays so
    whichever rows are dropped. Where they may have rescaled other weights, only their zeros tell them.
    """

    def depends_only_on(cells: NDArray, values: NDArray) -> bool:
        _, first, which = np.unique(cells, return_index=True, return_inverse=True)
        return np.allclose(values, values[first][which], atol=0)

    for bins in BINS.values():
        cells = bins.index(mass, pt)
        if weights[cells == len(bins)].any():
            continue
        if maybe_rescaled and not weights.all() and depends_only_on(cells, weights == 0):
            return True
        # The weights of slices in pT may also be constant in each bin.
        by_slice = depends_only_on(np.searchsorted(bins.pt, pt, "right"), weights)
        is_factor = np.isin(weights, (0, 1)).any() and weights.max() <= 1
        if is_factor and depends_only_on(cells, weights) and not by_slice:
            return True
    return False
