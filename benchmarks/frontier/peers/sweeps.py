"""What each peer is trained with."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass, replace
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

from benchmarks.frontier.choice import TARGETS
from benchmarks.frontier.peers.problem import FOLDER

_BELOW_TARGETS = 0.008
_SMALLEST_GAIN = 2e-4
_LARGEST_SIZE = 8_000


@dataclass(frozen=True)
class Sweep:
    """`log_bits` is the index width of our logarithms, or 0 for none."""

    peer: ClassVar[str]
    table: str
    teacher: bool
    log_bits: int

    @property
    def group(self) -> tuple[str, str]:
        return self.table, self.peer

    @property
    def name(self) -> str:
        return "-".join([*self.group, sha256(repr(astuple(self)).encode()).hexdigest()[:6]])

    @property
    def folder(self) -> Path:
        return FOLDER / self.name

    def front(self, points: Iterable[tuple]) -> Iterator[tuple]:
        """Of (size, validation AUC, …), those that tag better than every smaller one."""
        best = TARGETS[self.table][0] - _BELOW_TARGETS
        for point in sorted(points, key=lambda point: (point[0], -point[1])):
            if point[1] >= best + _SMALLEST_GAIN and point[0] <= _LARGEST_SIZE:
                best = point[1]
                yield point


@dataclass(frozen=True)
class NetworkSweep(Sweep):
    """The price on bits rises through `betas` while the learning rate falls and restarts."""

    peer = "hgq2"
    hidden: tuple[int, ...]
    betas: tuple[float, float]
    steps: int
    batch: int = 1024
    rate: float = 1e-2
    restarts: int = 16
    weight_decay: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class TableSweep(Sweep):
    """Trained like a network. Each branch lists its hidden widths, so `()` is a plain sum of tables.

    With `saturate`, the tables on the ports clip their addresses at a learned range.
    """

    peer = "hgq_lut"
    branches: tuple[tuple[int, ...], ...]
    betas: tuple[float, float]
    steps: int
    saturate: bool = False
    units: int = 4
    batch: int = 512
    rate: float = 1e-2
    restarts: int = 10
    weight_decay: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class ForestSweep(Sweep):
    """Each forest draws one of every setting's values."""

    peer = "qxgb"
    forests: int
    rounds: int
    input_bits: tuple[int, ...]
    depths: tuple[int, ...]
    rates: tuple[float, ...]
    scales: tuple[float, ...]
    biases: tuple[float, ...]
    gammas: tuple[float, ...]
    ridges: tuple[float, ...]
    seed: int = 0


def groups(sweeps: Iterable[Sweep]) -> list[list[Sweep]]:
    """The sweeps that compete for the same entry of the results."""
    found: dict[tuple, list[Sweep]] = {}
    for sweep in sweeps:
        found.setdefault(sweep.group, []).append(sweep)
    return list(found.values())


_JET_FORESTS = {
    "input_bits": (8, 9, 10),
    "depths": (4, 4, 5, 6),
    "rates": (0.4, 0.55, 0.7),
    "scales": (6.0, 8.0, 12.0),
    "biases": (-0.33, -0.5, -1.0),
    "gammas": (0.0, 0.5, 1.5),
    "ridges": (3.0, 20.0),
}
_LARGE_JET_FORESTS = _JET_FORESTS | {
    "input_bits": (10, 11),
    "rates": (0.2, 0.3),
    "scales": (16.0, 32.0),
}
_LANDSAT_FORESTS = {
    "input_bits": (5, 6, 7),
    "depths": (2, 3, 4, 5),
    "rates": (0.5, 0.8, 1.1),
    "scales": (1.0, 1.5, 2.0, 3.0),
    "biases": (-1.0, -0.5, -0.25),
    "gammas": (0.0, 2.0, 6.0),
    "ridges": (1.0, 6.0),
}
_TAUGHT_LANDSAT_FORESTS = _LANDSAT_FORESTS | {"gammas": (0.0, 20.0, 60.0)}

_SETTINGS = (
    TableSweep("jets", True, 0, ((),), (3e-5, 3e-4), 100_000, units=6),
    TableSweep("jets", True, 0, ((), (3,)), (8e-6, 8e-5), 160_000, saturate=True),
    TableSweep("jets", True, 0, ((), (3,)), (8e-6, 8e-5), 200_000, saturate=True),
    TableSweep("jets", True, 0, ((6,),), (3e-6, 3e-5), 144_000, saturate=True, restarts=8),
    TableSweep("jets", True, 0, ((6,),), (2e-6, 1.2e-5), 120_000, saturate=True, restarts=6),
    TableSweep("landsat", True, 0, ((),), (3e-5, 1.5e-3), 48_000, batch=256, units=3, restarts=8),
    TableSweep("landsat", True, 0, ((), (4,)), (2e-5, 2e-3), 48_000, batch=256, units=3, restarts=8),
    NetworkSweep("jets", True, 0, (24,), (5e-7, 5e-5), 160_000, rate=1.5e-2, weight_decay=0.003),
    NetworkSweep("jets", True, 5, (12,), (4e-6, 7e-5), 96_000, rate=1.5e-2),
    NetworkSweep("jets", True, 6, (16,), (1e-6, 3e-5), 96_000),
    NetworkSweep("jets", True, 7, (32,), (4e-7, 6e-6), 128_000, rate=1.5e-2, weight_decay=0.003),
    NetworkSweep("landsat", False, 0, (12,), (2e-5, 1e-3), 96_000, batch=256, rate=1.5e-2),
    NetworkSweep("landsat", True, 0, (12,), (2e-5, 1e-3), 96_000, batch=256, rate=1.5e-2),
    NetworkSweep("landsat", True, 0, (24,), (3e-6, 1e-3), 64_000, batch=256),
    ForestSweep("jets", True, 0, 6, 88, **_JET_FORESTS),
    ForestSweep("jets", True, 0, 2, 176, **_LARGE_JET_FORESTS),
    ForestSweep("landsat", False, 0, 32, 20, **_LANDSAT_FORESTS),
    ForestSweep("landsat", True, 0, 8, 16, **_TAUGHT_LANDSAT_FORESTS),
)
_LETTER_SETTINGS = (
    TableSweep("letters", True, 0, ((),), (3e-5, 3e-3), 32_000, batch=256, units=3, restarts=8),
    TableSweep("letters", True, 0, ((), (3,)), (3e-5, 3e-3), 32_000, batch=256, units=3, restarts=8),
    NetworkSweep("letters", True, 0, (16,), (1e-5, 2e-3), 96_000, batch=256, rate=1.5e-2),
    NetworkSweep("letters", True, 0, (8,), (1e-5, 2e-3), 96_000, batch=256, rate=1.5e-2),
    ForestSweep("letters", False, 0, 32, 20, **_LANDSAT_FORESTS),
    ForestSweep("letters", True, 0, 12, 16, **_TAUGHT_LANDSAT_FORESTS),
)
_SEGMENT_SETTINGS = tuple(replace(sweep, table="segments") for sweep in _LETTER_SETTINGS)
SWEEPS = tuple(
    replace(sweep, seed=seed)
    for seed in range(3)
    for sweep in (*_SETTINGS, *_LETTER_SETTINGS, *_SEGMENT_SETTINGS)
)
