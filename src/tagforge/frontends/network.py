"""What the importers of networks share: notes, the final sigmoid or softmax, and the tagger that results."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.ir.fixed import MAX_BITS, MAX_FRAC, FixedType, Overflow, Range, Rounding
from tagforge.taggers.as_is import TOLERANCE
from tagforge.taggers.as_is.network import append_network
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph import Arithmetic, Graph, layers
from tagforge.taggers.graph.builder import GraphBuilder, Tensor, terms
from tagforge.taggers.graph.nodes import Linear, Quantize
from tagforge.taggers.quantized import QuantizedTagger

_SOFTMAX = "softmax"
_MOST_CAUSES = 30


class Network(GraphBuilder):
    """A graph being imported. `causes` are the reasons found so far to refuse it."""

    def __init__(
        self, shapes: Mapping[str, Sequence[Any]], arithmetic: Arithmetic = Arithmetic.FLOAT
    ) -> None:
        for name, shape in shapes.items():
            if not all(isinstance(size, int) and size > 0 for size in shape):
                raise InputError(f"its input {name!r} has the shape {tuple(shape)}. Give it a fixed size.")
        super().__init__(shapes, arithmetic)
        self._features = checks.feature_names(None, sum(x.size for x in self.inputs))
        self.notes: dict[str, None] = {}
        self.causes: list[str] = []
        # By the value of a probability: its logit, and the function between them.
        self._logits: dict[int, tuple[np.void, str]] = {}
        self._softmaxes: list[set[Any]] = []

    def note(self, note: str) -> None:
        self.notes[note] = None

    def probabilities(self, logits: Tensor, result: Tensor, function: str) -> Tensor:
        """Returns `result`. Where that is an output, the core gives the `logits` instead."""
        values = self.values(result)
        self._logits |= {int(k): (logit, function) for k, logit in zip(values.flat, logits.flat, strict=True)}
        return terms(values)

    def sigmoid(self, x: Tensor) -> Tensor:
        return self.probabilities(x, self.function(x, "sigmoid"), "sigmoid")

    def softmax(self, x: Tensor, axis: Any = -1, is_log: bool = False) -> Tensor:
        return self.shares(x, layers.softmax(self, x, np.ravel(axis).tolist(), is_log))

    def shares(self, logits: Tensor, result: Tensor) -> Tensor:
        """The `probabilities` of a softmax, for which its logits can stand only all together."""
        self._softmaxes.append(set(logits.ravel().tolist()))
        return self.probabilities(logits, result, _SOFTMAX)

    def quantize(self, x: Tensor, *settings: Any, **named: Any) -> Tensor:
        """A quantizer behind the last sigmoid or softmax is left out with it."""
        logits, functions = self._before(x)
        if None in functions:
            return super().quantize(x, *settings, **named)
        is_float = self.arithmetic is Arithmetic.FLOAT
        result = self.probabilities(logits, super().quantize(x, *settings, **named), str(functions[0]))
        self.arithmetic = Arithmetic.FLOAT if is_float else self.arithmetic
        return result

    def tagger(
        self, outputs: Sequence[Tensor], classifies: bool | None = None
    ) -> FloatNetwork | QuantizedTagger:
        """`classifies` is what the model's loss says. Without one, a final sigmoid or softmax decides."""
        refuse(self.causes)
        outputs = list(map(self._without_complement, outputs))
        logits, functions = self._scores(np.concatenate([output.ravel() for output in outputs]))
        checks.count(len(logits), "outputs", checks.MAX_SCORES)
        graph = self.finish([logits])
        if finals := " and ".join(dict.fromkeys(filter(None, functions))):
            self.note(f"The core gives the logits: the model's final {finals} is left out.")
        # The scores of several heads are not one set of classes.
        is_one_head = len(outputs) == 1 or all(output.size == 1 for output in outputs)
        is_classifier = is_one_head and (None not in functions if classifies is None else classifies)
        network = FloatNetwork(self._features, graph, is_classifier, named=False, notes=tuple(self.notes))
        if graph.arithmetic is Arithmetic.FLOAT:
            return network
        append = partial(append_network, graph=graph, tolerance=TOLERANCE)
        types = input_types(graph)
        return QuantizedTagger(self._features, network, types, graph.evaluate, append, False, network.notes)

    def _without_complement(self, x: Tensor) -> Tensor:
        """Of the two classes' probabilities 1 − p and p, only p."""
        if x.size != 2:
            return x
        (first, *line), (second, *_) = x.ravel().tolist()
        return x.ravel()[1:] if first == second and line == [-1, 1] and first in self._logits else x

    def _scores(self, outputs: Tensor) -> tuple[Tensor, list[str | None]]:
        """As `_before`, but some classes of a softmax without the others stay probabilities."""
        logits, functions = self._before(outputs)
        given = set(logits.tolist())
        whole = set().union(*(classes for classes in self._softmaxes if classes <= given))
        for k, logit in enumerate(logits.tolist()):
            if functions[k] == _SOFTMAX and logit not in whole:
                logits[k], functions[k] = outputs[k], None
        return logits, functions

    def _before(self, x: Tensor) -> tuple[Tensor, list[str | None]]:
        """`x` with logits for its probabilities, and for each term the function that was undone."""
        logits, functions = x.flatten(), []
        for k, (value, gain, offset) in enumerate(logits.tolist()):
            logits[k], function = self._logits.get(
                value if (gain, offset) == (1, 0) else -1, (logits[k], None)
            )
            functions.append(function)
        return logits.reshape(x.shape), functions


