"""One affine map of a network's inputs for each bin of mass and pT."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class BinnedMap:
    """In bin b, `(inputs - means[b]) @ matrices[b]`. A row holds the inputs, then mass and pT.

    Each bin of pT has its own edges in mass, and bins are numbered along mass first. Only inner edges
    are listed, so every jet has a bin. A bin holds its lower edge.
    """

    pt_edges: tuple[float, ...]
    mass_edges: tuple[tuple[float, ...], ...]
    means: NDArray[np.float64]
    matrices: NDArray[np.float64]

    def bins(self, values: NDArray[np.floating]) -> NDArray[np.int64]:
        pt_bins = np.searchsorted(self.pt_edges, values[:, -1], "right")
        bins, first = np.zeros(len(values), np.int64), 0
        for pt_bin, edges in enumerate(self.mass_edges):
            rows = pt_bins == pt_bin
            bins[rows] = first + np.searchsorted(edges, values[rows, -2], "right")
            first += len(edges) + 1
        return bins

    def of(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        bins, mapped = self.bins(values), np.empty((len(values), self.matrices.shape[2]))
        for number in np.unique(bins):
            rows = bins == number
            mapped[rows] = (values[rows, :-2] - self.means[number]) @ self.matrices[number]
        return mapped
