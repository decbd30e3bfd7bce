"""A core as every language sees it: its legal names and the types of its ports."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tagforge.backends.names import interface
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Model
from tagforge.ir.storage import model_hash


@dataclass(frozen=True)
class TopPort:
    name: str
    type: FixedType

    @property
    def word_type(self) -> str:
        return f"ap_{'' if self.type.signed else 'u'}int<{self.type.bits}>"


def fields(ports: Sequence[TopPort]) -> Iterator[tuple[TopPort, int, int]]:
    """Each port with its highest and lowest bit in a bus. The first port takes the lowest bits."""
    low = 0
    for port in ports:
        yield port, low + port.type.bits - 1, low
        low += port.type.bits


@dataclass(frozen=True)
class Top:
    name: str
    inputs: tuple[TopPort, ...]
    outputs: tuple[TopPort, ...]
    score_type: FixedType | None
    model_hash: str

    @staticmethod
    def of(model: Model) -> "Top":
        names = interface(model)
        inputs = map(TopPort, names.inputs, (port.type for port in model.inputs))
        outputs = map(TopPort, names.outputs, map(model.output_type, model.outputs))
        scores = set(map(model.output_type, model.outputs[: model.n_scores]))
        shared = scores.pop() if len(scores) == 1 else None
        return Top(names.top, tuple(inputs), tuple(outputs), shared, model_hash(model))

    @property
    def namespace(self) -> str:
        """Holds everything but the top function."""
        return f"{self.name}_core"

    @property
    def possible_macros(self) -> list[str]:
        names = [self.name, *(port.name for port in self.inputs + self.outputs)]
        return [name for name in names if name[0].isupper() or name in ("math_errhandling", "sched_priority")]
