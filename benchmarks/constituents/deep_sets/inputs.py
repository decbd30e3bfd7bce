"""What the Deep Sets peer reads, as whole words, and the soft labels that it learns from.

Its ports are ours and the `HELPS`, whose logic is not counted. alkaid computes the other inputs, among them
a coarser `own_` version of each help.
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
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.jets.slot_tables import read_slots

SLOTS = 32
HELPS = ("log_pt", "log_dr", "log_jet_pt")
_LOG_TYPE = FixedType(True, 7, 0)
_SLOT_PORTS = {"pt": PT_TYPE, "eta": ANGLE_TYPE, "phi": ANGLE_TYPE, "log_pt": _LOG_TYPE, "log_dr": _LOG_TYPE}
_JET_PORTS = {"jet_pt": PT_TYPE, "log_jet_pt": _LOG_TYPE}
PORTS = (
    *(Port(f"{name}_{slot}", kind) for name, kind in _SLOT_PORTS.items() for slot in range(SLOTS)),
    *(Port(name, kind) for name, kind in _JET_PORTS.items()),
)
_AXES = 3
# The network sees each word times 2 to the power of minus its shift.
SHIFTS = {"pt": 8, "eta": 5, "phi": 5, "log_pt": 4, "log_dr": 4, "jet_pt": 8, "log_jet_pt": 2}
SHIFTS |= {f"log_d{axis}": 2 for axis in range(_AXES)}
SHIFTS |= {"own_log_pt": 4, "own_log_dr": 4, "own_log_jet_pt": 2}
_TURNS = 8

Fields = dict[str, np.ndarray]  # Jets × slots, or jets × 1


def port_words(table: Dataset, turns: np.ndarray | float = 0.0, mirror: int = 1) -> np.ndarray:
    """Jets × `PORTS`, with the jets turned about their axes. Logarithms are in eighths of an octave."""
    slots = table.values[:, :-1].reshape(len(table), SLOTS, 3)
    pt, jet_pt = PT_TYPE.to_words(slots[..., 0]), PT_TYPE.to_words(table.values[:, -1:])
    places = (slots[..., 1] + 1j * mirror * slots[..., 2]) * np.exp(1j * np.float32(turns))
    eta, phi = (ANGLE_TYPE.to_words(np.rint(part)) for part in (places.real, places.imag))

    def log(words, centre):
        return _LOG_TYPE.to_words(np.floor(8 * np.log2(words + 1) - centre))

    columns = [pt, eta, phi, log(pt, 48), log(np.hypot(eta, phi), 36), jet_pt, log(jet_pt, 96)]
    return np.concatenate(columns, axis=1, dtype=np.int16)


def _cut(columns: np.ndarray, sizes: dict[str, int]) -> Fields:
    ends = np.cumsum(list(sizes.values()))
    return {name: columns[:, end - size : end] for (name, size), end in zip(sizes.items(), ends, strict=True)}


def _by_name(ports: np.ndarray) -> Fields:
    return _cut(ports, dict.fromkeys(_SLOT_PORTS, SLOTS) | dict.fromkeys(_JET_PORTS, 1))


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


def _logarithm(words: FVArray, centre: int) -> FVArray:
    """In eighths of an octave, by one table of the six bits that start at bit 0, 4 or 8."""
    index, offset = words.quantize(0, 6, 0), 0
    for lowest in (4, 8):
        is_higher = words.quantize(0, 14, -lowest - 2).to_bool("any")
        index = np.where(is_higher, (words * 2.0**-lowest).quantize(0, 6, 0), index)
        offset = offset + 32 * is_higher
    return index.apply(lambda word: 8 * np.log2(word + 0.5) - centre).quantize(1, 7, 0) + offset


def wires() -> tuple[FVArray, Fields, Fields]:
    """alkaid's variables: the ports in a row, the ports by name, and the inputs computed from them."""
    signed, bits = np.array([(port.type.signed, port.type.bits) for port in PORTS]).T
    ports = FVArray.from_kif(signed, bits - signed, 0 * bits)
    named = _by_name(ports[None])
    computed = {f"log_d{axis}": _distance(named, axis) for axis in range(_AXES)} | {
        "own_log_pt": _logarithm(named["pt"], 48),
        "own_log_dr": _radius(named),
        "own_log_jet_pt": _logarithm(named["jet_pt"], 96),
    }
    return ports, named, computed


@cache
def _front_end() -> tuple[CombLogic, dict[str, int]]:
    ports, _, computed = wires()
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
    def validation(self) -> Fields:
        return fields_of(port_words(self.tables["validation"]))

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
        known = np.column_stack(
            [
                np.log(exact + 1e-5),
                np.log1p(soft_pt),
                fields["log_pt"][:, [0, 1, 3, 7, 15, 23, 31]],
                *(fields[name].mean(axis=1) for name in ("log_dr", "log_d0", "log_d1")),
            ]
        )
        return 1 / (1 + np.exp(-fit_networks(known, self.tables["train"])(known)))
