"""The types, products and sums of hls4ml's C++."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tagforge.circuits.signals import exact_fracs
from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.network import Network
from tagforge.ir.fixed import MAX_BITS, FixedType, Overflow, Rounding, rounded, word_range
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, scaled
from tagforge.taggers.graph.nodes import Array, fitted

_KINDS = ("Fixed", "Integer", "Xnor", "Exponent")
_DIVIDED_BITS = 16
_HUGE = 2.0**200


@dataclass(frozen=True)
class Word(FixedType):
    """An `ap_fixed` of any width. `kind` is one of hls4ml's: an Xnor holds ±1 as 1 or 0."""

    overflow: Overflow = Overflow.WRAP
    kind: str = "Fixed"

    def __post_init__(self) -> None:
        """No wire need have it, so it has no limit."""

    @property
    def port_type(self) -> FixedType | None:
        fits = self.bits <= MAX_BITS
        return FixedType(self.signed, self.bits, self.frac, self.rounding, self.overflow) if fits else None

    @staticmethod
    def of(named_type: dict[str, Any]) -> "Word":
        precision = named_type["state"]["precision"]
        kind, state = (
            precision["class_name"].rpartition(".")[2].removesuffix("PrecisionType"),
            precision["state"],
        )
        overflow = str(state.get("saturation_mode", "WRAP"))
        if kind not in _KINDS or overflow not in ("WRAP", "SAT", "SAT_SYM") or state.get("saturation_bits"):
            raise InputError(
                f"its {kind} type with {overflow} is not supported. Use ap_fixed with AP_WRAP or AP_SAT."
            )
        bits = checks.count(state["width"], "bits in a type", 512)
        frac, rounding = (
            bits - int(state.get("integer", bits)),
            Rounding[str(state.get("rounding_mode", "TRN"))],
        )
        return Word(
            bool(state["signed"]),
            bits,
            frac,
            rounding if kind == "Fixed" else Rounding.TRN_ZERO,
            Overflow[overflow],
            kind,
        )

    @property
    def wraps(self) -> bool:
        return self.overflow is Overflow.WRAP

    @property
    def words(self) -> tuple[float, float]:
        low, high = word_range(self.signed, self.bits, self.overflow)
        return float(low), float(high)

    @property
    def limits(self) -> Array:
        return np.ldexp(self.words, -self.frac)

    def cast(self, numbers: Any) -> Array:
        words = rounded(
            np.ldexp(np.clip(np.asarray(numbers, np.float64), -_HUGE, _HUGE), self.frac), self.rounding
        )
        return np.ldexp(fitted(words, *self.words, self.wraps), -self.frac)


class Typed(NamedTuple):
    tensor: Tensor
    word: Word


