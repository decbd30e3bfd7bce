"""Inserts a register wherever a signal passes from one stage to the next."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise

from tagforge.compiler.netlist import (
    TRUE,
    CarryChain,
    Cell,
    Delayed,
    Literal,
    Lut,
    Netlist,
    PortBit,
    Register,
    Signal,
)

# A shift-register LUT pays only where it replaces several flip-flops.
_MOST_PLAIN_REGISTERS = 8
_SHORTEST_SHIFT, _LONGEST_SHIFT = 3, 32
# It is too slow to end a full stage, so even a delay line starts as flip-flops.
_KEPT_REGISTERS = 2


def insert_registers(scheduled: Netlist, least_cycles: int = 0) -> Netlist:
    """Afterwards every cell reads signals of its own stage only, and every output is a register."""
    stages = scheduled.stages
    last = max(0, least_cycles - scheduled.folding_cycles - 2, *(stages[s] for s in scheduled.output_signals))
    cells: dict[Signal, Cell] = {s: c for s, c in scheduled.cells.items() if not isinstance(c, Delayed)}
    netlist = Netlist(scheduled.device, {}, dict(scheduled.parts), [], dict(stages), scheduled.next_signal)
    netlist.lanes, netlist.folding_cycles = scheduled.lanes, scheduled.folding_cycles
    netlist.latency_cycles = last + scheduled.folding_cycles + 2

    def tap(signal: Signal, stage: int) -> tuple[Signal, int]:
        cell = scheduled.cells[signal]
        return (cell.source, stage + cell.cycles) if isinstance(cell, Delayed) else (signal, stage)

    reads = [(source, stages[signal]) for signal, cell in cells.items() for source in cell.inputs]
    taps: dict[Signal, set[int]] = defaultdict(set)
    for signal, stage in (tap(*read) for read in reads + [(s, last) for s in scheduled.output_signals]):
        taps[signal] |= {stages[signal], stage}
    words = {s: cell.port if isinstance(cell, PortBit) else cell for s, cell in cells.items()}
    delay_lines = {
        words[signal]
        for signal, own in taps.items()
        if any(later - earlier > _MOST_PLAIN_REGISTERS for earlier, later in pairwise(sorted(own)))
    }
    held: dict[tuple[Signal, int], Signal] = {}

    def read(bit: Literal, stage: int) -> Literal:
        return bit if bit <= TRUE else 2 * held[tap(bit >> 1, stage)]

    for signal, cell in cells.items():
        stage = stages[signal]
        if isinstance(cell, Lut):
            cell = Lut(tuple(held[tap(source, stage)] for source in cell.inputs), cell.table)
        elif isinstance(cell, CarryChain):
            rows = (tuple(read(bit, stage) for bit in row) for row in (cell.direct, cell.propagate))
            registered = replace(
                cell, direct=next(rows), propagate=next(rows), carry_in=read(cell.carry_in, stage)
            )
            cell = next((netlist.cells[s] for s in cell.sums if s in netlist.cells), registered)
        netlist.cells[signal], held[signal, stage] = cell, signal
        for later, register in _register_line(netlist, signal, taps[signal], words[signal] in delay_lines):
            held[signal, later] = register
    ends = {
        s: netlist.add(Register(held[tap(s, last)]), "pipeline") for s in sorted(scheduled.output_signals)
    }
    netlist.stages |= dict.fromkeys(ends.values(), last + 1)
    netlist.outputs = [
        [bit if bit <= TRUE else 2 * ends[bit >> 1] for bit in bits] for bits in scheduled.outputs
    ]
    return netlist


def _register_line(
    netlist: Netlist, signal: Signal, taps: set[int], shifts: bool
) -> list[tuple[int, Signal]]:
    """The stages and registers that hold the signal until its last tap."""
    line = [(netlist.stages[signal], signal)]
    for tap in sorted({min(line[0][0] + _KEPT_REGISTERS, max(taps, default=0)), *taps}):
        step = _LONGEST_SHIFT if shifts and tap - line[-1][0] >= _SHORTEST_SHIFT else 1
        while (cycles := min(step, tap - line[-1][0])) > 0:
            register = netlist.add(Register(line[-1][1], cycles, shifts), "pipeline")
            netlist.stages[register] = line[-1][0] + cycles
            line.append((netlist.stages[register], register))
    return line
