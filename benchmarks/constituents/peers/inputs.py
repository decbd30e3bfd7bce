"""What the peers read, as whole words, and the soft labels that they learn from.

Their ports are sorted slots, centred on the jet. alkaid computes logarithms and distances from those.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from alkaid.trace import FVArray, trace
from alkaid.types import CombLogic

from benchmarks.constituents.data import exact_features, fit_networks, split
from benchmarks.frontier.peers.problem import save_arrays
from tagforge.circuits.slots import ANGLE_TYPE, PT_TYPE, Slots
from tagforge.dataset import Dataset
from tagforge.jets.slot_tables import read_slots

SLOTS = 32
_PORTS = {"pt": (PT_TYPE, SLOTS), "eta": (ANGLE_TYPE, SLOTS), "phi": (ANGLE_TYPE, SLOTS)}
_PORTS |= {"jet_pt": (PT_TYPE, 1)}
LOGARITHMS = ("log_pt", "log_dr", "log_jet_pt")
# The network sees each word times 2 to the power of minus its shift.
SHIFTS = {"pt": 8, "eta": 5, "phi": 5, "jet_pt": 8, "log_pt": 3, "log_dr": 4, "log_jet_pt": 2}
SHIFTS |= {"log_d0": 2, "log_d1": 2}
# What one slot's input costs to compute, by alkaid's estimate.
LUTS = {"log_pt": 7, "log_dr": 25, "log_d0": 49, "log_d1": 49}
_TURNS = 8

Fields = dict[str, np.ndarray]  # Jets × slots, or jets × 1


def port_words(table: Dataset, turns: np.ndarray | float = 0.0, mirror: int = 1) -> np.ndarray:
    """Jets × ports, with the jets turned about their axes."""
    slots = table.values[:, :-1].reshape(len(table), SLOTS, 3)
    places = (slots[..., 1] + 1j * mirror * slots[..., 2]) * np.exp(1j * np.float32(turns))
    angles = (ANGLE_TYPE.to_words(np.rint(part)) for part in (places.real, places.imag))
    columns = [PT_TYPE.to_words(slots[..., 0]), *angles, PT_TYPE.to_words(table.values[:, -1:])]
    return np.concatenate(columns, axis=1, dtype=np.int16)


def _cut(columns: np.ndarray, sizes: dict[str, int]) -> Fields:
    ends = np.cumsum(list(sizes.values()))
    return {name: columns[:, end - size : end] for (name, size), end in zip(sizes.items(), ends, strict=True)}


def _by_name(ports: np.ndarray) -> Fields:
    return _cut(ports, {name: size for name, (_, size) in _PORTS.items()})


def _distance(ports: Fields, axis: int) -> FVArray:
    """From one of the hardest constituents: the larger of |Δη| and |Δφ|, in half octaves."""

    def codes(angles):
        angles = angles.quantize(1, 8, -1)
        gaps = (angles - angles[:, axis : axis + 1]).quantize(1, 8, -1)
        return gaps.apply(lambda gap: 2 * np.log2(np.abs(gap) / 2 + 1) - 7.5).quantize(1, 3, 0)

    return np.maximum(codes(ports["eta"]), codes(ports["phi"]))


def _radius(ports: Fields) -> FVArray:
    """ΔR in eighths of an octave, from the logarithms of |η| and |φ| in quarters, of six bits of each."""

    def codes(angles):
        coarse = angles.quantize(1, 8, -3)
        return coarse.apply(lambda angle: 4 * np.log2(np.abs(angle + 4) / 4) + 0.5).quantize(0, 5, 0)

    eta, phi = codes(ports["eta"]), codes(ports["phi"])
    return 2 * eta + (phi - eta).apply(lambda gap: 4 * np.log2(1 + 2 ** (gap / 2)) - 19.5).quantize(1, 6, 0)


def _logarithm(words: FVArray, top: int, bits: int, centre: int) -> FVArray:
    """In quarters of an octave, by one table of the `bits` below bit `top`. Higher ones wrap."""
    address, half_step = words.quantize(0, top, bits - top), 2.0 ** (top - bits - 1)
    return address.apply(lambda word: 4 * np.log2(word + half_step) - centre).quantize(1, 5, 0)


def _log_pt(ports: Fields) -> FVArray:
    """Sorted slots grow softer, so that the later ones need fewer of their bits."""
    tops = 13 - np.frexp(np.arange(SLOTS))[1]
    each = [
        _logarithm(ports["pt"][:, slot : slot + 1], top, min(8 - (slot > 1), top - 2), 20)
        for slot, top in enumerate(tops.tolist())
    ]
    return np.concatenate(each, axis=1)


def _computed(ports: Fields) -> Fields:
    return {
        "log_pt": _log_pt(ports),
        "log_dr": _radius(ports),
        "log_jet_pt": _logarithm(ports["jet_pt"], 14, 7, 48),
        **{f"log_d{axis}": _distance(ports, axis) for axis in range(2)},
    }


def wires(free: tuple[str, ...] = ()) -> tuple[FVArray, Fields]:
    """alkaid's variables: the ports in a row, and every input by name. The `free` ones are further ports."""
    types = [kind for kind, size in _PORTS.values() for _ in range(size)]
    signed, bits = np.array([(kind.signed, kind.bits) for kind in types]).T
    ports = FVArray.from_kif(signed, bits - signed, 0 * bits)
    fields = _by_name(ports[None])
    fields |= _computed(fields)
    fields |= {name: FVArray.from_kif(*fields[name].kif) for name in free}
    return np.concatenate([ports, *(fields[name][0] for name in free)]), fields


