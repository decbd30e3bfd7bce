"""What every compression method is given, and what it returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.cost import Cost, core_cost
from tagforge.ir.model import Model, Port
from tagforge.taggers.floats import FloatModel
from tagforge.target import Target


class Upstream(NamedTuple):
    """A circuit before the ports, which is built if a core reads any of those numbered here."""

    ports: frozenset[int]
    luts: float


def upstream_luts(circuits: Iterable[Upstream], read_ports: Iterable[int]) -> float:
    read = set(read_ports)
    return sum(circuit.luts for circuit in circuits if not read.isdisjoint(circuit.ports))


@dataclass(frozen=True)
class CompressionJob:
    """It holds no labels, so a method can only imitate the teacher.

    `values` are unquantized rows, whose columns and `ports` follow the teacher's features. The limits
    tell a method where its candidates are wanted: near the teacher itself if `faithful`, else just below
    `max_luts` if that is set, else around `max_auc_loss`. `distil` also counts the `upstream` circuits that a
    core needs towards its size.
    """

    name: str
    teacher: FloatModel
    ports: tuple[Port, ...]
    values: NDArray[np.floating]
    weights: NDArray[np.float64]
    faithful: bool
    max_luts: int | None
    max_auc_loss: float
    target: Target
    seed: int
    upstream: tuple[Upstream, ...] = ()

    @property
    def is_regression(self) -> bool:
        return not self.teacher.is_classifier

    @property
    def max_cycles(self) -> int:
        """The two registers at the ports are the least there can be."""
        return max(self.target.latency_cycles or self.target.budget_cycles, 2)

    def upstream_luts(self, read_ports: Iterable[int]) -> float:
        return upstream_luts(self.upstream, read_ports)

    def cost_of(self, model: Model) -> Cost:
        return core_cost(model, self.target)


@dataclass(frozen=True)
class Candidate:
    method: str
    model: Model
