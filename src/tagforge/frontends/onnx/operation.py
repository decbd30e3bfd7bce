"""One node of an ONNX graph, and the table that says which function computes it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.network import Network
from tagforge.taggers.graph.builder import Tensor, is_tensor, require_size
from tagforge.taggers.graph.layers import Kernel

# A tensor of the graph, a constant, or a constant that a quantizer has split into levels and scales.
Value = np.ndarray | Kernel
_F = TypeVar("_F", bound=Callable)

# For operators that are rare on constants, in place of a NumPy function.
BY_REFERENCE = object()
ONE_ROW = "Export the model for a batch of 1."


class Operator(NamedTuple):
    """`on_constants` is the same in NumPy. One that only `moves` values takes any array alike."""

    compute: Callable[..., Any]
    settings: frozenset[str]
    on_constants: Callable[..., Any] | None
    moves: bool


OPERATORS: dict[str, Operator] = {}


def operator(
    kinds: str, settings: str = "", on_constants: Any = None, moves: bool = False
) -> Callable[[_F], _F]:
    def enter(compute: _F) -> _F:
        operator = Operator(compute, frozenset(settings.split()), on_constants, moves)
        OPERATORS.update(dict.fromkeys(kinds.split(), operator))
        return compute

    return enter


@dataclass
class Batch:
    """The number of rows that the file was exported for, or a name for it. Here one row is traced."""

    size: Any
    is_first_axis: bool = True

    @property
    def is_fixed(self) -> bool:
        """At more than one row, so that the file's shapes and constants are not those of one."""
        return isinstance(self.size, int) and self.size > 1

    def one_row(self, operands: list[Any]) -> list[Any]:
        """Without the copies that a constant holds for the other rows of the tensors beside it."""
        shapes = {(x.ndim, x.shape[:1]) for x in operands if is_tensor(x) and x.ndim}

        def shortened(x: Any) -> Any:
            if is_tensor(x) or not x.ndim or (x.ndim, (len(x) / self.size,)) not in shapes:
                return x
            rows = np.split(x, self.size)
            return rows[0] if all(np.array_equal(row, rows[0]) for row in rows) else x

        return list(map(shortened, operands)) if self.is_fixed else operands

    def require_within_row(self, x: Tensor, axes: Any) -> None:
        if self.size != 1 and self.is_first_axis and x.shape[:1] == (1,) and 0 in np.ravel(axes) % x.ndim:
            raise InputError(
                "it works across the first axis, which is taken for the batch. "
                "Export the model with a batch axis of length 1 before it."
            )


@dataclass(frozen=True)
class Operation:
    graph: Network
    node: Any
    kind: str
    settings: dict[str, Any]
    opset: int
    batch: Batch
    has_channels_last: bool

    def get(self, key: str, default: Any = None) -> Any:
        return self.settings.get(key, default)

    def run(self, operands: list[Any]) -> list[Value]:
        operator, first = OPERATORS[self.kind], next(iter(operands), None)
        is_constant = not any(map(is_tensor, operands))
        if operator.moves and isinstance(first, Kernel) and is_constant:
            parts = (self.run([np.broadcast_to(part, first.levels.shape), *operands[1:]]) for part in first)
            return [Kernel(*pair) for pair in zip(*parts, strict=True)]
        is_weighted = self.kind in ("MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose")
        if not is_weighted or (is_constant and operator.on_constants):
            operands = [x.weights if isinstance(x, Kernel) else x for x in operands]
        if operator.on_constants is BY_REFERENCE and is_constant:
            return [self.by_reference(*operands)]
        if operator.on_constants and is_constant:
            require_size(*(np.broadcast_shapes(*map(np.shape, operands)) if not is_weighted else ()))
            return [np.asarray(operator.on_constants(*operands))]
        results = operator.compute(self, *operands)
        return [
            x if isinstance(x, Kernel) else np.asarray(x)
            for x in (results if isinstance(results, list) else [results])
        ]

    def by_reference(self, *operands: Any) -> np.ndarray:
        """The first result on constants, from ONNX's own evaluator."""
        from onnx.reference import ReferenceEvaluator

        node = type(self.node)(op_type=self.node.op_type, attribute=self.node.attribute, output=["result"])
        node.input.extend("" if x is None else f"operand {k}" for k, x in enumerate(operands))
        given = {name: np.asarray(x) for name, x in zip(node.input, operands, strict=True) if name}
        return np.asarray(ReferenceEvaluator(node, {"": self.opset}).run(None, given)[0])  # type: ignore[index]

    def given(self, operand: Any, key: str, default: Any = None) -> Any:
        """A constant that later versions pass as an operand and earlier ones as an attribute."""
        if is_tensor(operand):
            raise InputError(f"its {key} is computed from the inputs. Export it as a constant.")
        return self.get(key, default) if operand is None else operand.tolist()