@dataclass(frozen=True)
class Layer:
    graph: Network
    kind: str
    attributes: dict[str, Any]
    is_streamed: bool

    def __getitem__(self, key: str) -> Any:
        return self.attributes[key]

    def get(self, key: str, default: Any = None) -> Any:
        return self.attributes.get(key, default)

    def word(self, name: str) -> Word:
        return Word.of(self[f"{name}_t"])

    def weights(self, name: str) -> tuple[Array, Word]:
        """As the C++ reads them from the decimals that hls4ml writes."""
        state = self[name]["state"]
        word, data = Word.of(state["type"]), checks.finite(state["data"], "its weights")
        if word.kind == "Exponent":
            return np.where(data < 0, -1, 1) * np.exp2(np.trunc(np.log2(np.abs(data)))), word
        written = [float(f"{number:.{max(word.frac, 0)}f}") for number in data.ravel().tolist()]
        return word.cast(np.reshape(written, data.shape)), word

    def cast(self, x: Tensor, word: Word) -> Tensor:
        return self.graph.quantize(x, word.frac, *word.words, word.rounding, word.wraps)

    def products(self, x: Typed, weights: Array, word: Word) -> Tensor:
        """Of each term with its weight."""
        gains, offsets = _as_line(x.word, weights, word)
        if word.kind != "Exponent":
            return scaled(x.tensor, gains, offsets)
        width = word.bits + x.word.bits
        return scaled(
            self.cast(scaled(x.tensor, np.abs(weights)), Word(True, 2 * width, width)), np.sign(weights)
        )

    def weighted_sums(self, x: Typed, name: str = "weight", groups: int = 1) -> Tensor:
        """`x` is lanes × inputs × groups, and the result lanes × outputs."""
        (weights, word), accumulator = self.weights(name), self.word("accum")
        weights = np.moveaxis(weights, 0, -1) if self.get("_weights_transposed") else weights
        biases = accumulator.cast(self.weights("bias")[0]).reshape(groups, -1)
        # Fused with a normalisation, a depthwise kernel has too many weights. The C++ reads the first.
        weights = weights.ravel()[: x.tensor.shape[1] * biases.size].reshape(-1, *biases.shape)
        gains, offsets = _as_line(x.word, weights, word)
        reach = (np.abs(gains) * np.abs(x.word.limits).max() + np.abs(offsets)).sum(axis=0) + np.abs(biases)
        finest = min(
            accumulator.frac, word.bits + x.word.bits if word.kind == "Exponent" else accumulator.frac
        )
        is_exact = exact_fracs(gains).max() + x.word.frac <= finest and exact_fracs(offsets).max() <= finest
        if is_exact and (accumulator.wraps or _holds(accumulator, reach)):
            sums = layers.einsum(self.graph, "lig,igo->lgo", x.tensor, layers.Kernel(gains))
            sums = self.cast(scaled(sums, 1.0, biases + offsets.sum(axis=0)), accumulator)
        elif "distributed" in self.get("strategy", ""):
            raise InputError(
                "its distributed arithmetic rounds or saturates. Convert it with bit_exact=True."
            )
        else:
            terms = np.moveaxis(self.products(Typed(x.tensor[..., None], x.word), weights, word), 1, -1)
            is_in_turn = self.get("strategy", "latency") == "latency" or self.get("reuse_factor", 1) == 1
            sums = self.accumulated(terms, accumulator, reach, biases, is_in_turn)
        if word.kind == x.word.kind == "Xnor":
            sums = scaled(sums, 2.0, -len(weights))
        return sums.reshape(len(sums), -1)

    def accumulated(
        self,
        terms: Tensor,
        accumulator: Word,
        reach: Any,
        start: Any = 0.0,
        is_in_turn: bool = True,
        casts_terms: bool = True,
    ) -> Tensor:
        """The sums along the last axis. No partial sum exceeds `reach` before rounding."""
        graph, count = self.graph, terms.shape[-1]
        is_apart = casts_terms or accumulator.rounding in (Rounding.TRN, Rounding.RND)
        if is_apart and (accumulator.wraps or _holds(accumulator, reach + count * 2.0**-accumulator.frac)):
            terms = graph.quantize(terms, accumulator.frac, -np.inf, np.inf, accumulator.rounding)
            return self.cast(scaled(layers.total(graph, terms, [-1]), 1.0, start), accumulator)
        if not is_in_turn:
            raise InputError("its accumulator can saturate, in an order that is not known. Widen accum_t.")
        sums = as_tensor(start)
        for term in np.moveaxis(self.cast(terms, accumulator) if casts_terms else terms, -1, 0):
            sums = self.cast(layers.add(graph, sums, term), accumulator)
        return sums

    def quotient(self, x: Typed, divisors: Any) -> Tensor:
        """By whole numbers, as `ap_fixed` divides: towards 0, with the same step."""
        word, spare = replace(x.word, rounding=Rounding.TRN_ZERO), int(np.max(divisors)).bit_length() + 1
        if word.bits > _DIVIDED_BITS + spare and (np.log2(divisors) % 1).any():
            # Long division keeps the products short.
            coarse = replace(word, bits=word.bits - _DIVIDED_BITS, frac=word.frac - _DIVIDED_BITS)
            upper = self.quotient(Typed(self.cast(x.tensor, coarse), coarse), divisors)
            short = Word(True, _DIVIDED_BITS + spare, word.frac)
            rest = self.cast(layers.subtract(self.graph, x.tensor, scaled(upper, divisors)), short)
            return layers.add(self.graph, upper, self.quotient(Typed(rest, short), divisors))
        exponents = x.word.bits + np.ceil(np.log2(divisors))
        reciprocals = np.ceil(2**exponents / divisors) / 2**exponents
        return self.cast(scaled(x.tensor, reciprocals), word)

    def look_up(self, x: Tensor, grid: Array, function: Callable[[Array], Any], word: Word) -> Tensor:
        """`x` lies on the rising `grid`."""
        with np.errstate(all="ignore"):
            levels = word.cast(function(grid))
        return self.graph.steps(x.reshape(1, -1), grid[None, 1:], levels[None]).reshape(x.shape)


def _holds(word: Word, reach: Any) -> bool:
    return bool(np.max(reach) <= word.limits[1]) and word.signed


def _as_line(data: Word, weights: Array, word: Word) -> tuple[Array, Array]:
    """The gain and the offset with which hls4ml's product of each kind turns a value into its term."""
    if word.kind == "Xnor":
        return 2 * weights - 1, (1 - weights) * (data.kind == "Xnor")
    if data.kind == "Xnor" and word.kind != "Exponent":
        return 2 * weights, -weights
    is_ternary = (word.kind, word.bits, word.signed) == ("Integer", 2, True)
    return np.where(is_ternary & (weights == -2), 1, weights), np.zeros_like(weights)
