"""Prints a netlist stage by stage. A signal is named after its part of the core."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from tagforge.backends.names import identifier, interface
from tagforge.backends.project import Project
from tagforge.backends.verilog.formulas import formula
from tagforge.compiler import truth
from tagforge.compiler.netlist import (
    LUT_INPUTS,
    TRUE,
    CarryChain,
    Literal,
    Lut,
    Netlist,
    PortBit,
    Register,
    Signal,
    simplified,
)
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Model
from tagforge.target import Target

_HEADER = """\
// {top}: written by tagforge, pipelined for {clock:g} MHz.
//
// {arrivals}
// It gives each jet's outputs {latency} cycles later, with out_valid.
// There is no reset and no stall. Holding in_valid low for {latency} cycles clears the core.
//
// NAME__sN is NAME as registered for stage N.
// Adders are written {{a, carry}} - ~{{b, carry}}, which is a + b + carry above its lowest bit. Unlike a
// sum, it keeps a on the carry chain's direct input, so that the logic of b fits the adder's own LUTs.
// Each LUT reads its inputs through {top}__pins, which is only wires: see the end of this file.
"""
_ONE = "one__pins[0]"
_VALID = "in_valid"
# Only a kept module holds a LUT together in Yosys: `keep` on a wire, a gate or a buffer does not.
_PINS = """\
// Wires that synthesis does not look through. They keep each formula above in one LUT, as the registers
// were placed for. Define TAGFORGE_FREE_MAPPING to let the tool restructure the logic.
// verilator lint_off DECLFILENAME
`ifndef TAGFORGE_FREE_MAPPING
(* keep_hierarchy = "yes" *)
`endif
module {top}__pins (input wire [5:0] sources, output wire [5:0] pins);
    assign pins = sources;
