"""A netlist holds one lane of each bundle. Unrolled, it holds them all, as the device does."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tagforge.compiler.netlist import (
    TRUE,
    Bundle,
    CarryChain,
    Cell,
    Entry,
    Exit,
    Literal,
    Lut,
    Netlist,
    Register,
    Signal,
    WideMux,
)

# The signals of each further lane are numbered this much higher.
LANE_STRIDE = 10**8


def unrolled(netlist: Netlist) -> Netlist:
    """With only what counting and timing need."""
    if not netlist.bundles:
        return netlist
    cells = unrolled_cells(netlist.cells, netlist.bundles)
    return Netlist(
        netlist.device,
        cells=cells,
        parts={signal: netlist.parts[signal % LANE_STRIDE] for signal in cells},
        pairs={
            first + offset: second + offset
            for first, second in netlist.pairs.items()
            for offset in _offsets(netlist.bundles, first)
        },
        lanes=netlist.lanes,
        latency_cycles=netlist.latency_cycles,
    )


def unrolled_cells(cells: Mapping[Signal, Cell], bundles: Mapping[Signal, Bundle]) -> dict[Signal, Cell]:
    """Each after those that it reads, and with no entries or exits between them."""
    if not bundles:
        return dict(cells)
    copies: dict[Signal, Cell] = {}
    last = None
    for signal, cell in cells.items():
        if isinstance(cell, Entry | Exit) or (cell is last and isinstance(cell, CarryChain)):
            continue
        last = cell
        for offset in _offsets(bundles, signal):
            copy = _copy(cells, cell, offset)
            own = [s for s in cell.sums if s in cells] if isinstance(cell, CarryChain) else [signal]
            copies.update((s + offset, copy) for s in own)
    return copies


def driven(cells: Mapping[Signal, Cell], literal: Literal) -> Literal:
    """The same bit, named by the cell that drives it."""
    return literal if literal <= TRUE else 2 * _driver(cells, 0, literal >> 1) + (literal & 1)


def _offsets(bundles: Mapping[Signal, Bundle], signal: Signal) -> range:
    return range(0, LANE_STRIDE * (bundles[signal].lanes if signal in bundles else 1), LANE_STRIDE)


def _driver(cells: Mapping[Signal, Cell], offset: int, signal: Signal) -> Signal:
    lane, own = divmod(signal + offset, LANE_STRIDE)
    cell = cells[own]
    if isinstance(cell, Entry):
        return _driver(cells, 0, cell.inputs[lane])
    return _driver(cells, cell.lane * LANE_STRIDE, cell.source) if isinstance(cell, Exit) else signal + offset


def _copy(cells: Mapping[Signal, Cell], cell: Cell, offset: int) -> Cell:
    source = partial(_driver, cells, offset)
    if isinstance(cell, Lut | WideMux):
        return cell._replace(inputs=tuple(map(source, cell.inputs)))
    if isinstance(cell, Register):
        return Register(source(cell.source), cell.cycles)
    if isinstance(cell, CarryChain):
        sums, luts = (
            [own + offset for own in cell.sums],
            range(cell.luts.start + offset, cell.luts.stop + offset),
        )
        return replace(cell.reading(source), sums=sums, luts=luts)
    return cell
