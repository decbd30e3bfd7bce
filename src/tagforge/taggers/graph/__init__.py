"""A network as one acyclic graph over numbered real values: the inputs, then each node's results.

A tensor is only an array of such numbers, so that reshaping, padding and joining leave no node.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.circuits.signals import exact_fracs
from tagforge.taggers.graph.nodes import (
    Array,
    Decorrelation,
    Index,
    Linear,
    Node,
    Quantize,
    Stage,
    Steps,
    Trees,
)
from tagforge.taggers.pca.transform import BinnedMap

_BLOCK_VALUES = 1 << 18
_FEWEST_BLOCK_ROWS = 64


class Arithmetic(StrEnum):
    """How the owning library computes, which says what a core must keep exactly."""

    FLOAT = "float"
    QUANTIZED = "quantized"  # in floating point, on numbers of which some come from quantizers
    FIXED = "fixed"

    def is_exact(self, numbers: ArrayLike) -> NDArray[np.bool_]:
        """Numbers from a quantizer have few bits, and trained floats nearly all 24."""
        numbers = np.nan_to_num(np.asarray(numbers, np.float64), posinf=0, neginf=0)
        if self is Arithmetic.FIXED:
            return np.ones(numbers.shape, bool)
        return (np.ldexp(np.frexp(numbers)[0], 16) % 1 == 0) | (exact_fracs(numbers) <= 20)


@dataclass(frozen=True)
class Graph:
    """`inputs` has the number of values in each input tensor, by its name."""

    inputs: Mapping[str, int]
    nodes: tuple[Node, ...]
    outputs: Index
    arithmetic: Arithmetic = Arithmetic.FLOAT

    @property
    def n_inputs(self) -> int:
        return sum(self.inputs.values())

    @property
    def n_values(self) -> int:
        return self.n_inputs + sum(node.size for node in self.nodes)

    @property
    def n_weights(self) -> int:
        """Those other than 0, once for each lane."""
        sums = (node for node in self.nodes if isinstance(node, Linear))
        return sum(int(np.count_nonzero(node.weights)) * node.operands.shape[1] for node in sums)

    @property
    def decorrelation(self) -> BinnedMap | None:
        return next((node.binned for node in self.nodes if isinstance(node, Decorrelation)), None)

    def steps(self) -> Iterator[tuple[Node, slice]]:
        """Each node with the values that it defines."""
        first = self.n_inputs
        for node in self.nodes:
            yield node, slice(first, first + node.size)
            first += node.size

    def is_read(self) -> NDArray[np.bool_]:
        """Whether an output depends on each value."""
        is_read = np.zeros(self.n_values, bool)
        is_read[self.outputs] = True
        for node, results in reversed(list(self.steps())):
            wanted = is_read[results]
            if isinstance(node, Linear):
                wanted = wanted.reshape(node.biases.shape) @ (node.weights != 0).swapaxes(1, 2)
            elif isinstance(node, Quantize | Steps):
                wanted = wanted.reshape(node.gains.shape) & (node.gains != 0)
            elif isinstance(node, Decorrelation | Stage | Trees):
                wanted = np.full(len(node.operands), wanted.any())
            is_read[node.operands[wanted]] = True
        return is_read

    def values(self, rows: NDArray[np.floating]) -> Array:
        """Every value (values × rows) for `rows` of inputs."""
        values = np.empty((self.n_values, len(rows)))
        values[: self.n_inputs] = rows.T
        for node, results in self.steps():
            values[results] = node.evaluate(values[node.operands]).reshape(node.size, len(rows))
        return values

    def evaluate(self, rows: NDArray[np.floating], wanted: Index | None = None) -> Array:
        """The outputs (rows × outputs), or other `wanted` values."""
        wanted = self.outputs if wanted is None else wanted
        block = max(_BLOCK_VALUES // self.n_values, _FEWEST_BLOCK_ROWS)
        results = np.empty((len(rows), len(wanted)))
        for at in range(0, len(rows), block):
            results[at : at + block] = self.values(rows[at : at + block])[wanted].T
        return results
