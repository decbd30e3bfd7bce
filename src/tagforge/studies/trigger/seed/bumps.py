"""A search for a peak on a smooth spectrum of weighted jets, as sensitive as their number allows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.jets.options import Window
from tagforge.metrics import effective_rows
from tagforge.studies.estimates import binned
from tagforge.studies.jets import JetSet

FEWEST_JETS = 200
_BINS, _DEGREE, _WIDTHS = 24, 4, (1, 2, 3)
_LIGHTEST, _HEAVIEST_SHARE = 20.0, 0.002
_TOYS = 2000


@dataclass(frozen=True)
class Bump:
    """`sigmas` is local. `p_value` is the chance of as much anywhere, were the spectrum smooth."""

    window: Window
    sigmas: float
    p_value: float


class Spectrum:
    """A histogram in bins of equal relative width. Each bin counts in units of its typical weight."""

    def __init__(self, qcd: JetSet) -> None:
        self.edges = np.geomspace(
            max(_LIGHTEST, qcd.mass.min()), np.quantile(qcd.mass, 1 - _HEAVIEST_SHARE), _BINS + 1
        )
        histogram = binned(qcd.mass, self.edges)
        self.contents, self.variances = histogram(qcd.weight), histogram(qcd.weight**2)
        squares, sizes = (
            np.convolve(each, np.ones(5), "same") for each in (self.variances, histogram(np.abs(qcd.weight)))
        )
        self._weights = np.divide(
            squares, sizes, out=np.full(_BINS, np.abs(qcd.weight).max()), where=sizes > 0
        )

    @staticmethod
    def can_hold(qcd: JetSet) -> bool:
        heavy = qcd[qcd.mass >= _LIGHTEST]
        return effective_rows(heavy.weight) >= FEWEST_JETS and np.ptp(heavy.mass) > _LIGHTEST

    def of(self, jets: JetSet) -> NDArray[np.float64]:
        return binned(jets.mass, self.edges)(jets.weight)

    def fit(self, contents: NDArray) -> NDArray[np.float64]:
        """The logarithm of the contents as a polynomial in that of the mass, by Poisson likelihood."""
        counts = np.maximum(contents, 0) / self._weights
        expected = counts + 1
        for _ in range(30):
            root, response = np.sqrt(expected), np.log(expected * self._weights) + counts / expected - 1
            terms = np.linalg.lstsq(_BASIS * root[:, None], response * root)[0]
            expected = np.maximum(np.exp(_BASIS @ terms) / self._weights, 1e-6)
        return expected * self._weights

    def pulls(self, contents: NDArray) -> NDArray[np.float64]:
        """Each bin's excess over the fit, in standard errors."""
        counts, expected = (np.maximum(each, 0) / self._weights for each in (contents, self.fit(contents)))
        # This power of a Poisson count is nearly Gaussian.
        return 1.5 * (counts ** (2 / 3) - expected ** (2 / 3)) / expected ** (1 / 6)

    def largest_bump(self, contents: NDArray) -> Bump:
        expected = self.fit(contents) / self._weights
        spans = [(start, start + width) for width in _WIDTHS for start in range(_BINS - width + 1)]
        shapes = np.sqrt(expected) * [(start <= _PLACES) & (stop > _PLACES) for start, stop in spans]
        # The fit has taken up part of any peak, and only the rest counts.
        smooth = np.linalg.qr(_BASIS * np.sqrt(expected)[:, None]).Q
        shapes -= shapes @ smooth @ smooth.T
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        sigmas = shapes @ self.pulls(contents)
        toys = (shapes @ np.random.default_rng(0).normal(size=(_BINS, _TOYS))).max(axis=0)
        start, stop = spans[int(sigmas.argmax())]
        p_value = (1 + np.count_nonzero(toys >= sigmas.max())) / (1 + _TOYS)
        return Bump((float(self.edges[start]), float(self.edges[stop])), float(sigmas.max()), float(p_value))


_PLACES = np.arange(_BINS)
_BASIS = np.polynomial.legendre.legvander(np.linspace(-1, 1, _BINS), _DEGREE)
