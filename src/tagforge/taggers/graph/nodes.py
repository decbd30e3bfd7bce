"""The operations of a tensor graph, and their meaning in double precision.

A node reads the values numbered in `operands`, and defines the next `size` values in C order. `evaluate`
takes the operands with a last axis of rows added, and returns the results likewise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.emulator import Emulator
from tagforge.ir.fixed import Rounding, rounded
from tagforge.ir.model import Model
from tagforge.taggers.pca.transform import BinnedMap
from tagforge.taggers.trees import FloatTree, summed_leaves

Array = NDArray[np.float64]
Index = NDArray[np.int64]


def _sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


def _erf(x: Array) -> Array:
    from scipy.special import erf

    return erf(x)


# Where a function is singular or undefined it is given a finite value, since a core must give one.
FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "softsign": lambda x: x / (1 + np.abs(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x * (1 + _erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * _sigmoid(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)),
    "erf": _erf,
    "sin": np.sin,
    "cos": np.cos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "mish": lambda x: x * np.tanh(np.logaddexp(x, 0)),
    "exp": lambda x: np.exp(np.minimum(x, 80)),
    "log2": lambda x: np.log2(np.maximum(x, 2.0**-126)),
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0)),
    "reciprocal": lambda x: np.divide(1, x, out=np.zeros_like(x), where=x != 0),
}
# These approach a ReLU far from 0.
RECTIFIERS = {"softplus", "silu", "gelu", "gelu_tanh", "mish"}
PERIODIC = {"sin", "cos"}


@dataclass(frozen=True)
class Linear:
    """`operands` (groups × lanes × inputs) times `weights` (groups × inputs × outputs), plus `biases`.

    The lanes of a group share its weights, as the particles of a set or the pixels of an image do.
    """

    name: str
    operands: Index
    weights: Array
    biases: Array

    @property
    def size(self) -> int:
        return self.biases.size

    @property
    def is_elementwise(self) -> bool:
        return self.weights.shape[1:] == (1, 1)

    def evaluate(self, x: Array) -> Array:
        weights = self.weights.swapaxes(1, 2)[:, None]
        sums = weights * x if self.is_elementwise else weights @ x
        sums += self.biases[..., None]
        return sums


@dataclass(frozen=True)
class Product:
    """Of each pair in `operands` (results × 2)."""

    name: str
    operands: Index

    @property
    def size(self) -> int:
        return len(self.operands)

    def evaluate(self, x: Array) -> Array:
        return x[:, 0] * x[:, 1]


@dataclass(frozen=True)
class Extremum:
    """The largest or the smallest of each row of `operands`."""

    name: str
    operands: Index
    largest: bool

    @property
    def size(self) -> int:
        return len(self.operands)

    def evaluate(self, x: Array) -> Array:
        return x.max(axis=1) if self.largest else x.min(axis=1)


@dataclass(frozen=True)
class Clip:
    """A ReLU has `low` 0 and an infinite `high`."""

    name: str
    operands: Index
    low: Array
    high: Array

    @property
    def size(self) -> int:
        return self.operands.size

    def evaluate(self, x: Array) -> Array:
        floored = np.maximum(x, self.low[:, None])
        return np.minimum(floored, self.high[:, None]) if (self.high < np.inf).any() else floored


@dataclass(frozen=True)
class Function:
    """One of `FUNCTIONS`, of each operand or of its floor if that is greater."""

    name: str
    operands: Index
    function: str
    floors: Array

    @property
    def size(self) -> int:
        return self.operands.size

    def evaluate(self, x: Array) -> Array:
        return FUNCTIONS[self.function](np.maximum(x, self.floors[:, None]))


@dataclass(frozen=True)
class Quantize:
    """`operand * gain + offset` as a multiple of 2**-frac, whose word lies from `low` to `high`.

    A word beyond them saturates, or `wraps`. The scale is part of the node, so that a core can take the
    steps that exact arithmetic gives without computing the scaled value.
    """

    name: str
    operands: Index
    gains: Array
    offsets: Array
    fracs: Index
    low: Array
    high: Array
    rounding: Rounding
    wraps: bool

    @property
    def size(self) -> int:
        return self.operands.size

    def words(self, x: Array, which: int | slice = slice(None)) -> Array:
        gains, offsets, fracs, low, high = (
            field[which, None] for field in (self.gains, self.offsets, self.fracs, self.low, self.high)
        )
        steps = (x * gains + offsets) * 2.0**fracs
        if (is_inexact := np.frexp(gains)[0] * 2.0**48 % 1 != 0).any():
            # A mean of ten has an inexact gain, and must still fall on a tie where the quotient does.
            nearest = np.round(2 * steps) / 2
            steps = np.where(
                is_inexact & (np.abs(steps - nearest) < np.abs(steps) * 2.0**-50), nearest, steps
            )
        return fitted(rounded(steps, self.rounding), low, high, self.wraps)

    def evaluate(self, x: Array) -> Array:
        return self.words(x) * 2.0 ** -self.fracs[:, None]


@dataclass(frozen=True)
class Steps:
    """A staircase for each group of `operands` (groups × lanes), as for a table or an embedding.

    `operand * gain + offset` picks the level after the last of the rising `edges` at or below it.
    """

    name: str
    operands: Index
    gains: Array
    offsets: Array
    edges: Array
    levels: Array

    @property
    def size(self) -> int:
        return self.operands.size

    def evaluate(self, x: Array) -> Array:
        scaled = x * self.gains[..., None] + self.offsets[..., None]
        for group, edges, levels in zip(scaled, self.edges, self.levels, strict=True):
            group[:] = levels[np.searchsorted(edges, group, "right")]
        return scaled


@dataclass(frozen=True)
class Decorrelation:
    """Of all the graph's inputs, the last two of which are mass and pT."""

    name: str
    operands: Index
    binned: BinnedMap

    @property
    def size(self) -> int:
        return self.binned.matrices.shape[2]

    def evaluate(self, x: Array) -> Array:
        return self.binned.of(x.T).T


