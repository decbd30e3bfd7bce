"""The interpreter that runs a tensor graph on signals, and so builds its integer model.

In a quantized graph a value is exact wherever its operands and its node's numbers are. All others are
computed to their `Precision`.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial, singledispatchmethod

import numpy as np

from tagforge.circuits.functions import LOG_FRAC_LIMIT, accurate_log2, smooth_function
from tagforge.circuits.signals import (
    Signal,
    affine,
    aligned,
    clamp,
    constant_signal,
    exact_fracs,
    limits,
    port_signals,
    shortened,
    weighted_sums,
)
from tagforge.circuits.staircase import even_staircase, find_steps, staircase
from tagforge.errors import naming
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import MAX_BITS, FixedType, Overflow, Range, drop_bits
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Wire, Words
from tagforge.taggers.as_is.bounds import traced_bounds
from tagforge.taggers.as_is.forest import append_forest
from tagforge.taggers.as_is.precision import Precision, frac_of_step
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.graph import Arithmetic, Graph
from tagforge.taggers.graph.nodes import (
    FUNCTIONS,
    RECTIFIERS,
    Array,
    Clip,
    Decorrelation,
    Extremum,
    Function,
    Index,
    Linear,
    Node,
    Product,
    Quantize,
    Stage,
    Steps,
    Trees,
)
from tagforge.taggers.pca.circuit import append_map

_SINGLE_BITS = 24
# Values that barely vary on the trial rows still keep their weights and their own range to so many bits.
_FEWEST_BITS = 5
# Beside a pole, as of a reciprocal, no precision would seem to be enough.
_MOST_BITS = 40
# How far rounding may take a wire beyond the limits of its value.
_STRAY_STEPS = 64.0
_MOST_MATCHED_LEVELS = 1 << 16
_FINEST_DECORRELATION = 24


class Wiring:
    """`signals` has one for each value.

    Layers are named in `approximated` if they are not exact, in `rescaled` if a float scale precedes
    their steps, and in `wide` if their sums outgrow single precision. If the outputs are exact but for a
    float scale, their layers are only `scaled`, and `finest_scaled_step` is the least of their steps.
    """

    def __init__(self, builder: Builder, graph: Graph, precision: Precision) -> None:
        self._builder, self._graph, self._precision = builder, graph, precision
        self.is_read, self._is_short = graph.is_read(), graph.arithmetic.is_exact
        inputs = port_signals(builder)
        self.signals = inputs + [constant_signal(builder, 0)] * (graph.n_values - len(inputs))
        self.is_exact = np.full(graph.n_values, graph.arithmetic is not Arithmetic.FLOAT)
        self.layers: dict[str, dict[str, None]] = defaultdict(dict)
        self._limits = np.zeros((2, graph.n_values))
        self._limits[:, : len(inputs)] = limits(builder, inputs)
        steps = np.zeros(graph.n_values)
        for node, results in graph.steps():
            with builder.part(node.name), naming(f"Layer {node.name!r}"):
                self._build(node, np.r_[results])
            self._limits[:, results] = limits(builder, self.signals[results])
            if isinstance(node, Clip):
                self._limits[:, results] = np.clip(self._limits[:, results], node.low, node.high)
            if not self.is_exact[results][self.is_read[results]].all():
                self.layers["approximated"][node.name] = None
                steps[results] = self._scaled_steps(node, results)
        rounded = graph.outputs[~self.is_exact[graph.outputs]]
        self.finest_scaled_step = float(steps[rounded].min(initial=math.inf)) or math.inf
        if self.finest_scaled_step < math.inf:
            for node, results in graph.steps():
                if np.isin(np.r_[results][self.is_read[results]], rounded).all() and steps[results].any():
                    self.layers["scaled"][node.name] = self.layers["approximated"].pop(node.name, None)

    def _scaled_steps(self, node: Node, results: slice) -> Array | float:
        """Of results that are exact values times a float, where single precision tells them apart. Else 0."""
        if not (isinstance(node, Linear) and node.is_elementwise):
            return 0.0
        operands, gains = node.operands.ravel(), np.broadcast_to(node.weights, node.biases.shape).ravel()
        steps = np.ldexp(np.abs(gains), [-signal.frac for signal in self._at(operands)])
        is_told_apart = steps * 2.0**_SINGLE_BITS > np.abs(self._limits[:, results]).max()
        return steps * (is_told_apart & self.is_exact[operands])

    @singledispatchmethod
    def _build(self, node: Node, results: Index) -> None:
        raise NotImplementedError(type(node))

    @_build.register
    def _linear(self, node: Linear, results: Index) -> None:
        groups = zip(
            node.operands, node.weights, node.biases, results.reshape(node.biases.shape), strict=True
        )
        for operands, weights, biases, sums in groups:
            weights = weights * self.is_read[sums].any(axis=0)
            sizes = np.abs(self._limits[:, operands]).max(axis=0) @ np.abs(weights) + np.abs(biases)
            is_exact = self._stays_exact(node.name, operands, weights, biases, sizes)
            self.is_exact[sums] = is_exact
            rounded = weights if is_exact else self._rounded_weights(operands, weights, sums)
            top = frac_of_step(sizes + (sizes == 0))
            fracs = np.clip(self._precision.fracs[sums], top + _FEWEST_BITS + 1, top + _MOST_BITS).max(axis=0)
            mean = self._precision.mean[operands].mean(axis=0)
            for lane, lane_biases, lane_sums in zip(operands, biases, sums, strict=True):
                if not (read := self.is_read[lane_sums]).any():
                    continue
                if is_exact:
                    built = weighted_sums(self._builder, self._at(lane), weights[:, read], lane_biases[read])
                else:
                    signals, lost = self._shortened(lane, self._precision.fracs[operands].max(axis=0))
                    lane_biases = lane_biases + mean @ weights - (mean - lost) @ rounded
                    built = weighted_sums(
                        self._builder, signals, rounded[:, read], lane_biases[read], fracs[read]
                    )
                self._define(lane_sums[read], built)

    def _stays_exact(self, name: str, operands: Index, weights: Array, biases: Array, sizes: Array) -> bool:
        read = operands[:, weights.any(axis=1)]
        if self._graph.arithmetic is Arithmetic.FLOAT or not self.is_exact[read].all():
            return False
        if not (self._is_short(weights).all() and self._is_short(biases).all()):
            return False
        input_fracs = np.array([[self.signals[k].frac for k in lane] for lane in operands]).max(axis=0)
        fracs = np.maximum((exact_fracs(weights) + input_fracs[:, None]).max(axis=0), exact_fracs(biases))
        bits = (np.frexp(sizes)[1] + fracs).max()
        if _SINGLE_BITS < bits < MAX_BITS:
            self.layers["wide"][name] = None
        return bool(bits < MAX_BITS)

    def _rounded_weights(self, operands: Index, weights: Array, sums: Index) -> Array:
        """Alike for all lanes, so that they stay one circuit."""
        mean, errors = (
            self._precision.mean[operands],
            np.minimum(self._precision.error[sums].min(axis=0), 1e30),
        )
        spread = (self._precision.spread[operands] + np.abs(mean - mean.mean(axis=0))).max(axis=0)
        coarsest = np.maximum((np.abs(weights) / errors).max(axis=1), 1e-60) * 2.0**-_FEWEST_BITS
        fracs = frac_of_step(np.minimum(1 / spread, coarsest)[:, None] * errors)
        return np.ldexp(np.round(np.ldexp(weights, fracs)), -fracs)

    def _shortened(self, values: Index, fracs: Index) -> tuple[list[Signal], Array]:
        """The signals without the low bits that no output feels, and the mean of what is cut off."""
        signals, lost = [], []
        for signal, frac in zip(self._at(values), fracs.tolist(), strict=True):
            spare = max(self._builder.ranges[signal.wire].bits - _FEWEST_BITS - 1, 0)
            signals.append(shortened(self._builder, signal, max(frac, signal.frac - spare)))
            lost.append((2.0 ** -signals[-1].frac - 2.0**-signal.frac) / 2)
        return signals, np.array(lost)

    @_build.register
    def _product(self, node: Product, results: Index) -> None:
        builder = self._builder
        for k in self._read(results):
            pair, result = node.operands[k], results[k]
            a, b = self._at(pair)
            fits = builder.ranges[a.wire].bits + builder.ranges[b.wire].bits < MAX_BITS
            self.is_exact[result] = is_exact = fits and self.is_exact[pair].all()
            if not is_exact:
                a, b = self._shortened(pair, self._precision.fracs[pair] + 1)[0]
            switch, other = sorted((a.wire, b.wire), key=lambda wire: builder.ranges[wire] != (0, 1))
            if builder.ranges[switch] == (0, 1):
                product = Signal(builder.select(switch, other, builder.constant(0)), a.frac + b.frac)
            else:
                product = Signal(builder.multiply(a.wire, b.wire), a.frac + b.frac)
            self.signals[result] = (
                product if is_exact else shortened(builder, product, self._frac(result) + 1)
            )

    @_build.register
    def _extremum(self, node: Extremum, results: Index) -> None:
        builder = self._builder
        for k in self._read(results):
            operands = np.unique(node.operands[k])
            wires, frac = aligned(builder, self._at(operands))
            while len(wires) > 1:
                a, b, *rest = wires
                wires = [*rest, builder.select(builder.less(a, b), *((b, a) if node.largest else (a, b)))]
            self.signals[results[k]] = Signal(wires[0], frac)
            self.is_exact[results[k]] = self.is_exact[operands].all()

    @_build.register
    def _clip(self, node: Clip, results: Index) -> None:
        ends = np.array([node.low, node.high])
        self.is_exact[results] = is_exact = self.is_exact[node.operands] & self._is_short(ends).all(axis=0)
        reached = self._limits[:, node.operands]
        if not is_exact.all():
            reached = np.array(traced_bounds(self._graph, node.operands, *self._limits))
            self._limits[:, node.operands] = reached
        end_fracs = exact_fracs(np.where(np.isfinite(ends), ends, 0)).max(axis=0).tolist()
        for k in self._read(results):
            signal = self.signals[node.operands[k]]
            frac = max(
                signal.frac, end_fracs[k] if is_exact[k] else min(end_fracs[k], self._frac(results[k]))
            )
            wire = self._builder.shift(signal.wire, frac - signal.frac)
            low, high = self._builder.ranges[wire]
            if not is_exact[k]:
                # The word holds the float value's limits, so saturating can only bring it closer.
                least, most = (math.ceil(max(math.ldexp(size, frac), 0)) for size in reached[:, k] * [-1, 1])
                low, high = max(low, -1 << least.bit_length()), min(high, (1 << most.bit_length()) - 1)
            low, high = np.round(np.clip([low, high], *np.ldexp(ends[:, k], frac))).astype(int).tolist()
            self.signals[results[k]] = Signal(clamp(self._builder, wire, low, high), frac)

    @_build.register
    def _function(self, node: Function, results: Index) -> None:
        builder = self._builder
        self.is_exact[results] = False
        reached = self._limits[:, node.operands]
        if node.function == "reciprocal":
            # A wire's limits may hold the pole where its value's do not.
            traced = np.array(traced_bounds(self._graph, node.operands, *self._limits))
            slack = np.ldexp(_STRAY_STEPS, [-signal.frac for signal in self._at(node.operands)])
            reached = np.clip(traced + np.outer([-1, 1], slack), *reached)
        for k in self._read(results):
            signal, floor, frac = self.signals[node.operands[k]], node.floors[k], self._frac(results[k]) + 1
            if node.function == "log2":
                frac = min(max(frac, 1), LOG_FRAC_LIMIT)
                floor = floor if floor > 0 else 2.0 ** -(signal.frac + 1)
                self.signals[results[k]] = Signal(
                    accurate_log2(builder, signal.wire, signal.frac, floor, frac), frac
                )
                continue
            curve = partial(_curve, node.function, floor)
            parts = [smooth_function(builder, signal, reached[:, k], curve, max(frac, _FEWEST_BITS))]
            if node.function in RECTIFIERS:
                wire, frac = shortened(builder, signal, parts[0].frac)
                parts.append(Signal(clamp(builder, wire, 0, max(builder.ranges[wire].high, 0)), frac))
            self.signals[results[k]] = weighted_sums(builder, parts, np.ones((len(parts), 1)), np.zeros(1))[0]

    @_build.register
    def _quantize(self, node: Quantize, results: Index) -> None:
        builder, is_short = self._builder, self._is_short(node.gains) & self._is_short(node.offsets)
        for k in self._read(results):
            signal, frac = self.signals[node.operands[k]], int(node.fracs[k])
            gain, offset = float(node.gains[k]), float(node.offsets[k])
            if not is_short[k]:
                self.layers["rescaled"][node.name] = None
                if self.is_exact[node.operands[k]] and (wire := self._matched(node, k, signal)) is not None:
                    self.signals[results[k]] = Signal(wire, frac)
                    continue
                self.layers["approximated"][node.name] = None
                fine = self._frac(node.operands[k]) - math.frexp(gain)[1]
                bits = (
                    min(_SINGLE_BITS, MAX_BITS - 4 - builder.ranges[signal.wire].bits) - math.frexp(gain)[1]
                )
                gain, offset = (
                    math.ldexp(round(math.ldexp(x, n)), -n) for x, n in ((gain, bits), (offset, fine + 2))
                )
            self.signals[results[k]] = self._on_grid(node, k, affine(builder, signal, gain, offset))

    def _on_grid(self, node: Quantize, k: int, signal: Signal) -> Signal:
        builder, frac = self._builder, int(node.fracs[k])
        drop = signal.frac - frac
        low, high = (
            int(drop_bits(end << max(-drop, 0), max(drop, 0), node.rounding))
            for end in builder.ranges[signal.wire]
        )
        fits = node.low[k] <= low and high <= node.high[k]
        if fits and drop <= 0:
            return signal
        if node.wraps and not fits:
            word = Range(int(node.low[k]), int(node.high[k]))
            return Signal(
                builder.requantize(signal.wire, drop, word.signed, word.bits, node.rounding, Overflow.WRAP),
                frac,
            )
        low, high = (int(min(max(end, node.low[k]), node.high[k])) for end in (low, high))
        return Signal(clamp(builder, signal.wire, low, high, drop, node.rounding), frac)

    def _matched(self, node: Quantize, k: int, signal: Signal) -> Wire | None:
        """A circuit that steps at the same words as the scaled quantizer does."""

        def level(words: Words) -> Words:
            return node.words(np.ldexp(words, -signal.frac), k).astype(np.int64)

        if node.wraps or np.ptp(level(np.array(self._builder.ranges[signal.wire]))) > _MOST_MATCHED_LEVELS:
            return None
        slope = math.ldexp(node.gains[k], int(node.fracs[k]) - signal.frac)
        return even_staircase(self._builder, signal.wire, *self._steps_on(signal, level), slope)

    @_build.register
    def _steps(self, node: Steps, results: Index) -> None:
        for k in self._read(results):
            at = np.unravel_index(k, node.operands.shape)
            signal, gain, offset = self.signals[node.operands[at]], node.gains[at], node.offsets[at]
            passed = partial(_edges_passed, node.edges[at[0]], math.ldexp(gain, -signal.frac), offset)
            starts, counts = self._steps_on(signal, passed)
            levels = node.levels[at[0]][counts]
            frac = int(exact_fracs(levels).max()) if levels.any() else 0
            fits = np.abs(levels).max() * 2.0**frac < 2.0 ** (MAX_BITS - 1)
            self.is_exact[results[k]] &= fits and self._is_short(levels).all()
            frac = frac if self.is_exact[results[k]] else min(frac, self._frac(results[k]) + 1)
            words = np.round(np.ldexp(levels, frac)).astype(np.int64)
            self.signals[results[k]] = Signal(staircase(self._builder, signal.wire, starts, words), frac)
        if not (self._is_short(node.gains).all() and self._is_short(node.offsets).all()):
            self.layers["rescaled"][node.name] = None

    def _steps_on(self, signal: Signal, function: Callable[[Words], Words]) -> tuple[Words, Words]:
        low, high = self._builder.ranges[signal.wire]
        return find_steps(function, np.r_[np.arange(low, high, (high - low >> 10) + 1), high])

    @_build.register
    def _decorrelation(self, node: Decorrelation, results: Index) -> None:
        fracs = np.clip(self._precision.fracs[results] + 2, 0, _FINEST_DECORRELATION)
        wires = append_map(self._builder, node.binned, np.eye(len(fracs)), fracs)
        self.is_exact[results] = False
        self._define(results, list(map(Signal, wires, fracs.tolist())))

    @_build.register
    def _stage(self, node: Stage, results: Index) -> None:
        outputs = self._included(node.model, node.operands)
        self.is_exact[results] = self.is_exact[node.operands].all()
        self._define(results, [outputs[k] for k in node.places])

    @_build.register
    def _trees(self, node: Trees, results: Index) -> None:
        words = [(self._builder.ranges[wire], frac) for wire, frac in self._at(node.operands)]
        alone = Builder([Port("", FixedType(word.signed, word.bits, frac)) for word, frac in words])
        forest = FloatForest((), node.trees, node.base, precision=node.precision)
        built = append_forest(alone, forest, float(self._precision.error[results].min()))
        self.is_exact[results] = False
        self._define(
            results, self._included(alone.finish("", scores(built.wires, built.frac)), node.operands)
        )

    def _included(self, model: Model, operands: Index) -> list[Signal]:
        """The outputs of a model whose ports take these values."""
        builder, wires = self._builder, []
        for (wire, frac), port in zip(self._at(operands), model.inputs, strict=True):
            kind = port.type
            if frac != kind.frac or not kind.range.covers(builder.ranges[wire]):
                wire = builder.requantize(
                    wire, frac - kind.frac, kind.signed, kind.bits, kind.rounding, kind.overflow
                )
            wires.append(wire)
        return list(map(Signal, builder.include(model, wires), (output.frac for output in model.outputs)))

    def _read(self, results: Index) -> list[int]:
        """The places of those that an output depends on."""
        return np.flatnonzero(self.is_read[results]).tolist()

    def _at(self, values: Index) -> list[Signal]:
        return [self.signals[value] for value in values.tolist()]

    def _frac(self, value: int) -> int:
        return int(self._precision.fracs[value])

    def _define(self, values: Index, signals: list[Signal]) -> None:
        for value, signal in zip(values.tolist(), signals, strict=True):
            self.signals[value] = signal


def _edges_passed(edges: Array, step: float, offset: float, words: Words) -> Words:
    return np.searchsorted(edges, words * step + offset, "right")


def _curve(function: str, floor: float, x: Array) -> Array:
    """A function without the ReLU that it approaches, so that it levels off."""
    return FUNCTIONS[function](np.maximum(x, floor)) - (function in RECTIFIERS) * np.maximum(x, 0)
