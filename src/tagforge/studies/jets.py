"""The jets of a study: what selects and weights them, and where their features are."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.balance import BINS, Bins, balancing_weights
from tagforge.jets.options import ANY, Window

GLUON = 21


@dataclass(frozen=True)
class JetSet:
    """Row `row` of table number `table`. `event` is unique across tables, and `flavour` is 0 if unknown."""

    table: NDArray[np.int64]
    row: NDArray[np.int64]
    event: NDArray[np.int64]
    label: NDArray[np.int64]
    process: NDArray[np.object_]
    flavour: NDArray[np.int64]
    weight: NDArray[np.float64]
    mass: NDArray[np.floating]
    pt: NDArray[np.floating]
    parton_pt: NDArray[np.floating]
    cross_section_pb: NDArray[np.floating]

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, chosen: NDArray) -> "JetSet":
        return JetSet(*(getattr(self, field.name)[chosen] for field in fields(self)))

    def __add__(self, other: "JetSet") -> "JetSet":
        return JetSet.joined([self, other])

    @staticmethod
    def joined(parts: Sequence["JetSet"]) -> "JetSet":
        return JetSet(
            *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(JetSet))
        )

    @property
    def qcd(self) -> "JetSet":
        return self[self.label == 0]

    @property
    def signal(self) -> "JetSet":
        return self[self.label != 0]

    @property
    def processes(self) -> list[str]:
        return sorted(set(self.process))

    def of(self, processes: Collection[str]) -> "JetSet":
        return self[np.fromiter((name in processes for name in self.process), bool, len(self))]

    def within(self, mass: Window = ANY, pt: Window = ANY) -> "JetSet":
        return self[inside(self.mass, mass) & inside(self.pt, pt)]

    def scaled(self, factors: NDArray | float) -> "JetSet":
        return replace(self, weight=self.weight * factors)

    def with_total(self, total: float) -> "JetSet":
        return self.scaled(total / self.weight.sum()) if len(self) else self

    def evenly_mixed(self) -> "JetSet":
        """Each process with the same share of a total weight of 1."""
        names = self.processes
        return JetSet.joined([self.of([name]).with_total(1 / len(names)) for name in names] or [self])

    def with_quarks_per_gluon(self, ratio: float = 1.0) -> "JetSet":
        """QCD jets of total weight 1. Jets that do not state their flavour keep their own mixture."""
        quarks, gluons = self[(self.flavour != GLUON) & (self.flavour != 0)], self[self.flavour == GLUON]
        if len(quarks) and len(gluons) and self.flavour.all():
            return quarks.with_total(ratio / (1 + ratio)) + gluons.with_total(1 / (1 + ratio))
        if ratio != 1 and len(self):
            raise InputError(
                "This study needs both quark and gluon jets among the QCD jets. "
                "Give every QCD jet a `flavour`: 1 to 5 for a quark, 21 for a gluon."
            )
        return self.with_total(1)


def balanced(jets: JetSet, bins: Bins = BINS["fine"]) -> JetSet:
    """As much signal as QCD in each bin. Jets in bins that lack either are left out."""
    weights = balancing_weights(jets.mass, jets.pt, jets.label, bins, jets.weight)
    return replace(jets, weight=weights)[weights != 0]


def reweighted_to_qcd(jets: JetSet, bins: Bins) -> JetSet:
    """The signal takes QCD's distribution. Jets in bins that lack either are left out."""
    index, is_signal = bins.index(jets.mass, jets.pt), jets.label != 0
    qcd, signal = (
        np.bincount(index, jets.weight * side, len(bins) + 1)[index] for side in (~is_signal, is_signal)
    )
    shared = (qcd > 0) & (signal > 0) & (index < len(bins))
    return jets[shared].scaled(np.where(is_signal[shared], qcd[shared] / signal[shared], 1))


def inside(values: NDArray, window: Window) -> NDArray[np.bool_]:
    return (values >= window[0]) & (values < window[1])


def spelled(window: Window) -> str:
    return f"> {window[0]:.4g}" if window[1] == np.inf else f"{window[0]:.4g}–{window[1]:.4g}"
