"""Every setting that the Deep Sets peer was trained with."""

from dataclasses import asdict, dataclass, replace
from hashlib import sha256


class _Trial:
    @property
    def name(self) -> str:
        return sha256(repr(asdict(self)).encode()).hexdigest()[:6]


@dataclass(frozen=True)
class Shape(_Trial):
    """A float network and its training. Every slot has biases of its own."""

    inputs: tuple[str, ...]
    per_slot: tuple[int, ...]
    activations: tuple[str, ...]  # "relu", "sigmoid" (floats only) or "table" (HGQ2 only)
    per_jet: tuple[int, ...] = (24, 12)
    leading: int = 2  # The slots that the layers per jet also read directly.
    context: str = ""  # What each slot learns of the others: their "mean", or the "leading" ones.
    maxima: int = 0  # The units pooled by their maximum. The others are summed.
    own_weights: bool = False
    steps: int = 10_000  # With 0, a sweep starts from random weights.
    rate: float = 1e-2
    batch: int = 128

    @property
    def reads_helps(self) -> bool:
        """Whether it has ports beyond ours, whose logic is not counted."""
        return not {"log_pt", "log_dr"}.isdisjoint(self.inputs)


@dataclass(frozen=True)
class Sweep(_Trial):
    """From the float network on, the price on bits rises while the learning rate falls and restarts."""

    shape: Shape
    prices: tuple[float, float]
    steps: int
    cycles: int
    rate: float = 5e-3
    batch: int = 128
    own_weights: bool = False
    pooling_price: float = 3.0  # EBOPs count 0.65 per bit of a sum, and nothing for the ReLU before it.

    @property
    def quantized_shape(self) -> Shape:
        return replace(self.shape, own_weights=self.own_weights or self.shape.own_weights)


_ANGLES = ("log_pt", "eta", "phi", "log_dr")
_RADIUS = ("log_pt", "log_dr")
_ONE_AXIS = (*_RADIUS, "log_d0")
_TWO_AXES = (*_ONE_AXIS, "log_d1")
_RELU, _SIGMOID = ("relu",), ("sigmoid",)
_SMALL = Shape(_ONE_AXIS, (6, 6), _RELU * 2, maxima=2, steps=100_000)
_LARGE = Shape(_TWO_AXES, (12, 12, 10), _RELU * 3, context="mean", maxima=3, steps=100_000)
_COUNTED = Shape(("own_log_pt", "own_log_dr", "log_d0"), (6, 6), _RELU * 2, maxima=2, steps=60_000)

