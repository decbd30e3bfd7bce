"""The certificate: how the compiler got from the model to the logic, for the check `proof` to follow."""

import json
from collections.abc import Iterator
from dataclasses import replace

from tagforge.compiler.folding import Earlier
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import CarryChain, Cell, Delayed, Lut, Netlist, PortBit, Signal
from tagforge.compiler.unrolling import driven, unrolled_cells
from tagforge.ir import ops, storage

FORMAT = 1


def certificate_files(netlist: Netlist) -> dict[str, str]:
    """A model file holds no delays, so each is written as a shift by 0 and listed beside it."""
    derivation = netlist.derivation
    assert derivation is not None
    model, nodes, delays = derivation.model, [], list[tuple[int, int]]()
    for node, (wire,) in model.steps():
        if isinstance(node, Earlier):
            delays.append((wire, node.cycles))
            node = ops.Shift(node.operands, 0)
        nodes.append(node)
    ports = tuple(replace(port, name=f"port_{k}") for k, port in enumerate(model.inputs))
    cells = derivation.definitions
    sums = [(wires, _driven_sum(cells, value)) for wires, value in derivation.claims]
    outputs = [[driven(cells, bit) for bit in bits] for bits in derivation.outputs]
    claims = [(list(wires.items()), own.constant, list(own.weights.items())) for wires, own in sums]
    read = {signal for _, own in sums for signal in own.weights}
    read |= {bit >> 1 for bits in outputs for bit in bits}
    sections = {
        "format": FORMAT,
        "cycles": netlist.folding_cycles,
        "delays": delays,
        "signals": list(_definitions(unrolled_cells(cells, netlist.bundles), read))[::-1],
        "claims": claims,
        "outputs": outputs,
    }
    return {
        "proof/lowered.json": storage.dumps(replace(model, name="lowered", inputs=ports, nodes=tuple(nodes))),
        "proof/logic.json": json.dumps(sections, separators=(",", ":")) + "\n",
    }


def _driven_sum(cells: dict[Signal, Cell], value: Word | Sum) -> Sum:
    given = Sum().add(value)
    total = Sum(constant=given.constant)
    for signal, weight in given.weights.items():
        total.add_bit(driven(cells, 2 * signal), weight)
    return total


def _definitions(cells: dict[Signal, Cell], read: set[Signal]) -> Iterator[tuple]:
    """Of the signals that are read and all before them, the last first."""
    for signal, cell in reversed(cells.items()):
        if isinstance(cell, CarryChain):
            if signal != cell.sums[0] or read.isdisjoint(cell.sums):
                continue
            yield "adder", signal, cell.direct, cell.propagate, cell.carry_in
        elif signal not in read:
            continue
        elif isinstance(cell, Lut):
            yield "gate", signal, [2 * source for source in cell.inputs], cell.table
        elif isinstance(cell, Delayed):
            yield "delay", signal, 2 * cell.source, cell.cycles
        elif isinstance(cell, PortBit):
            yield "port", signal, *cell
        read.update(cell.inputs)
