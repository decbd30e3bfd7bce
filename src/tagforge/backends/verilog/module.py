"""What both Verilog files of a core share: the header, the ports and the name of each signal."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from tagforge.backends.names import identifier, interface
from tagforge.compiler.netlist import (
    TRUE,
    Bundle,
    CarryChain,
    Cell,
    Entry,
    Exit,
    Literal,
    Netlist,
    PortBit,
    Register,
    Signal,
)
from tagforge.ir.model import Model
from tagforge.ir.storage import model_hash
from tagforge.target import Target

_HEADER = """\
// {top}: written by tagforge, pipelined for {clock:g} MHz on {device.family} {device.speed_grade}.
//
// {arrivals}
// It gives each jet's outputs {latency} cycles later, with out_valid.
// There is no reset. Holding in_valid low for {latency} cycles clears the core.
// Signal N is named PART__N after its part of the core, and stageK__N if it is a register.

`timescale 1ns / 1ps
`default_nettype none
// Bits that cannot change a result are left unread.
// verilator lint_off UNUSED
// verilator lint_off SYMRSVDWORD"""
_BEFORE_LANES = "\n// verilator lint_off DECLFILENAME\n// verilator lint_off PINCONNECTEMPTY"


class Module:
    def __init__(self, model: Model, netlist: Netlist, target: Target) -> None:
        self.netlist, self._model, self._target = netlist, model, target
        self._ports = interface(model)
        self.top = self._ports.top
        self._parts = {part: identifier(part) for part in set(netlist.parts.values())}
        self._names: dict[Signal, str] = {}
        # By bundle, with None for the top module.
        self._cells: dict[Bundle | None, list[tuple[Signal, Cell]]] = {None: []}
        self._entries: dict[Bundle, dict[Signal, Entry]] = defaultdict(dict)
        self._exits: dict[Bundle, dict[Signal, dict[int, Signal]]] = defaultdict(lambda: defaultdict(dict))
        for signal, cell in netlist.distinct_cells():
            if not isinstance(cell, PortBit | Entry | Exit):
                self._cells.setdefault(netlist.bundles.get(signal), []).append((signal, cell))
            if isinstance(cell, Entry):
                self._entries[netlist.bundles[signal]][signal], self._names[signal] = cell, f"entry__{signal}"
            elif isinstance(cell, Exit):
                self._exits[netlist.bundles[cell.source]][cell.source][cell.lane] = signal
                self._names[signal] = f"exit__{signal}"
            elif isinstance(cell, PortBit):
                is_valid = signal == netlist.in_valid
                self._names[signal] = (
                    "in_valid" if is_valid else f"{self._ports.inputs[cell.port]}[{cell.place}]"
                )
            elif isinstance(cell, CarryChain):
                vector = self.sum_name(signal)
                self._names.update((p.sum, f"{vector}[{k}]") for k, p in enumerate(cell.positions) if p.sum)
            elif isinstance(cell, Register):
                self._names[signal] = f"stage{netlist.stages[signal]}__{signal}"
            else:
                self._names[signal] = f"{self._parts[netlist.parts[signal]]}__{signal}"
        self.bundles = {bundle: f"lane{k}" for k, bundle in enumerate(sorted(self._exits))}

    def name(self, signal: Signal) -> str:
        return self._names[signal]

    def bit(self, literal: Literal) -> str:
        return f"1'b{literal}" if literal <= TRUE else self._names[literal >> 1]

    def vector(self, bits: Iterable[Literal]) -> str:
        """The bits come lowest first."""
        return f"{{{', '.join(reversed([self.bit(bit) for bit in bits]))}}}"

    def sum_name(self, signal: Signal) -> str:
        """The vector of the chain that drives the signal."""
        chain = self.netlist.cells[signal]
        assert isinstance(chain, CarryChain)
        return f"{self._parts[self.netlist.parts[signal]]}__sum{chain.sums[0]}"

    def cells(self, bundle: Bundle | None) -> list[tuple[Signal, Cell]]:
        """Of one lane of a bundle, or else of the top module."""
        return self._cells.get(bundle, [])

    def stages(self, bundle: Bundle | None) -> Iterator[tuple[str, list[tuple[Signal, Cell]]]]:
        """Each stage's heading and cells: its registers, then its logic."""
        cells = defaultdict(list)
        for signal, cell in self.cells(bundle):
            cells[self.netlist.stages[signal]].append((signal, cell))
        for stage, own in sorted(cells.items()):
            yield (
                f"// ---- Stage {stage} ----",
                sorted(own, key=lambda item: not isinstance(item[1], Register)),
            )

    def header(self) -> str:
        lanes, latency = self.netlist.lanes, self.netlist.latency_cycles
        arrivals = "It can take a jet on every rising edge."
        if lanes > 1:
            arrivals = (
                f"Jets must be at least {lanes} cycles apart, since {lanes} lanes take turns on each circuit."
            )
        clock, device = self._target.clock_mhz, self.netlist.device
        header = _HEADER.format(top=self.top, clock=clock, device=device, arrivals=arrivals, latency=latency)
        return header + _BEFORE_LANES * bool(self.bundles)

    def ports(self, typed: bool) -> list[tuple[str, str, str]]:
        """Each port's declaration, name and comment. Only `typed` ones show their sign and binary point."""
        model, names = self._model, self._ports
        inputs = zip(names.inputs, (port.type for port in model.inputs), strict=True)
        outputs = zip(names.outputs, map(model.output_type, model.outputs), strict=True)
        ports = [("input wire", "clk", "")]
        for direction, valid, words in (("input", "in_valid", inputs), ("output", "out_valid", outputs)):
            ports.append((f"{direction} wire", valid, ""))
            for name, word in words:
                declaration = f"{direction} wire {'signed ' * (typed and word.signed)}[{word.bits - 1}:0]"
                ports.append((declaration, name, f"  // in steps of 2^{-word.frac}" * typed))
        return ports

    def constants(self) -> list[str]:
        return [
            f"localparam LATENCY_CYCLES = {self.netlist.latency_cycles};",
            f"localparam [255:0] MODEL_HASH = 256'h{model_hash(self._model)};",
        ]

    def lane_text(self, bundle: Bundle, controls: Sequence[str], body: Iterable[str]) -> str:
        """The module of a bundle's lanes. `controls` are the clock, and its enable if there is one."""
        leaving = {f"result{signal}": self.name(signal) for signal in self._exits[bundle]}
        ports = [("input wire", name, "") for name in (*controls, *map(self.name, self._entries[bundle]))]
        ports += [("output wire", name, "") for name in leaving]
        results = (f"assign {port} = {name};" for port, name in leaving.items())
        return module_text(f"{self.top}__{self.bundles[bundle]}", ports, [*body, "", *results]) + "\n\n"

    def exits(self) -> Iterator[str]:
        for bundle in self.bundles:
            yield from (f"wire {self.name(s)};" for own in self._exits[bundle].values() for s in own.values())

    def instances(self, controls: Sequence[str]) -> Iterator[str]:
        for bundle, name in self.bundles.items():
            for lane in range(bundle.lanes):
                pins = {control: control for control in controls}
                pins |= {
                    self.name(s): self.name(own.inputs[lane]) for s, own in self._entries[bundle].items()
                }
                for signal, exits in self._exits[bundle].items():
                    pins[f"result{signal}"] = self.name(exits[lane]) if lane in exits else ""
                connections = ", ".join(f".{pin}({net})" for pin, net in pins.items())
                yield from ("", f"{self.top}__{name} {name}__copy{lane} ({connections});")

    def outputs(self) -> Iterator[str]:
        yield from ("", f"assign out_valid = {self.name(self.netlist.out_valid)};")
        for name, bits in zip(self._ports.outputs, self.netlist.outputs, strict=True):
            yield f"assign {name} = {self.vector(bits)};"


def module_text(name: str, ports: list[tuple[str, str, str]], body: Iterable[str]) -> str:
    declared = (
        f"{kind} {port}{',' * (k < len(ports))}{note}" for k, (kind, port, note) in enumerate(ports, 1)
    )
    lines = [f"module {name} (", *map(_indented, declared), ");", *map(_indented, body), "endmodule"]
    return "\n".join(lines)


def _indented(line: str) -> str:
    if len(line) <= 240:
        return f"    {line}".rstrip()
    return textwrap.fill(line, 110, initial_indent="    ", subsequent_indent=" " * 12, break_long_words=False)