SHAPES = [
    Shape(("log_pt", "pt", "eta", "phi"), (16, 16), _RELU * 2),
    Shape(_RADIUS, (8,), _RELU),
    Shape(_ANGLES, (16, 16), _RELU * 2, context="mean"),
    Shape(_ANGLES, (16, 16), _RELU * 2, context="leading"),
    Shape(_ONE_AXIS, (8,), _RELU),
    Shape(_ONE_AXIS, (8,), _SIGMOID),
    Shape(_TWO_AXES, (8,), _RELU),
    Shape(_TWO_AXES, (8, 8), _RELU * 2),
    Shape(_ONE_AXIS, (8,), _RELU, steps=40_000),
    Shape(_ONE_AXIS, (3,), _RELU, steps=40_000),
    Shape(_ONE_AXIS, (8,), _RELU, rate=3e-2),
    Shape(_ONE_AXIS, (8,), _RELU, maxima=3),
    Shape(_ONE_AXIS, (8,), _RELU, own_weights=True),
    Shape(_ONE_AXIS, (8,), _RELU, leading=0),
    Shape(_ONE_AXIS, (8,), _RELU, per_jet=(32, 16, 16), leading=6),
    Shape(_ONE_AXIS, (8, 8), _RELU * 2),
    Shape(_ONE_AXIS, (8, 8), _RELU * 2, context="mean"),
    Shape((*_ONE_AXIS, "pt"), (8,), _RELU),
    Shape((*_ONE_AXIS, "eta", "phi"), (12,), _RELU, context="leading"),
    Shape((*_TWO_AXES, "log_d2"), (8, 8), _RELU * 2),
    Shape(_TWO_AXES, (8, 8), _RELU * 2, steps=30_000),
    Shape(_TWO_AXES, (8, 8), _RELU * 2, maxima=2, steps=30_000),
    Shape((*_TWO_AXES, "log_d2"), (12, 8), _RELU * 2, leading=3, steps=30_000),
    Shape(_ANGLES, (16, 8), _RELU * 2, context="leading", leading=4, steps=30_000),
    Shape((*_ANGLES, "log_d0", "log_d1"), (16, 16), _RELU * 2, context="mean", steps=30_000),
    Shape(_RADIUS, (6,), _RELU, leading=4, steps=30_000),
    Shape(_TWO_AXES, (6, 6), _RELU * 2, per_jet=(16, 8), maxima=2, steps=30_000),
    Shape(_TWO_AXES, (8,), _RELU, maxima=3, steps=30_000),
    Shape(_ONE_AXIS, (6, 6), _RELU * 2, maxima=2, steps=30_000),
    Shape((*_TWO_AXES, "log_d2"), (12, 10), _RELU * 2, leading=3, maxima=4, steps=30_000),
    Shape(_TWO_AXES, (12, 12, 10), _RELU * 3, context="mean", maxima=3, steps=30_000),
    Shape((*_ANGLES, "log_d0"), (16, 12), _RELU * 2, context="mean", maxima=4, steps=30_000),
    Shape(_ANGLES, (16, 12), _RELU * 2, context="leading", maxima=4, steps=30_000),
    _SMALL,
    _LARGE,
    Shape(("own_log_pt", "log_d0"), (6, 6), _RELU * 2, maxima=2, steps=30_000),
    _COUNTED,
    Shape(("own_log_pt", "log_d0", "log_d1"), (6, 6), _RELU * 2, maxima=2, steps=30_000),
]
_SMALL_SWEEP = Sweep(_SMALL, (2e-7, 4e-6), 120_000, 12, 5e-3, own_weights=True)
_LARGE_SWEEP = Sweep(_LARGE, (5e-8, 6e-7), 80_000, 8, 4e-3, own_weights=True)
_COUNTED_SWEEP = Sweep(_COUNTED, (3e-7, 2.4e-6), 105_000, 7, 5e-3, own_weights=True)
SWEEPS = [
    Sweep(Shape(_ONE_AXIS, (8,), _RELU, steps=40_000), (1e-7, 3e-6), 20_000, 5),
    Sweep(Shape(_ONE_AXIS, (8,), _RELU, steps=40_000), (1e-7, 3e-6), 20_000, 5, own_weights=True),
    Sweep(Shape(_ONE_AXIS, (8,), _RELU, steps=40_000), (1e-6, 1e-5), 20_000, 5, own_weights=True),
    Sweep(Shape(_ONE_AXIS, (8,), _RELU, steps=40_000), (1e-6, 1e-5), 20_000, 5, 1.5e-2, own_weights=True),
    Sweep(
        Shape(_TWO_AXES, (8, 8), _RELU * 2, maxima=2, steps=30_000),
        (1e-7, 2e-6),
        25_000,
        5,
        1e-2,
        own_weights=True,
    ),
    Sweep(Shape(_TWO_AXES, (4, 6), ("table",) * 2, maxima=2, steps=0), (1e-7, 2e-6), 10_000, 2, 1e-2),
    _SMALL_SWEEP,
    _LARGE_SWEEP,
    _COUNTED_SWEEP,
]
# Chosen by validation AUC and EBOPs: a sweep, the number of its checkpoint, and whether Yosys maps it.
FRONT = [
    (_SMALL_SWEEP, 9, True),
    (_SMALL_SWEEP, 6, True),
    (_COUNTED_SWEEP, 4, False),
    (_COUNTED_SWEEP, 2, True),
    (_LARGE_SWEEP, 6, False),
    (_LARGE_SWEEP, 4, False),
]
