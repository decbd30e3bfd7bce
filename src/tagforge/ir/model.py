"""The integer model: ports, an acyclic graph of operations, and outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir.fixed import MAX_BITS, FixedType, Range
from tagforge.ir.ops import Dense, Forest, Node, Wire, Words


@dataclass(frozen=True)
class Port:
    """An input, named as the table column that feeds it."""

    name: str
    type: FixedType


def words_on(ports: Sequence[Port], values: NDArray[np.floating]) -> Words:
    """Port words (rows × ports) of physical values."""
    return np.stack([port.type.to_words(values[:, k]) for k, port in enumerate(ports)], axis=1)


def word_limits(ports: Sequence[Port]) -> Words:
    """Two rows: each port's least word and its greatest."""
    return np.array([port.type.range for port in ports]).T


def values_on(ports: Sequence[Port], words: Words) -> NDArray[np.float64]:
    return words * np.array([port.type.step for port in ports])


@dataclass(frozen=True)
class Output:
    """A declared `type` has `frac` fractional bits and holds the wire's range. Else the narrowest is used."""

    name: str
    wire: Wire
    frac: int
    type: FixedType | None = None


def wire_count(node: Node) -> int:
    if isinstance(node, Forest):
        return len(node.base)
    return len(node.biases) if isinstance(node, Dense) else 1


def result_ranges(node: Node, ranges: list[Range]) -> list[Range]:
    results = node.ranges(*(ranges[wire] for wire in node.operands))
    widest = max(result.bits for result in results)
    if widest > MAX_BITS:
        raise InputError(
            f"The model needs a wire of {widest} bits and the limit is {MAX_BITS}. "
            "Narrow the ports or quantize the activations."
        )
    return results


@dataclass(frozen=True)
class Model:
    """Wires are numbered in order of definition: the inputs, then each node's results.

    `parts` names, for each node, the part of the core that it belongs to in the report.
    """

    name: str
    inputs: tuple[Port, ...]
    nodes: tuple[Node, ...]
    parts: tuple[str, ...]
    outputs: tuple[Output, ...]
    jet_definition: Mapping[str, str] = field(default_factory=dict, hash=False)

    def steps(self) -> Iterator[tuple[Node, range]]:
        """Each node with the wires that it defines."""
        first = len(self.inputs)
        for node in self.nodes:
            yield node, range(first, first + wire_count(node))
            first += wire_count(node)

    @cached_property
    def ranges(self) -> list[Range]:
        """Each wire's worst-case bounds, which hold for any words on the ports."""
        ranges = [port.type.range for port in self.inputs]
        for node in self.nodes:
            ranges += result_ranges(node, ranges)
        return ranges

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(port.name for port in self.inputs)

    @property
    def n_scores(self) -> int:
        """The outputs `score_0`, `score_1`, … come first; decisions follow them."""
        return sum(output.name.startswith("score_") for output in self.outputs)

    def anonymous(self) -> "Model":
        """Equal for models that differ only in what is said about them, and so become the same circuit."""
        return replace(self, name="", jet_definition={})

    def output_type(self, output: Output) -> FixedType:
        bounds = self.ranges[output.wire]
        return output.type or FixedType(bounds.signed, bounds.bits, output.frac)

    def to_words(self, values: NDArray[np.floating]) -> Words:
        return words_on(self.inputs, values)

    def to_values(self, words: Words) -> NDArray[np.float64]:
        """The exact real numbers of output words (rows × outputs)."""
        return words * np.array([2.0**-output.frac for output in self.outputs])

    def wire_values(self, words: Words) -> list[Words]:
        """Every wire's value for each row of port words, in plain NumPy."""
        values = list(np.ascontiguousarray(words.T, dtype=np.int64))
        for node in self.nodes:
            results = node.evaluate(*(values[wire] for wire in node.operands))
            values += [np.broadcast_to(result, len(words)) for result in results]
        return values

    def evaluate(self, words: Words) -> Words:
        """The definition of the model's output words. `Emulator` gives the same, much faster."""
        values = self.wire_values(words)
        return np.stack([values[output.wire] for output in self.outputs], axis=1)

    def predict(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """The exact real outputs (rows × outputs) of physical values (rows × ports), by `evaluate`."""
        return self.to_values(self.evaluate(self.to_words(values)))