def refuse(causes: Sequence[str]) -> None:
    """With all the `causes`, if there are any."""
    causes = list(dict.fromkeys(causes))
    if len(causes) == 1:
        raise InputError(causes[0])
    if causes:
        more = [f"and {len(causes) - _MOST_CAUSES} more"] * (len(causes) > _MOST_CAUSES)
        listed = "".join(f"\n  - {cause}" for cause in (*causes[:_MOST_CAUSES], *more))
        raise InputError(f"the model is refused for {len(causes)} causes:{listed}")


def input_types(graph: Graph) -> tuple[FixedType | None, ...]:
    """For each input that only quantizers read, the shortest port that changes none of their results."""
    readers: list[list[FixedType | None]] = [[] for _ in range(graph.n_inputs)]
    is_wanted = graph.is_read()
    for node, results in graph.steps():
        is_read = (node.operands < graph.n_inputs) & is_wanted[node.operands]
        if isinstance(node, Linear):
            is_read &= np.count_nonzero(node.weights, axis=2)[:, None] > 0
        for k in np.flatnonzero(is_read).tolist():
            if not isinstance(node, Quantize):
                readers[node.operands.flat[k]].append(None)
            elif is_wanted[results.start + k]:
                readers[node.operands[k]].append(_type_of(node, k))
    for value in graph.outputs[graph.outputs < graph.n_inputs]:
        readers[value].append(None)
    types = [_serving(set(kinds)) if kinds else None for kinds in readers]
    unread = (
        FixedType(False, 1, 0)
        if all(kind or not kinds for kind, kinds in zip(types, readers, strict=True))
        else None
    )
    return tuple(kind if kinds else unread for kind, kinds in zip(types, readers, strict=True))


def _type_of(node: Quantize, k: int) -> FixedType | None:
    mantissa, exponent = np.frexp(node.gains[k])
    frac = int(node.fracs[k] + exponent - 1)
    if (
        mantissa != 0.5
        or node.offsets[k]
        or node.high[k] - node.low[k] >= 2.0 ** (MAX_BITS - 2)
        or abs(frac) >= MAX_FRAC
    ):
        return None
    words = Range(int(node.low[k]), int(node.high[k]))
    overflow = Overflow.WRAP if node.wraps else Overflow.SAT_SYM if words.low == -words.high else Overflow.SAT
    return FixedType(words.signed, words.bits, frac, node.rounding, overflow)


def _serving(kinds: set[FixedType | None]) -> FixedType | None:
    """Truncating one bit below the finest step changes neither truncation nor rounding half up."""
    types = [kind for kind in kinds if kind and kind.rounding in (Rounding.TRN, Rounding.RND)]
    if len(kinds) == 1 or len(types) < len(kinds):
        return kinds.pop() if len(kinds) == 1 else None
    frac = max(kind.frac + (kind.rounding is Rounding.RND) for kind in types)
    signed, wraps = any(kind.signed for kind in types), all(kind.overflow is Overflow.WRAP for kind in types)
    bits = max(kind.bits - kind.frac + (signed and not kind.signed) for kind in types) + frac
    overflow = Overflow.WRAP if wraps else Overflow.SAT
    return FixedType(signed, bits, frac, Rounding.TRN, overflow) if bits <= MAX_BITS else None
