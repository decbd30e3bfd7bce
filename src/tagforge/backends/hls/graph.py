"""The body of the top function: one typed constant per wire of the model."""

import re
import textwrap
from collections.abc import Iterable

from tagforge.backends.hls.forest import ScoreForest, split_by_score
from tagforge.backends.hls.spelling import fixed_type, integer_type, native_type, union
from tagforge.compiler.lanes import Lane, Step, in_lanes
from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, Rounding, word_range
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# Vivado HLS refuses to partition longer arrays. They become ROMs.
_LONGEST_PARTITION = 1024


class Body:
    """Prints the primitives, and calls `dense_K` and `forest_K` for the nodes that it collects.

    Each kind of lane is printed once, as `lane_K` in `functions`.
    Local names start with an underscore, which no port's name does.
    """

    def __init__(self, model: Model, namespace: str) -> None:
        self.lines: list[str] = []
        self.functions: list[str] = []
        self.layers: list[ops.Dense] = []
        self.forests: list[ScoreForest] = []
        self._ranges = model.ranges
        self._namespace = namespace
        self._names: dict[int, str] = {}
        self._write(in_lanes(model))
        self.results = [self.value(out.wire, out.type.range if out.type else None) for out in model.outputs]

    @property
    def text(self) -> str:
        return textwrap.indent("".join(f"{line}\n" for line in self.lines), "    ")

    def _write(self, steps: Iterable[Step | Lane]) -> None:
        current_part = None
        for step in steps:
            part = step.steps[0].part if isinstance(step, Lane) else step.part
            if part != current_part:
                self.lines += ["", "// " + re.sub(r"[^A-Za-z0-9 _.,-]", "_", part)]
                current_part = part
            if isinstance(step, Lane):
                self._lane(step)
            elif isinstance(step.node, ops.Dense):
                self._dense(step.node, step.wires)
            elif isinstance(step.node, ops.Forest):
                self._forest(step.node, step.wires)
            else:
                self._define(step.wires[0], self._expression(step.node, step.wires[0]))

    def _lane(self, lane: Lane) -> None:
        if lane.kind not in self._names:
            self._names[lane.kind] = f"lane_{len(self._names)}"
            self.functions.append(self._function(self._names[lane.kind], lane))
        self.lines += [f"{integer_type(self._ranges[wire])} _w{wire};" for wire in lane.results]
        wires = ", ".join(f"_w{wire}" for wire in (*lane.arguments, *lane.results))
        self.lines += _continued(f"{self._namespace}::{self._names[lane.kind]}({wires});")

    def _function(self, name: str, lane: Lane) -> str:
        """It has the wire numbers of this lane, the first of its kind."""
        outer, self.lines = self.lines, ["#pragma HLS INLINE"]
        self._write(lane.steps)
        self.lines += ["", *(f"_y{k} = _w{wire};" for k, wire in enumerate(lane.results))]
        text, self.lines = self.text, outer
        parameters = [f"const {integer_type(self._ranges[wire])} &_w{wire}" for wire in lane.arguments]
        parameters += [f"{integer_type(self._ranges[wire])} &_y{k}" for k, wire in enumerate(lane.results)]
        return "\n".join(
            [*_continued(f"static void {name}({', '.join(parameters)}) noexcept {{"), text + "}"]
        )

    def value(self, wire: Wire, bounds: Range | None = None) -> str:
        """The wire, in the type that holds `bounds`; by default in its own."""
        own = self._ranges[wire]
        kind = integer_type(bounds or own)
        if own.low == own.high:
            return f"{kind}({own.low})"
        return f"_w{wire}" if kind == integer_type(own) else f"{kind}(_w{wire})"

    def _define(self, wire: Wire, expression: str) -> None:
        self.lines.append(f"const {integer_type(self._ranges[wire])} _w{wire} = {expression};")

    def _expression(self, node: ops.Primitive, wire: Wire) -> str:
        result, operands = self._ranges[wire], list(map(self.value, node.operands))
        match node:
            # Words of the result's width give the result exactly, whatever they wrap on the way.
            case ops.Add() | ops.Subtract() | ops.Multiply() | ops.Select():
                return _operation(type(node).__name__.lower(), result, *operands)
            case ops.Shift((a,), amount):
                if amount > 0:
                    return _operation("shift_left", result, *operands, amount)
                return self._floor(a, -amount, result)
            case ops.Requantize():
                return self._requantize(node, result)
            case ops.Compare((a, b)):
                return _operation("less", union(self._ranges[a], self._ranges[b]), *operands)
            case ops.Concatenate(_, widths):
                word, lowest = f"{integer_type(result)}(0)", sum(widths)
                for field, width in zip(operands, widths, strict=True):
                    lowest -= width
                    if lowest < result.bits:
                        word = f"op::insert<{integer_type(result)}, {width}>({word}, {field}, {lowest})"
                return word
            case ops.Table():
                return self._table(node, wire)
        raise AssertionError(node)

    def _floor(self, a: Wire, drop: int, result: Range) -> str:
        # Shifting by the whole width is left to no header: the sign is all that remains.
        if drop >= self._ranges[a].bits:
            return f"{self.value(a)} < 0 ? -1 : 0"
        return _operation("shift_right", result, self.value(a), drop) if drop else self.value(a)

    def _requantize(self, node: ops.Requantize, result: Range) -> str:
        (a,) = node.operands
        source, drop = self._ranges[a], node.drop
        word = word_range(node.signed, node.bits, node.overflow)
        fits = word.covers(Range(source.low >> drop, source.high >> drop))
        if (node.rounding is Rounding.TRN or drop == 0) and (fits or node.overflow is Overflow.WRAP):
            return self._floor(a, drop, result)
        kind = fixed_type(node.signed, node.bits, 0, node.rounding, node.overflow)
        return f"op::requantize<{kind}, {drop}>({self.value(a)})"

    def _table(self, node: ops.Table, wire: Wire) -> str:
        (a,) = node.operands
        source = self._ranges[a]
        first, last = (min(max(end, node.start), node.start + len(node.values) - 1) for end in source)
        values = node.values[first - node.start : last - node.start + 1]
        if first == last:
            return str(values[0])
        name = f"_table{wire}"
        self.lines.append(f"static const {native_type(self._ranges[wire])} {name}[{len(values)}] = {{")
        self.lines += _wrapped(", ".join(map(str, values)) + "};")
        if len(values) <= _LONGEST_PARTITION:
            self.lines.append(f"#pragma HLS ARRAY_PARTITION variable={name} complete")
        index = f"{self.value(a)}.to_int64()"
        entry = f"{name}[{index} {'-' if first > 0 else '+'} {abs(first)}]" if first else f"{name}[{index}]"
        if source.high > last:
            entry = f"{index} > {last} ? {name}[{last - first}] : {entry}"
        return f"{index} < {first} ? {name}[0] : {entry}" if source.low < first else entry

    def _call(self, name: str, scope: str, operands: tuple[Wire, ...], n_results: int) -> str:
        """Call a library's function on an array of the operands. Returns the array of its results."""
        source, result = f"_{name}_in", f"_{name}_out"
        self.lines += [
            f"{scope}::input_t {source}[{len(operands)}];",
            f"{scope}::score_t {result}[{n_results}];",
            f"#pragma HLS ARRAY_PARTITION variable={source} complete",
            f"#pragma HLS ARRAY_PARTITION variable={result} complete",
            *(f"{source}[{k}] = {self.value(wire)};" for k, wire in enumerate(operands)),
            f"{scope}::evaluate({source}, {result});",
        ]
        return result

    def _dense(self, node: ops.Dense, wires: range) -> None:
        name = f"dense_{len(self.layers)}"
        self.layers.append(node)
        results = self._call(name, f"{self._namespace}::{name}", node.operands, len(wires))
        for k, wire in enumerate(wires):
            self._define(wire, f"{results}[{k}]")

    def _forest(self, node: ops.Forest, wires: range) -> None:
        for forest, wire in zip(split_by_score(node), wires, strict=True):
            if forest.trees:
                name = f"forest_{len(self.forests)}"
                self.forests.append(forest)
                results = self._call(name, f"{self._namespace}::{name}", forest.operands, 1)
                self._define(wire, f"{results}[0]")


def _operation(name: str, kind: Range, *arguments: object) -> str:
    return f"op::{name}<{integer_type(kind)}>({', '.join(map(str, arguments))})"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, 104, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)


def _continued(statement: str) -> list[str]:
    return textwrap.wrap(statement, 104, subsequent_indent="        ", break_long_words=False)
