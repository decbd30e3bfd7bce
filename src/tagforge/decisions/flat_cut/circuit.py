"""The table of thresholds as the output `trigger` of a core."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.bins import bin_of
from tagforge.dataset import Dataset
from tagforge.decisions.flat_cut.thresholds import Thresholds, fit_thresholds
from tagforge.decisions.trigger import with_trigger
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Words
from tagforge.tables.source import spelling
from tagforge.taggers.selection import KINEMATICS

_MOST_ROWS, _TRIAL_ROWS = 1_000_000, 20_000
_ROWS_PER_REGION, _MOST_REGIONS = 2000, 36
_MOST_TIE_BITS = 6
# The share of the efficiency that one step of a threshold may be worth in any region.
_FINEST_STEP = 0.1


@dataclass(frozen=True)
class FlatCut:
    """Fires where the word of `score_0`, extended by the lowest `tie_bits` of pT and then of mass, reaches
    the threshold. Those bits are as good as random, so they split the jets of one coarse score.
    """

    ports: tuple[Port, ...]
    tie_bits: tuple[int, int]
    thresholds: Thresholds

    @staticmethod
    def fitted(ports: tuple[Port, ...], scores: Words, background: Dataset, efficiency: float) -> "FlatCut":
        """A trial shows how many rows tie with their own threshold, and so how many bits must split them."""
        some = _at_most(_TRIAL_ROWS, len(scores))
        trial = FlatCut._with_bits(_MOST_TIE_BITS, ports, scores[some], background.rows(some), efficiency)
        _, mass, pt = _as_seen(ports, trial.tie_bits, scores, background)
        is_tied = scores == trial.thresholds.at(mass, pt) >> _MOST_TIE_BITS
        parts = math.isqrt(int(np.clip(len(scores) // _ROWS_PER_REGION, 1, _MOST_REGIONS)))
        regions = (
            region
            for rows in np.array_split(np.argsort(pt), parts)
            for region in np.array_split(rows[np.argsort(mass[rows])], parts)
        )
        steps = max(is_tied[region].mean() for region in regions) / efficiency / _FINEST_STEP
        bits, some = (
            min(math.ceil(math.log2(max(steps, 1))), _MOST_TIE_BITS),
            _at_most(_MOST_ROWS, len(scores)),
        )
        return FlatCut._with_bits(bits, ports, scores[some], background.rows(some), efficiency)

    @staticmethod
    def _with_bits(
        bits: int, ports: tuple[Port, ...], scores: Words, rows: Dataset, efficiency: float
    ) -> "FlatCut":
        tie_bits = (bits - bits // 2, bits // 2)
        seen = _as_seen(ports, tie_bits, scores, rows)
        return FlatCut(ports, tie_bits, fit_thresholds(*seen, rows.weights, efficiency))

    def fires(self, scores: Words, rows: Dataset) -> NDArray[np.bool_]:
        extended, mass, pt = _as_seen(self.ports, self.tie_bits, scores, rows)
        return extended >= self.thresholds.at(mass, pt)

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


def _at_most(count: int, rows: int) -> slice:
    return slice(None, None, -(-rows // count))


def _as_seen(
    ports: tuple[Port, ...], tie_bits: tuple[int, int], scores: Words, rows: Dataset
) -> tuple[Words, NDArray, NDArray]:
    """The extended scores, and mass and pT as the chip sees them."""
    extended, seen = scores.astype(np.int64), []
    for k, bits in zip(_positions(ports)[::-1], tie_bits, strict=True):
        words = ports[k].type.to_words(rows.columns([ports[k].name])[:, 0])
        extended = (extended << bits) + words % (1 << bits)
        seen.append(ports[k].type.to_values(words))
    return extended, seen[1], seen[0]


def _positions(ports: tuple[Port, ...]) -> list[int]:
    names = [port.name for port in ports]
    return [names.index(spelling(name, names) or name) for name in KINEMATICS]