endmodule"""


class Printer:
    def __init__(self, model: Model, netlist: Netlist, target: Target) -> None:
        self._model, self._target = model, target
        self._netlist, self._ports = netlist, interface(model)
        self._adders: dict[CarryChain, str] = {}
        # A signal's vector or wire, and its place if that is a vector.
        self._names: dict[Signal, tuple[str, int | None]] = {}
        self._pin_numbers = count(1)
        self._held: dict[int, dict[str, list[Register]]] = defaultdict(dict)
        counts, outputs = Counter[str](), netlist.output_signals
        parts = {part: identifier(part) for part in set(self._netlist.parts.values())}
        for signal, cell in self._netlist.cells.items():
            part = parts[self._netlist.parts[signal]]
            if isinstance(cell, PortBit):
                self._names[signal] = (*self._ports.inputs, _VALID)[cell.port], cell.place
            elif isinstance(cell, Lut):
                counts[part] += 1
                self._names[signal] = f"{part}__{counts[part]}", None
            elif isinstance(cell, CarryChain):
                name = self._adders.setdefault(cell, f"{part}__sum{len(self._adders) + 1}")
                self._names[signal] = name, signal - cell.sums.start + 1
            elif isinstance(cell, Register):
                self._names[signal] = self._names[cell.source]
                if signal not in outputs:
                    for stage in range(netlist.stages[cell.source] + 1, netlist.stages[signal] + 1):
                        self._held[stage].setdefault(self._names[signal][0], []).append(cell)
        self._in_adders = {signal for adder in self._adders for signal in adder.luts}

    def project(self) -> Project:
        return Project({f"rtl/{self._ports.top}.v": self._module()})

    def _module(self) -> str:
        latency = self._netlist.latency_cycles
        body = [
            f"(* keep *) reg [{latency - 1}:0] valid__line = {latency}'d0;",
            f"always @(posedge clk) valid__line <= {{valid__line[{latency - 2}:0], in_valid}};",
            f"assign out_valid = valid__line[{latency - 1}];",
            "// A plain 1 in an adder would be folded into extra LUTs.",
            f"wire [5:0] one__pins; {self._ports.top}__pins one__lut (6'd1, one__pins);",
        ]
        last = max([latency - self._netlist.folding_cycles - 2, *self._held])
        registers = [list(self._registers(stage)) for stage in range(last + 1)]
        if self._netlist.lanes > 1:
            # A stage then also reads the registers of later ones, which must be declared first.
            body += ["", "// ---- Registers ----", *(line for own in registers for line, _ in own)]
        for stage, own in enumerate(registers):
            body += [
                "",
                f"// ---- Stage {stage} ----",
                *(line for line, _ in own if self._netlist.lanes == 1),
            ]
            body += ["always @(posedge clk) begin", *(line for _, line in own), "end"] if own else []
            body += self._logic(stage)
        body += ["", "// ---- Outputs ----", "always @(posedge clk) begin"]
        for name, bits in zip(self._ports.outputs, self._netlist.outputs, strict=True):
            inputs = (
                bit if bit <= TRUE else 2 * self._netlist.cells[bit >> 1].inputs[0] for bit in bits[::-1]
            )
            body.append(f"    {name} <= {_concatenation(map(self._bit, inputs))};")
        lanes = self._netlist.lanes
        arrivals = "It can take a jet on every rising edge."
        if lanes > 1:
            arrivals = (
                f"Jets must be at least {lanes} cycles apart, since {lanes} lanes take turns on each circuit."
            )
        lines = [
            _HEADER.format(
                arrivals=arrivals, top=self._ports.top, clock=self._target.clock_mhz, latency=latency
            ),
            "`default_nettype none",
            "// Bits that cannot change a result are left unread.",
            "// verilator lint_off UNUSED",
            "// verilator lint_off SYMRSVDWORD",
            f"module {self._ports.top} (",
            *self._port_list(),
            ");",
            *(wrapped for line in [*body, "end"] for wrapped in _indented(line)),
            "endmodule",
            "",
            _PINS.format(top=self._ports.top),
            "`default_nettype wire",
        ]
        return "\n".join(lines) + "\n"

    def _port_list(self) -> Iterator[str]:
        def declared(kind: str, name: str, word: FixedType) -> tuple[str, str]:
            sign = "signed " * word.signed
            return f"{kind} {sign}[{word.bits - 1}:0] {name}", f"  // in steps of 2^{-word.frac}"

        ports = [("input wire clk", ""), ("input wire in_valid", "")]
        for name, port in zip(self._ports.inputs, self._model.inputs, strict=True):
            ports.append(declared("input wire", name, port.type))
        ports.append(("output wire out_valid", ""))
        for name, output in zip(self._ports.outputs, self._model.outputs, strict=True):
            ports.append(declared("output reg", name, self._model.output_type(output)))
        for k, (declaration, comment) in enumerate(ports, 1):
            yield f"    {declaration}{',' * (k < len(ports))}{comment}"

    def _name(self, signal: Signal) -> str:
        (stem, place), stage = self._names[signal], self._netlist.stages[signal]
        if stem == _VALID:
            return f"valid__line[{stage}]"
        if isinstance(self._netlist.cells[signal], Register):
            stem = f"{stem}__s{stage}"
        return stem if place is None else f"{stem}[{place}]"

    def _bit(self, literal: Literal) -> str:
        return f"1'b{literal}" if literal <= TRUE else self._name(literal >> 1)

    def _registers(self, stage: int) -> Iterator[tuple[str, str]]:
        """Declarations and assignments. Words are registered whole, and synthesis drops unread bits."""
        for stem, cells in self._held[stage].items():
            if stem == _VALID:
                continue
            low, high = self._names[cells[0].source][1], self._names[cells[-1].source][1]
            span = "" if low is None else f"[{high}:{low}]"
            is_first = stem not in self._held[stage - 1]
            keep = (is_first or not cells[0].in_delay_line) and stem in self._held[stage + 1]
            source = stem if is_first else f"{stem}__s{stage - 1}"
            declaration = f"{'(* keep *) ' * keep}reg {span}{' ' * bool(span)}{stem}__s{stage};"
            yield declaration, f"    {stem}__s{stage} <= {source}{span};"

    def _logic(self, stage: int) -> Iterator[str]:
        printed = set()
        for signal, cell in self._netlist.cells.items():
            if self._netlist.stages[signal] != stage or signal in self._in_adders:
                continue
            if isinstance(cell, Lut):
                yield from self._gate(self._names[signal][0], cell)
            elif isinstance(cell, CarryChain) and cell not in printed:
                printed.add(cell)
                yield from self._adder(cell)

    def _pins(self, signals: Sequence[Signal]) -> tuple[dict[Signal, str], str]:
        """Private copies of one LUT's inputs, and the line that declares them."""
        number, spare = next(self._pin_numbers), LUT_INPUTS - len(signals)
        sources = [f"{spare}'d0"] * (spare > 0) + [self._name(signal) for signal in reversed(signals)]
        instance = f"{self._ports.top}__pins lut__p{number} ({_concatenation(sources)}, i__p{number});"
        pins = {signal: f"i__p{number}[{k}]" for k, signal in enumerate(signals)}
        return pins, f"wire [5:0] i__p{number}; {instance}"

    def _gate(self, name: str, gate: Lut) -> Iterator[str]:
        pins, declaration = self._pins(gate.inputs)
        yield declaration
        yield f"wire {name} = {formula(gate.table, list(pins.values()))};"

    def _second_operand(self, direct: Literal, differs: Literal) -> Lut:
        gate = self._netlist.cells[differs >> 1] if differs >> 1 in self._in_adders else None
        literals, table = [direct, differs], 0b0110
        if isinstance(gate, Lut):
            size = len(gate.inputs)
            literals = [*(2 * signal for signal in gate.inputs), direct]
            table = (gate.table ^ truth.ones(size)) << (1 << size) | gate.table
        order = sorted({0, *(bit >> 1 for bit in literals)}, key=self._origin)
        own = simplified([2 * order.index(bit >> 1) + bit % 2 for bit in literals], table)
        return Lut(tuple(order[k] for k in own.inputs), own.table)

    def _origin(self, signal: Signal) -> Signal:
        cell = self._netlist.cells.get(signal)
        return self._origin(cell.source) if isinstance(cell, Register) else signal

    def _adder(self, adder: CarryChain) -> Iterator[str]:
        name = self._adders[adder]
        carry = _ONE if adder.carry_in == TRUE else self._bit(adder.carry_in)
        first, second = [carry], [carry]
        for column, (direct, differs) in enumerate(zip(adder.direct, adder.propagate, strict=True), 1):
            if differs == TRUE:
                first.append(_ONE)
                second.append("1'b0")
                continue
            gate = self._second_operand(direct, differs)
            pins = {signal: self._name(signal) for signal in {direct >> 1, *gate.inputs} - {0}}
            if differs >> 1 in self._in_adders:
                private, declaration = self._pins(self._netlist.cells[differs >> 1].inputs)
                pins |= private
                yield declaration
            first.append(pins.get(direct >> 1, f"1'b{direct}"))
            second.append(formula(gate.table, [pins[signal] for signal in gate.inputs]))
            if len(gate.inputs) > 1:
                yield f"wire {name}_b{column} = {second[-1]};"
                second[-1] = f"{name}_b{column}"
        a, b = (_concatenation(reversed(operand)) for operand in (first, second))
        yield f"wire [{len(adder.sums)}:0] {name} = {a} - ~{b};"


def _concatenation(bits: Iterable[str]) -> str:
    return f"{{{', '.join(bits)}}}"


def _indented(line: str) -> list[str]:
    if len(line) <= 106:
        return [f"    {line}".rstrip()]
    return textwrap.wrap(line, 110, initial_indent="    ", subsequent_indent=" " * 12, break_long_words=False)