@cache
def _front_end() -> tuple[CombLogic, dict[str, int]]:
    ports, fields = wires()
    computed = {name: part for name, part in fields.items() if name not in _PORTS}
    logic = trace(ports, np.concatenate([part[0] for part in computed.values()]))
    return logic, {name: part.size for name, part in computed.items()}


def fields_of(words: np.ndarray) -> Fields:
    logic, sizes = _front_end()
    return _by_name(words) | _cut(np.int8(logic.predict(np.float64(words), n_threads=1)), sizes)


@dataclass
class Jets:
    train_path: Path
    test_path: Path
    folder: Path

    @cached_property
    def tables(self) -> dict[str, Dataset]:
        train, validation = split(read_slots(self.train_path, Slots(SLOTS)))
        return {"train": train, "validation": validation, "test": read_slots(self.test_path, Slots(SLOTS))}

    @cached_property
    def held_out(self) -> dict[str, Fields]:
        return {part: fields_of(port_words(self.tables[part])) for part in ("validation", "test")}

    @cached_property
    def lesson(self) -> Fields:
        """Turned and mirrored copies of the training jets, with their `targets` and `weights`."""
        path = self.folder / "lesson.npz"
        if not path.exists():
            save_arrays(path, self._lesson())
        return dict(np.load(path))

    def _lesson(self) -> Fields:
        table, rng = self.tables["train"], np.random.default_rng(0)
        copies = [
            fields_of(port_words(table, rng.uniform(0, 2 * np.pi, (len(table), 1)), (-1) ** k))
            for k in range(_TURNS)
        ]
        lesson = {name: np.concatenate([copy[name] for copy in copies]) for name in copies[0]}
        weights = table.weights / table.weights.mean()
        return lesson | {
            "targets": np.tile(np.float32(self._soft_labels(copies[0])), _TURNS),
            "weights": np.tile(np.float32(weights), _TURNS),
        }

    def _soft_labels(self, fields: Fields) -> np.ndarray:
        """From networks that see the exact τ and mass of all constituents, and summaries of the slots."""
        exact = split(exact_features(self.train_path))[0].values
        soft_pt = np.maximum(fields["jet_pt"][:, 0] - fields["pt"].sum(axis=1), 0)
        filled = fields["pt"] > 0
        known = np.column_stack(
            [
                np.log(exact + 1e-5),
                np.log1p(soft_pt),
                filled.sum(axis=1),
                fields["log_pt"][:, [0, 1, 3, 7, 15, 23, 31]],
                *(np.average(fields[name], 1, filled) for name in ("log_dr", "log_d0", "log_d1")),
            ]
        )
        return 1 / (1 + np.exp(-fit_networks(known, self.tables["train"])(known)))
