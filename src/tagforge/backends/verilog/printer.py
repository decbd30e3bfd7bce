"""Prints a pipeline stage by stage. A signal is named after its part of the core."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from tagforge.backends.names import identifier, interface
from tagforge.backends.project import Project
from tagforge.backends.verilog.formulas import formula
from tagforge.compiler.logic import truth
from tagforge.compiler.logic.netlist import (
    LUT_INPUTS,
    TRUE,
    Adder,
    Gate,
    Literal,
    PortBit,
    Signal,
    simplified,
)
from tagforge.compiler.schedule import Pipeline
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
    def __init__(self, model: Model, pipeline: Pipeline, target: Target) -> None:
        self._model, self._pipeline, self._target = model, pipeline, target
        self._netlist, self._ports = pipeline.netlist, interface(model)
        self._adders: dict[Adder, str] = {}
        # A signal's vector or wire, and its place if that is a vector.
        self._names: dict[Signal, tuple[str, int | None]] = {}
        self._pin_numbers = count(1)
        counts = Counter[str]()
        parts = {part: identifier(part) for part in set(self._netlist.parts.values())}
        for signal, driver in self._netlist.drivers.items():
            part = parts[self._netlist.parts[signal]]
            if isinstance(driver, PortBit):
                self._names[signal] = (*self._ports.inputs, _VALID)[driver.port], driver.place
            elif isinstance(driver, Gate):
                counts[part] += 1
                self._names[signal] = f"{part}__{counts[part]}", None
            elif isinstance(driver, Adder):
                name = self._adders.setdefault(driver, f"{part}__sum{len(self._adders) + 1}")
                self._names[signal] = name, signal - driver.results.start + 1
        self._in_adders = {signal for adder in self._adders for signal in adder.own_gates}

    def project(self) -> Project:
        return Project({f"rtl/{self._ports.top}.v": self._module()})

    def signals_behind(self, registers: Iterable[str]) -> set[Signal]:
        """The signals that these register bits, written `name[place]`, take their values from."""
        behind = {
            f"{name}[{place}]": bit >> 1
            for name, bits in zip(self._ports.outputs, self._netlist.outputs, strict=True)
            for place, bit in enumerate(bits)
            if bit > TRUE
        }
        for signal, (stem, place) in self._names.items():
            behind[f"{stem}__s{self._pipeline.made_in(signal) + 1}[{place or 0}]"] = signal
        return {behind[name] for name in registers if name in behind}

    def _module(self) -> str:
        latency = self._pipeline.latency_cycles
        body = [
            f"(* keep *) reg [{latency - 1}:0] valid__line = {latency}'d0;",
            f"always @(posedge clk) valid__line <= {{valid__line[{latency - 2}:0], in_valid}};",
            f"assign out_valid = valid__line[{latency - 1}];",
            "// A plain 1 in an adder would be folded into extra LUTs.",
            f"wire [5:0] one__pins; {self._ports.top}__pins one__lut (6'd1, one__pins);",
        ]
        last = max((max(reads) for reads in self._pipeline.read_in.values()), default=0)
        registers = [list(self._registers(stage)) for stage in range(last + 1)]
        if self._pipeline.lanes > 1:
            # A stage then also reads the registers of later ones, which must be declared first.
            body += ["", "// ---- Registers ----", *(line for own in registers for line, _ in own)]
        for stage, own in enumerate(registers):
            body += [
                "",
                f"// ---- Stage {stage} ----",
                *(line for line, _ in own if self._pipeline.lanes == 1),
            ]
            body += ["always @(posedge clk) begin", *(line for _, line in own), "end"] if own else []
            body += self._logic(stage)
        body += ["", "// ---- Outputs ----", "always @(posedge clk) begin"]
        for name, bits in zip(self._ports.outputs, self._netlist.outputs, strict=True):
            body.append(f"    {name} <= {self._vector(bits, self._pipeline.output_stage)};")
        lanes = self._pipeline.lanes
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

    def _name(self, signal: Signal, stage: int) -> str:
        signal, stage = self._pipeline.tap(signal, stage)
        stem, place = self._names[signal]
        if stem == _VALID:
            return f"valid__line[{stage}]"
        if stage > self._pipeline.made_in(signal):
            stem = f"{stem}__s{stage}"
        return stem if place is None else f"{stem}[{place}]"

    def _bit(self, literal: Literal, stage: int) -> str:
        return f"1'b{literal}" if literal <= TRUE else self._name(literal >> 1, stage)

    def _vector(self, bits: Sequence[Literal], stage: int) -> str:
        return _concatenation(self._bit(bit, stage) for bit in reversed(bits))

    def _registers(self, stage: int) -> Iterator[tuple[str, str]]:
        """Declarations and assignments. Words are registered whole, and synthesis drops unread bits."""
        held: dict[str, list[Signal]] = {}
        for signal, reads in self._pipeline.read_in.items():
            if self._pipeline.made_in(signal) < stage <= max(reads):
                held.setdefault(self._names[signal][0], []).append(signal)
        held.pop(_VALID, None)
        for stem, signals in held.items():
            source = self._name(signals[0], stage - 1).partition("[")[0]
            low, high = self._names[signals[0]][1], self._names[signals[-1]][1]
            span = "" if low is None else f"[{high}:{low}]"
            # A shift-register LUT is too slow to end a full stage, so even a delay line starts as flip-flops.
            is_first = stage == self._pipeline.made_in(signals[0]) + 1
            keep = is_first or signals[0] not in self._pipeline.in_delay_lines
            keep &= any(max(self._pipeline.read_in[signal]) > stage for signal in signals)
            declaration = f"{'(* keep *) ' * keep}reg {span}{' ' * bool(span)}{stem}__s{stage};"
            yield declaration, f"    {stem}__s{stage} <= {source}{span};"

    def _logic(self, stage: int) -> Iterator[str]:
        printed = set()
        for signal, driver in self._netlist.drivers.items():
            if self._pipeline.stages[signal] != stage or signal in self._in_adders:
                continue
            if isinstance(driver, Gate):
                yield from self._gate(self._names[signal][0], driver, stage)
            elif isinstance(driver, Adder) and driver not in printed:
                printed.add(driver)
                yield from self._adder(driver, stage)

    def _pins(self, signals: Sequence[Signal], stage: int) -> tuple[dict[Signal, str], str]:
        """Private copies of one LUT's inputs, and the line that declares them."""
        number, spare = next(self._pin_numbers), LUT_INPUTS - len(signals)
        sources = [f"{spare}'d0"] * (spare > 0) + [self._name(signal, stage) for signal in reversed(signals)]
        instance = f"{self._ports.top}__pins lut__p{number} ({_concatenation(sources)}, i__p{number});"
        pins = {signal: f"i__p{number}[{k}]" for k, signal in enumerate(signals)}
        return pins, f"wire [5:0] i__p{number}; {instance}"

    def _gate(self, name: str, gate: Gate, stage: int) -> Iterator[str]:
        pins, declaration = self._pins(gate.inputs, stage)
        yield declaration
        yield f"wire {name} = {formula(gate.table, list(pins.values()))};"

    def _second_operand(self, direct: Literal, differs: Literal) -> Gate:
        gate = self._netlist.drivers[differs >> 1] if differs >> 1 in self._in_adders else None
        if not isinstance(gate, Gate):
            return simplified((direct, differs), 0b0110)
        size = len(gate.inputs)
        table = (gate.table ^ truth.ones(size)) << (1 << size) | gate.table
        return simplified((*(2 * signal for signal in gate.inputs), direct), table)

    def _adder(self, adder: Adder, stage: int) -> Iterator[str]:
        name = self._adders[adder]
        carry = _ONE if adder.carry_in == TRUE else self._bit(adder.carry_in, stage)
        first, second = [carry], [carry]
        for column, (direct, differs) in enumerate(zip(adder.direct, adder.differs, strict=True), 1):
            if differs == TRUE:
                first.append(_ONE)
                second.append("1'b0")
                continue
            gate = self._second_operand(direct, differs)
            pins = {signal: self._name(signal, stage) for signal in {direct >> 1, *gate.inputs} - {0}}
            if differs >> 1 in self._in_adders:
                private, declaration = self._pins(self._netlist.drivers[differs >> 1].inputs, stage)
                pins |= private
                yield declaration
            first.append(pins.get(direct >> 1, f"1'b{direct}"))
            second.append(formula(gate.table, [pins[signal] for signal in gate.inputs]))
            if len(gate.inputs) > 1:
                yield f"wire {name}_b{column} = {second[-1]};"
                second[-1] = f"{name}_b{column}"
        a, b = (_concatenation(reversed(operand)) for operand in (first, second))
        yield f"wire [{len(adder.results)}:0] {name} = {a} - ~{b};"


def _concatenation(bits: Iterable[str]) -> str:
    return f"{{{', '.join(bits)}}}"


def _indented(line: str) -> list[str]:
    if len(line) <= 106:
        return [f"    {line}".rstrip()]
    return textwrap.wrap(line, 110, initial_indent="    ", subsequent_indent=" " * 12, break_long_words=False)
