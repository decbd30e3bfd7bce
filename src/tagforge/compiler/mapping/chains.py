"""Saves LUTs in finished carry chains, now that it is known which of their sums are read."""

from dataclasses import replace

from tagforge.compiler import truth
from tagforge.compiler.netlist import FALSE, CarryChain, Literal, Lut, Netlist, simplified, substituted

# Two columns as one, from the direct and the propagating bit of the lower and then of the upper.
_DIRECT = truth.tabulate(lambda row: row >> (0 if row >> 3 else 2) & 1, 4)
_PROPAGATE = truth.tabulate(lambda row: row >> 1 & row >> 3 & 1, 4)


def tidy_chains(netlist: Netlist) -> None:
    """Until now every column has had a LUT of its own."""
    _absorb_inverted_signs(netlist)
    for chain in netlist.chains:
        tidy = _without_buffers(netlist, _looking_ahead(netlist, chain))
        netlist.cells.update((signal, tidy) for signal in chain.sums if signal in netlist.cells)


def _absorb_inverted_signs(netlist: Netlist) -> None:
    """A chain's top sum has no carry to spoil, so its column's LUT can invert it for an output."""
    pins, outputs = netlist.fanouts(), netlist.output_signals
    absorbed = {}
    for signal in outputs:
        lut = netlist.cells[signal]
        if not isinstance(lut, Lut) or (len(lut.inputs), lut.table) != (1, 0b01) or pins[signal]:
            continue
        chain = netlist.cells[top := lut.inputs[0]]
        if isinstance(chain, CarryChain) and top == chain.sums[-1] and pins[top] == 1 and top not in outputs:
            netlist.invert(chain.propagate[-1] >> 1)
            absorbed[2 * signal] = 2 * top
    netlist.outputs = [[absorbed.get(bit, bit) for bit in bits] for bits in netlist.outputs]


def _looking_ahead(netlist: Netlist, chain: CarryChain) -> CarryChain:
    """Low columns whose sums are unread, as in a comparison, share a site while its inputs last."""
    cells, pairs = netlist.cells, netlist.pairs

    def stands_alone(direct: Literal, propagate: Literal) -> bool:
        """Whether the column neither exports a carry nor imports one."""
        return pairs.get(propagate >> 1) == (direct >> 1 if direct >> 1 in chain.luts else None)

    unread = next(k for k, signal in enumerate(chain.sums) if signal in cells)
    first, *rest = zip(chain.direct, chain.propagate, strict=True)
    columns = [first]
    for place, column in enumerate(rest, 1):
        if place < unread and stands_alone(*columns[-1]) and stands_alone(*column):
            bits = (*columns[-1], *column)
            own = {
                s: lut for bit in bits if (s := bit >> 1) in chain.luts and isinstance(lut := cells[s], Lut)
            }
            direct, propagate = (substituted(simplified(bits, table), own) for table in (_DIRECT, _PROPAGATE))
            if len({*direct.inputs, *propagate.inputs}) < netlist.device.lut_inputs:
                # The two new LUTs take the numbers of the columns' old ones, and so their place in the order.
                lower, upper = columns.pop()[1] >> 1, column[1] >> 1
                pairs.pop(lower, None)
                cells[lower], cells[upper], pairs[upper] = direct, propagate, lower
                column = 2 * lower, 2 * upper
        columns.append(column)
    return _with_columns(chain, columns)


def _without_buffers(netlist: Netlist, chain: CarryChain) -> CarryChain:
    """A column that adds one bit or none needs no LUT."""
    columns = []
    for direct, propagate in zip(chain.direct, chain.propagate, strict=True):
        lut = netlist.cells[propagate >> 1]
        assert isinstance(lut, Lut)
        if propagate >> 1 not in netlist.pairs and (not lut.inputs or lut.is_buffer):
            propagate = 2 * sum(lut.inputs) + (lut.table & 1)
        columns.append((FALSE if direct == propagate else direct, propagate))
    return _with_columns(chain, columns)


def _with_columns(chain: CarryChain, columns: list[tuple[Literal, Literal]]) -> CarryChain:
    direct, propagate = zip(*columns, strict=True)
    return replace(chain, direct=direct, propagate=propagate, sums=chain.sums[-len(columns) :])
