"""Puts two LUTs into one site wherever they have five inputs between them."""

from collections import defaultdict
from itertools import islice

from tagforge.compiler.netlist import Bundle, CarryChain, Lut, Netlist, Signal

# How many readers of each input are tried as partners, so that time stays linear.
_MOST_TRIED, _NEIGHBOURS = 40, 4


def pair_twins(netlist: Netlist) -> None:
    """LUTs of the very same inputs pair before they are scheduled, as that halves their inputs' fan-out."""
    waiting: dict[frozenset[Signal], Signal] = {}
    for signal, inputs in _unpaired(netlist).items():
        if inputs in waiting:
            netlist.pairs[waiting.pop(inputs)] = signal
        else:
            waiting[inputs] = signal


def _unpaired(netlist: Netlist) -> dict[Signal, frozenset[Signal]]:
    """The inputs of each LUT that could still share its site."""
    taken = {signal for _, cell in netlist.distinct_cells() for signal in netlist.private_signals(cell)}
    taken.update(netlist.pairs, netlist.pairs.values())
    return {
        signal: frozenset(cell.inputs)
        for signal, cell in netlist.cells.items()
        if isinstance(cell, Lut) and len(cell.inputs) < netlist.device.lut_inputs and signal not in taken
    }


def pair_luts(netlist: Netlist) -> None:
    """Partners share a stage and mostly an input, so they are near each other. No path gets deeper."""
    room, stages = netlist.device.lut_inputs - 1, netlist.stages
    inputs, taken = _unpaired(netlist), set[Signal]()
    earliest, latest = _depths(netlist)
    order = sorted(inputs, key=lambda signal: -len(inputs[signal]))
    readers: dict[tuple[Signal, int], dict[Signal, None]] = defaultdict(dict)
    for signal in order:
        for source in inputs[signal]:
            readers[source, stages[signal]][signal] = None

    def withdraw(signal: Signal) -> None:
        taken.add(signal)
        for source in inputs[signal]:
            del readers[source, stages[signal]][signal]

    def fit(signal: Signal, other: Signal) -> bool:
        return (
            len(inputs[signal] | inputs[other]) <= room
            and earliest[other] < latest.get(signal, len(stages))
            and earliest[signal] < latest.get(other, len(stages))
        )

    lonely = []
    for signal in order:
        if signal in taken:
            continue
        withdraw(signal)
        own = inputs[signal]
        near = {other for source in own for other in islice(readers[source, stages[signal]], _MOST_TRIED)}
        partners = [
            (-len(inputs[other]), len(own | inputs[other]), other) for other in near if fit(signal, other)
        ]
        if partners:
            netlist.pairs[signal] = min(partners)[2]
            withdraw(netlist.pairs[signal])
        else:
            lonely.append(signal)
    # LUTs that were made one after another mostly belong to one word, so they too will be near each other.
    waiting: dict[tuple[int, Bundle | None], list[Signal]] = defaultdict(list)
    for signal in sorted(lonely):
        others = waiting[stages[signal], netlist.bundles.get(signal)]
        partners = [(-len(inputs[other]), 0, other) for other in others if fit(signal, other)]
        if partners:
            netlist.pairs[signal] = min(partners)[2]
            others.remove(netlist.pairs[signal])
        else:
            others[:] = *others[1 - _NEIGHBOURS :], signal


def _depths(netlist: Netlist) -> tuple[dict[Signal, int], dict[Signal, int]]:
    """Within its stage, each signal's depth in cells, and that of its first reader."""
    depths: dict[Signal, int] = {}
    readers: dict[Signal, int] = {}
    for signal, cell in netlist.distinct_cells():
        sources = [source for source in cell.inputs if netlist.stages[source] == netlist.stages[signal]]
        depth = 1 + max((depths[source] for source in sources), default=0)
        depths.update(dict.fromkeys(cell.sums if isinstance(cell, CarryChain) else (signal,), depth))
        for source in sources:
            readers[source] = min(readers.get(source, depth), depth)
    return depths, readers
