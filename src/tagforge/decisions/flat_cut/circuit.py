"""The table of thresholds as the output `trigger` of a core."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.bins import bin_of
from tagforge.dataset import Dataset
from tagforge.decisions.flat_cut.thresholds import Thresholds, fit_thresholds
from tagforge.decisions.trigger import FEWEST_PASSING, is_overfitted, with_trigger
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Words
from tagforge.tables.source import spelling
from tagforge.taggers.selection import KINEMATICS

_MOST_ROWS = 1_000_000
_MOST_TIE_BITS = 6
# The share of the efficiency that one step of a threshold may be worth.
_FINEST_STEP = 0.05


@dataclass(frozen=True)
class FlatCut:
    """Fires where the word of `score_0`, extended by the lowest `tie_bits` of pT and then of mass, reaches
    the threshold. Those bits are as good as random, so they split the jets of one coarse score.
    """

    ports: tuple[Port, ...]
    tie_bits: tuple[int, int]
    thresholds: Thresholds

    @staticmethod
    def fitted(ports: tuple[Port, ...], parts: list[tuple[Words, Dataset]], efficiency: float) -> "FlatCut":
        """`parts` are scores with their rows: first those new to the tagger, then any that it learnt from.

        The latter count too, unless the tagger treats them differently.
        """
        fresh, *seen = (_background(ports, *part) for part in parts)
        cut = _fit(ports, np.hstack([fresh, *seen]), efficiency)
        fires = [(cut._fires(jets), np.ones(jets.shape[1])) for jets in (fresh, *seen)]
        resolves = fresh.shape[1] * min(efficiency, 1 - efficiency) >= FEWEST_PASSING
        return _fit(ports, fresh, efficiency) if resolves and is_overfitted(fires, efficiency) else cut

    def _fires(self, jets: NDArray) -> NDArray[np.bool_]:
        return _extended(self.ports, jets, self.tie_bits) >= self.thresholds.at(jets[1], jets[2])

    def added_to(self, model: Model) -> Model:
        """The model's own ports must be the first of `ports`."""
        builder, table = Builder(self.ports), self.thresholds
        wires = builder.include(model, builder.inputs[: len(model.inputs)])
        mass, pt = _positions(self.ports)
        with builder.part("trigger"):
            extended = wires[0]
            for port, bits in zip((pt, mass), self.tie_bits, strict=True):
                if bits:
                    extended = builder.add(builder.shift(extended, bits), builder.bit_field(port, 0, bits))
            pt_bits = len(table.pt_edges).bit_length()
            row, column = (
                bin_of(builder, mass, table.mass_edges.tolist()),
                bin_of(builder, pt, table.pt_edges.tolist()),
            )
            padded = np.pad(table.values, ((0, 0), (0, (1 << pt_bits) - table.values.shape[1])), "edge")
            cell = builder.add(builder.shift(row, pt_bits), column)
            fires = builder.less(builder.table(cell, padded.ravel() - 1), extended)
        return with_trigger(builder, model, wires, fires)


def _positions(ports: tuple[Port, ...]) -> list[int]:
    names = [port.name for port in ports]
    return [names.index(spelling(name, names) or name) for name in KINEMATICS]


def _background(ports: tuple[Port, ...], scores: Words, table: Dataset) -> NDArray[np.float64]:
    """Scores, mass, pT and weights, with mass and pT as the chip sees them."""
    assert table.labels is not None
    rows = np.flatnonzero(table.labels == table.labels.min())
    rows = rows[:: -(-len(rows) // _MOST_ROWS)]
    seen = [ports[k].type.to_values(ports[k].type.to_words(table.values[rows, k])) for k in _positions(ports)]
    return np.array([scores[rows], *seen, table.weights[rows]])


def _extended(ports: tuple[Port, ...], jets: NDArray, tie_bits: tuple[int, int]) -> Words:
    extended = jets[0].astype(np.int64)
    for k, values, bits in zip(_positions(ports)[::-1], (jets[2], jets[1]), tie_bits, strict=True):
        extended = (extended << bits) + ports[k].type.to_words(values) % (1 << bits)
    return extended


def _fit(ports: tuple[Port, ...], jets: NDArray, efficiency: float) -> FlatCut:
    shares = np.unique(jets[0], return_counts=True)[1][::-1] / jets.shape[1]
    largest_tie = shares[np.cumsum(shares) - shares <= 2 * efficiency].max()
    bits = int(np.clip(math.ceil(math.log2(largest_tie / efficiency / _FINEST_STEP)), 0, _MOST_TIE_BITS))
    tie_bits = (bits - bits // 2, bits // 2)
    thresholds = fit_thresholds(_extended(ports, jets, tie_bits), jets[1], jets[2], jets[3], efficiency)
    return FlatCut(ports, tie_bits, thresholds)