@dataclass(frozen=True)
class Stage:
    """An integer model with `operands` on its ports, such as the one that computes a jet's features.

    The outputs named in `results` are the node's. A core may read the others for its decisions.
    """

    name: str
    operands: Index
    model: Model
    results: tuple[str, ...]

    @property
    def size(self) -> int:
        return len(self.results)

    @cached_property
    def places(self) -> list[int]:
        """Of the results among the model's outputs."""
        return list(map([output.name for output in self.model.outputs].index, self.results))

    @cached_property
    def _emulator(self) -> Emulator:
        return Emulator(self.model, threads=1)

    def evaluate(self, x: Array) -> Array:
        return self._emulator.predict(x.T)[:, self.places].T


@dataclass(frozen=True)
class Trees:
    """A forest on `operands`, which it compares in single precision unless it `is_double`."""

    name: str
    operands: Index
    trees: tuple[FloatTree, ...]
    base: Array
    is_double: bool

    @property
    def size(self) -> int:
        return len(self.base)

    @property
    def precision(self) -> type[np.floating]:
        return np.float64 if self.is_double else np.float32

    def evaluate(self, x: Array) -> Array:
        return summed_leaves(self.trees, self.base, np.ascontiguousarray(x.T, dtype=self.precision)).T


Node = Linear | Product | Extremum | Clip | Function | Quantize | Steps | Decorrelation | Stage | Trees


def fitted(words: NDArray, low: NDArray | float, high: NDArray | float, wraps: bool) -> NDArray:
    if not wraps:
        return np.clip(words, low, high)
    # No remainder is taken, as a wide type's offset would cost a small word its low bits.
    return words - np.floor((words - low) / (high - low + 1)) * (high - low + 1)
