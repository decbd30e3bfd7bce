"""Trigger rates in kHz, from background events that count once however many of their jets pass."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.decisions.trigger import FEWEST_PASSING
from tagforge.errors import InputError

KHZ_PER_PB = 1e-36 / 1e3
# The High-Luminosity LHC collides 2,760 pairs of bunches in each of 11,245.5 turns a second.
CROSSING_KHZ = 2760 * 11.2455
# A count below ten is rough, so a refusal asks for more than it implies.
_SPARE = 1.5


@dataclass(frozen=True)
class Events:
    """`event` gives each of the `jets` its place in `khz`, which is the rate that each event stands for.

    They are this `share` of their table's events.
    """

    jets: Dataset
    event: NDArray[np.intp]
    khz: NDArray[np.float64]
    share: float = 1.0

    def background(self) -> "Events":
        return self._of(self.jets.is_background)

    def part(self, chosen: NDArray[np.bool_]) -> "Events":
        """The `chosen` jets, which are whole events drawn at random, standing for all."""
        share = len(np.unique(self.event[chosen])) / len(np.unique(self.event))
        return replace(self._of(chosen), khz=self.khz / (share or 1), share=share)

    def _of(self, rows: NDArray[np.bool_]) -> "Events":
        return replace(self, jets=self.jets.rows(rows), event=self.event[rows])

    def rate(self, fires: NDArray[np.bool_]) -> tuple[float, float]:
        """With its standard error. Where none fires, that is the rate of one typical event."""
        passing = self.khz[np.unique(self.event[fires])]
        return float(passing.sum()), float(np.linalg.norm(passing) or np.median(np.abs(self.khz[self.event])))

    def threshold(self, values: NDArray, eligible: NDArray[np.bool_], khz: float) -> float:
        """The lowest value that an eligible jet may exceed within the rate. Ties pass together."""
        levels, rates, _ = self._curve(values, eligible)
        return float(levels[np.argmax(np.append(rates[:-1] > khz, True))]) if len(levels) else 0.0

    def require_resolved(self, values: NDArray, eligible: NDArray[np.bool_], khz: float) -> None:
        _, rates, squares = self._curve(values, eligible)
        if not len(rates) or rates.max() <= khz:
            raise InputError(
                f"its events pass at only {rates.max(initial=0):.3g} kHz without the cut that --rate-khz "
                f"{khz:g} is to set. Give a lower rate, or background that reaches down to a lower pT."
            )
        at = int(np.argmax(rates > khz))
        # An event that weighs more than the whole rate resolves only that share of it.
        count = rates[at] ** 2 / squares[at] * khz / rates[at]
        if count < FEWEST_PASSING:
            events, times = len(np.unique(self.event)), _SPARE * FEWEST_PASSING / count
            raise InputError(
                f"--rate-khz {khz:g} would rest on about {count:.2g} of the {events:,} background events "
                f"that set it, and needs {FEWEST_PASSING}. Give a table of "
                f"{math.ceil(times * events / self.share):,} such events, which is {times:.1f} times as many."
            )

    def _curve(self, values: NDArray, eligible: NDArray[np.bool_]) -> tuple[NDArray, NDArray, NDArray]:
        """Falling values, with the rate and its variance from the events that reach each."""
        highest = np.full(len(self.khz), -np.inf)
        np.maximum.at(highest, self.event[eligible], values[eligible])
        reached = highest > -np.inf
        levels, which = np.unique(-highest[reached], return_inverse=True)
        rates, squares = (np.cumsum(np.bincount(which, self.khz[reached] ** power)) for power in (1, 2))
        return -levels, rates, squares
