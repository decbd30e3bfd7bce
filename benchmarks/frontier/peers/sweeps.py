"""What each peer is trained with, and the test AUCs at which it is counted."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from hashlib import sha256
from pathlib import Path
from typing import ClassVar

from benchmarks.frontier.peers.problem import FOLDER

TARGETS = {"jets": (0.825, 0.830, 0.835, 0.840), "landsat": (0.970, 0.975, 0.980, 0.985)}
_BELOW_TARGETS = 0.006
_SMALLEST_GAIN = 1e-4
_LARGEST_SIZE = 30_000


@dataclass(frozen=True)
class Sweep:
    """`log_bits` is the index width of our logarithms, or 0 for none."""

    peer: ClassVar[str]
    table: str
    teacher: bool
    log_bits: int

    @property
    def variant(self) -> str:
        return "helped" if self.teacher or self.log_bits else "plain"

    @property
    def group(self) -> tuple[str, str, str]:
        return self.table, self.peer, self.variant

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


@dataclass(frozen=True)
class QKerasSweep(Sweep):
    """`shapes` are hidden layers, and the one width of all weights and activations."""

    peer, variant = "qkeras", "usual"
    shapes: tuple[tuple[tuple[int, ...], int], ...]
    steps: int


@dataclass(frozen=True)
class XGBoostSweep(Sweep):
    """`shapes` are depths and learning rates."""

    peer, variant = "xgboost", "usual"
    shapes: tuple[tuple[int, float], ...]
    rounds: int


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
    "gammas": (0.0, 1.0, 3.0),
    "ridges": (30.0, 100.0),
}
_LARGE_JET_FORESTS = _JET_FORESTS | {
    "input_bits": (10, 11),
    "rates": (0.2, 0.3),
    "scales": (16.0, 32.0),
    "gammas": (0.0, 1.0),
}
# Soft labels carry no noise to regularise against.
_TAUGHT = {"gammas": (0.0, 0.5, 1.5), "ridges": (3.0, 20.0)}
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

# In the order in which they run.
SWEEPS = (
    NetworkSweep("jets", False, 0, (16,), (3e-6, 5e-5), 128_000, rate=1.5e-2),
    NetworkSweep("jets", False, 0, (32, 16), (1e-6, 8e-6), 64_000, restarts=8, weight_decay=0.01),
    NetworkSweep("jets", False, 0, (32, 16), (1e-7, 1.5e-6), 96_000, restarts=6, weight_decay=0.03),
    NetworkSweep("jets", False, 0, (32,), (5e-7, 1.2e-5), 160_000, rate=1.5e-2, weight_decay=0.003, seed=1),
    NetworkSweep("jets", False, 0, (12,), (6e-6, 7e-5), 128_000, rate=1.5e-2, seed=2),
    NetworkSweep("jets", True, 6, (16,), (1e-6, 3e-5), 96_000),
    NetworkSweep("jets", True, 0, (24,), (5e-7, 5e-5), 160_000, rate=1.5e-2, weight_decay=0.003),
    NetworkSweep("jets", True, 5, (12,), (4e-6, 7e-5), 96_000, rate=1.5e-2),
    NetworkSweep("jets", True, 7, (32,), (4e-7, 6e-6), 128_000, rate=1.5e-2, weight_decay=0.003),
    ForestSweep("jets", False, 0, 16, 88, **_JET_FORESTS),
    ForestSweep("jets", False, 0, 3, 160, **_LARGE_JET_FORESTS),
    ForestSweep("jets", True, 0, 6, 88, **_JET_FORESTS | _TAUGHT),
    ForestSweep("jets", True, 6, 4, 88, **_JET_FORESTS | _TAUGHT | {"input_bits": (7, 8, 9)}),
    ForestSweep("jets", True, 0, 2, 176, **_LARGE_JET_FORESTS | _TAUGHT),
    NetworkSweep("landsat", False, 0, (24,), (3e-6, 1e-3), 48_000, batch=256),
    NetworkSweep("landsat", False, 0, (12,), (2e-5, 1e-3), 96_000, batch=256, rate=1.5e-2, seed=1),
    NetworkSweep("landsat", False, 0, (32,), (3e-6, 1e-4), 64_000, batch=256, weight_decay=0.02, seed=2),
    ForestSweep("landsat", False, 0, 32, 20, **_LANDSAT_FORESTS),
    NetworkSweep("landsat", True, 0, (24,), (3e-6, 1e-3), 64_000, batch=256),
    NetworkSweep("landsat", True, 0, (12,), (2e-5, 1e-3), 96_000, batch=256, rate=1.5e-2, seed=1),
    ForestSweep("landsat", True, 0, 8, 16, **_TAUGHT_LANDSAT_FORESTS),
    QKerasSweep(
        "jets", False, 0, (((4,), 4), ((4,), 6), ((8,), 5), ((8,), 6), ((16,), 6), ((32, 16), 7)), 24_000
    ),
    XGBoostSweep("jets", False, 0, ((4, 0.3), (5, 0.3), (6, 0.15)), 160),
    QKerasSweep("landsat", False, 0, (((4,), 4), ((8,), 4), ((8,), 6), ((24,), 6)), 6_000),
    XGBoostSweep("landsat", False, 0, ((2, 0.6), (3, 0.5), (4, 0.3)), 28),
)
