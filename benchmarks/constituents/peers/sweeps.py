"""What each peer is trained with."""

from dataclasses import astuple, dataclass
from hashlib import sha256


@dataclass(frozen=True)
class Sweep:
    """After `float_steps` without quantizers, the price on bits rises while the learning rate restarts."""

    peer: str
    inputs: tuple[str, ...]
    per_slot: tuple[int, ...]
    per_jet: tuple[int, ...]
    maxima: int  # The units that are pooled by their maximum. The others are summed.
    prices: tuple[float, float]
    steps: int
    cycles: int
    float_steps: int = 0
    rate: float = 5e-3

    @property
    def name(self) -> str:
        return f"{self.peer}-{sha256(repr(astuple(self)).encode()).hexdigest()[:6]}"


_ONE_AXIS = ("log_pt", "log_dr", "log_d0")
_TWO_AXES = (*_ONE_AXIS, "log_d1")

SWEEPS = (
    Sweep("deep_sets", _ONE_AXIS, (6, 6), (24, 12), 2, (4e-7, 8e-6), 100_000, 10, 40_000),
    Sweep("hgq_lut", _ONE_AXIS, (3, 4), (6,), 1, (5e-7, 1e-5), 48_000, 8, rate=1e-2),
    Sweep("jedi_linear", _TWO_AXES, (12, 12, 10), (24, 12), 3, (6e-8, 8e-6), 64_000, 8, 40_000),
    Sweep("deep_sets", _TWO_AXES, (12, 10), (24, 12), 4, (6e-8, 1e-6), 40_000, 5, 40_000),
    Sweep("hgq_lut", _TWO_AXES, (5, 6), (8,), 2, (1e-7, 1.5e-6), 32_000, 4, rate=1e-2),
    Sweep("hgq_lut", _TWO_AXES, (4, 6), (8,), 2, (8e-7, 7e-6), 42_000, 6, rate=1e-2),
)
