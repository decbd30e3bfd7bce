"""The slowest path of a netlist that Yosys has mapped, by a longest-path walk."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tagforge.compiler import delays
from tagforge.errors import ToolError

Net = int | str  # Yosys numbers nets and spells constants.
Cell = Mapping[str, Any]

_KINDS = {
    **dict.fromkeys(["LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "INV"], "lut"),
    **dict.fromkeys(["MUXF7", "MUXF8", "MUXF9"], "mux"),
    **dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], "ff"),
    **dict.fromkeys(["SRL16E", "SRLC16E", "SRLC32E"], "srl"),
    "CARRY4": "carry",
    "BUFG": "clock",
}
# (driver, reader, reader's pin): connections that stay inside a slice.
_DEDICATED = {
    ("carry", "carry", "CI"),
    ("lut", "carry", "S"),
    ("lut", "carry", "DI"),
    *((driver, "mux", pin) for driver in ("lut", "mux") for pin in ("I0", "I1")),
    *((driver, "ff", "D") for driver in ("lut", "mux", "carry")),
}
_OUTPUT_PINS = ("O", "CO", "Q", "Q15", "Q31")
_CLOCK_PINS = ("C", "CLK")


def cell_kind(cell_type: str) -> str:
    if cell_type not in _KINDS:
        raise ToolError(
            f"The mapped netlist holds a {cell_type} cell, whose delay is unknown. "
            "Describe the design with logic and rising-edge registers only."
        )
    return _KINDS[cell_type]


def _pins(cell: Cell, outputs: bool) -> Iterator[tuple[str, int, Net]]:
    for pin, nets in cell["connections"].items():
        if (pin in _OUTPUT_PINS) == outputs and pin not in _CLOCK_PINS:
            yield from ((pin, place, net) for place, net in enumerate(nets) if isinstance(net, int))


def _cell_delay(kind: str, pin: str, place: int, output_pin: str, output_place: int) -> int | None:
    """None where the output does not follow the input within a cycle."""
    if kind == "carry":
        if pin == "CI":
            return delays.CARRY4_FROM_CARRY
        reaches = place + (pin == "DI" and output_pin == "O") <= output_place
        return delays.CARRY_FROM_DATA if reaches else None
    if kind == "srl":
        return delays.LUT if pin.startswith("A") and output_pin == "Q" else None
    return {"lut": delays.LUT, "mux": delays.WIDE_MUX}.get(kind)


def path_ends_ns(module: Mapping[str, Any]) -> dict[Net, float]:
    """The slowest path into each register, by the net that it drives, and into each output port.

    `module` is a flat module of `write_json`. Its ports count as registers.
    """
    cells = [(cell_kind(cell["type"]), cell) for cell in module["cells"].values()]
    driver = {net: kind for kind, cell in cells for _, _, net in _pins(cell, outputs=True)}
    arcs: dict[Net, list[tuple[Net, int]]] = {}
    ends: list[tuple[Net, Net, int]] = [
        (net, net, 0)
        for port in module["ports"].values()
        if port["direction"] != "input"
        for net in port["bits"]
    ]
    for kind, cell in cells:
        for pin, place, net in _pins(cell, outputs=False):
            wire = delays.DEDICATED_NET if (driver.get(net), kind, pin) in _DEDICATED else delays.GENERAL_NET
            if kind in ("ff", "srl"):
                ends.append((next(_pins(cell, outputs=True))[2], net, wire))
            for output_pin, output_place, output in _pins(cell, outputs=True):
                delay = _cell_delay(kind, pin, place, output_pin, output_place)
                if delay is not None:
                    arcs.setdefault(output, []).append((net, wire + delay))
    try:
        order = list(
            TopologicalSorter({net: [a for a, _ in into] for net, into in arcs.items()}).static_order()
        )
    except CycleError:
        raise ToolError("The mapped netlist has a loop without a register. Remove it.") from None
    arrival: dict[Net, int] = {}
    for net in order:
        arrival[net] = max((arrival[a] + delay for a, delay in arcs.get(net, ())), default=delays.CLOCK_TO_Q)
    slowest: dict[Net, float] = {}
    for end, net, wire in ends:
        slowest[end] = max(slowest.get(end, 0.0), (arrival.get(net, delays.CLOCK_TO_Q) + wire) / 1000)
    return slowest
