"""Inserts a register wherever a signal passes from one stage to the next."""

from collections import Counter, defaultdict
from functools import partial

from tagforge.compiler.netlist import (
    TRUE,
    Bundle,
    CarryChain,
    Delayed,
    Entry,
    Exit,
    Lut,
    Netlist,
    Register,
    Signal,
    WideMux,
)
from tagforge.compiler.scheduling import MOST_FANOUT

# A shift-register LUT pays only where it replaces many flip-flops.
_MOST_PLAIN_REGISTERS = 8
_LONGEST_SHIFT = 32

Tap = tuple[Signal, int]  # a signal, and the stage in which it is read


def insert_registers(netlist: Netlist, least_cycles: int = 0) -> None:
    """Afterwards every cell reads signals of its own stage only, and every output is a register."""
    outputs = sorted(netlist.output_signals)
    last = max(0, least_cycles - netlist.folding_cycles - 2, *(netlist.stages[signal] for signal in outputs))
    netlist.latency_cycles = last + netlist.folding_cycles + 2
    lines = _Lines(netlist, [(signal, last + 1) for signal in outputs])
    lines.rewire()
    ends = {signal: lines.read((signal, last + 1)) for signal in outputs}
    netlist.outputs = [[bit if bit <= TRUE else 2 * ends[bit >> 1] for bit in own] for own in netlist.outputs]
    netlist.out_valid = lines.read((netlist.in_valid, netlist.latency_cycles - 1))


class _Lines:
    """Makes each register when it is first read, and again when it has all the readers that it may have."""

    def __init__(self, netlist: Netlist, outputs: list[Tap]) -> None:
        self._netlist, self._cells, self._stages = netlist, netlist.cells, netlist.stages
        self._crossings = netlist.crossings
        self._distinct = [item for item in netlist.distinct_cells() if item[0] not in self._crossings]
        logic = ((signal, cell) for signal, cell in self._distinct if not isinstance(cell, Delayed))
        reads = [(source, self._stages[signal]) for signal, cell in logic for source in cell.inputs]
        self._taps: dict[Signal, set[int]] = defaultdict(set)
        for signal, stage in map(self._undelayed, reads + outputs):
            self._taps[signal].add(stage)
        for signal, crossing in reversed(self._crossings.items()):
            for source in crossing.inputs:
                self._taps[source] |= self._taps[signal]
        self._newest: dict[Tap, Signal] = {}
        self._readers = Counter[Signal]()
        self._at_site: dict[tuple[Signal, Signal], Signal] = {}
        self._crossed: dict[tuple[Entry | Exit, Bundle | None], Signal] = {}
        self._exit_reads = Counter[Tap]()
        self._read_outside: dict[Tap, list[Signal]] = defaultdict(list)

    def rewire(self) -> None:
        netlist = self._netlist
        netlist.cells = {}
        sites = {second: first for first, second in netlist.pairs.items()}
        for signal, cell in self._distinct:
            if isinstance(cell, CarryChain):
                chain = cell.reading(partial(self._read_by, signal, None))
                netlist.cells.update((own, chain) for own in chain.sums if own in self._cells)
            elif isinstance(cell, Lut | WideMux):
                read = partial(self._read_by, signal, sites.get(signal, signal))
                netlist.cells[signal] = cell._replace(inputs=tuple(map(read, cell.inputs)))
            elif not isinstance(cell, Delayed):
                netlist.cells[signal] = cell

    def read(self, tap: Tap) -> Signal:
        if tap[0] in self._crossings:
            return self._read_across(*tap)
        signal, stage = self._undelayed(tap)
        # A reader may have a register to itself. Those before that one are shared all the same.
        is_own = stage > self._stages[signal] and self._netlist.register_fanouts[signal] == 1
        missing, stage = [stage] * is_own, stage - is_own
        while stage > self._stages[signal] and not self._has_room((signal, stage)):
            missing.append(stage)
            stage = self._stage_before(signal, stage)
        source = self._newest.get((signal, stage), signal)
        for stage in reversed(missing):
            self._readers[source] += 1
            register = Register(source, stage - self._stages[source])
            source = self._add(register, source, stage)
            if not (is_own and stage == missing[0]):
                self._newest[signal, stage] = source
        self._readers[source] += 1
        return source

    def _read_across(self, signal: Signal, stage: int) -> Signal:
        """A signal waits on the side of its driver, where other readers share its registers."""
        crossing = self._crossings[signal]
        if isinstance(crossing, Entry):
            crossing = Entry(tuple(self.read((source, stage)) for source in crossing.inputs))
        else:
            # The first reader of each lane shares a register with those of the others, and so on.
            turn, registers = self._exit_reads[signal, stage], self._read_outside[crossing.source, stage]
            self._exit_reads[signal, stage] += 1
            if turn == len(registers):
                registers.append(self.read((crossing.source, stage)))
            crossing = Exit(registers[turn], crossing.lane)
        key = crossing, self._netlist.bundles.get(signal)
        if key not in self._crossed:
            self._crossed[key] = self._add(crossing, signal, stage)
        return self._crossed[key]

    def _add(self, cell: Register | Entry | Exit, beside: Signal, stage: int) -> Signal:
        netlist = self._netlist
        signal = netlist.add(cell, "pipeline")
        self._stages[signal] = stage
        if beside in netlist.bundles:
            netlist.bundles[signal] = netlist.bundles[beside]
        return signal

    def _read_by(self, reader: Signal, site: Signal | None, source: Signal) -> Signal:
        tap = source, self._stages[reader]
        if site is None:
            return self.read(tap)
        if (site, source) not in self._at_site:
            self._at_site[site, source] = self.read(tap)
        return self._at_site[site, source]

    def _undelayed(self, tap: Tap) -> Tap:
        cell = self._cells[tap[0]]
        return (cell.source, tap[1] + cell.cycles) if isinstance(cell, Delayed) else tap

    def _has_room(self, tap: Tap) -> bool:
        most = self._netlist.register_fanouts[tap[0]]
        return tap in self._newest and self._readers[self._newest[tap]] < (most if most > 1 else MOST_FANOUT)

    def _stage_before(self, signal: Signal, stage: int) -> int:
        """A long wait is a shift register between two flip-flops, as it is too slow to border on logic."""
        taps = {self._stages[signal], *self._taps[signal]}
        if stage in taps or signal == self._netlist.in_valid:
            return stage - 1
        earlier, later = max(tap for tap in taps if tap < stage), min(tap for tap in taps if tap > stage)
        if later - earlier <= _MOST_PLAIN_REGISTERS or stage == earlier + 1:
            return stage - 1
        return max(earlier + 1, stage - _LONGEST_SHIFT)
