"""The slowest path of a netlist of AMD's cells that Yosys has read or mapped, by a longest-path walk."""

from collections import Counter
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.device import Device
from tagforge.errors import ToolError

Net = int | str  # Yosys numbers nets and spells constants.
Cell = Mapping[str, Any]

_KINDS = {
    **dict.fromkeys(["LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2", "INV"], "lut"),
    **dict.fromkeys(["MUXF7", "MUXF8", "MUXF9"], "mux"),
    **dict.fromkeys(["FDRE", "FDSE", "FDCE", "FDPE"], "ff"),
    **dict.fromkeys(["SRL16E", "SRLC16E", "SRLC32E"], "srl"),
    **dict.fromkeys(["CARRY4", "CARRY8"], "carry"),
    "BUFG": "clock",
}
_OUTPUT_PINS = ("O", "O5", "O6", "CO", "Q", "Q15", "Q31")
_CLOCK_PINS = ("C", "CLK")


class _Pin(NamedTuple):
    cell: Cell
    name: str
    place: int
    net: Net

    @property
    def kind(self) -> str:
        return cell_kind(self.cell["type"])


def cell_kind(cell_type: str) -> str:
    if cell_type not in _KINDS:
        raise ToolError(
            f"The mapped netlist holds a {cell_type} cell, whose delay is unknown. "
            "Describe the design with logic and rising-edge registers only."
        )
    return _KINDS[cell_type]


def _pins(cell: Cell, outputs: bool) -> Iterator[_Pin]:
    for name, nets in cell["connections"].items():
        if (name in _OUTPUT_PINS) == outputs and name not in _CLOCK_PINS:
            yield from (
                _Pin(cell, name, place, net) for place, net in enumerate(nets) if isinstance(net, int)
            )


class Wiring:
    """`module` is a flat module of `write_json`."""

    def __init__(self, module: Mapping[str, Any]) -> None:
        cells = module["cells"].values()
        self._drivers = {pin.net: pin for cell in cells for pin in _pins(cell, outputs=True)}
        self._readers = [pin for cell in cells for pin in _pins(cell, outputs=False)]
        self._fanouts = Counter(pin.net for pin in self._readers)
        self._alike = Counter((pin.net, pin.kind, pin.name) for pin in self._readers)
        self._outputs = [
            n for port in module["ports"].values() if port["direction"] != "input" for n in port["bits"]
        ]

    def idle_sites(self) -> int:
        """The carry positions in use that hold no LUT."""
        used: dict[int, int] = {}
        for net in {*self._fanouts, *self._outputs}:
            if (pin := self._drivers.get(net)) and pin.kind == "carry":
                used[id(pin.cell)] = max(used.get(id(pin.cell), 0), pin.place + 1)
        hosted = (p for p in self._readers if (p.kind, p.name) == ("carry", "S") and self._is_dedicated(p))
        return sum(used.values()) - sum(pin.place < used.get(id(pin.cell), 0) for pin in hosted)

    def path_ends_ns(self, device: Device) -> dict[Net, float]:
        """The slowest path into each register, by the net that it drives, and into each output port.

        The ports count as registers.
        """
        delays = device.delays
        arcs: dict[Net, list[tuple[Net, int]]] = {}
        ends: list[tuple[Net, Net, int]] = [(net, net, 0) for net in self._outputs]
        for pin in self._readers:
            wire = (
                delays.dedicated_net
                if self._is_dedicated(pin)
                else delays.general_net(self._fanouts[pin.net])
            )
            for output in _pins(pin.cell, outputs=True):
                if pin.kind in ("ff", "srl"):
                    ends.append((output.net, pin.net, wire))
                if (delay := self._arc(pin, output, wire, device)) is not None:
                    arcs.setdefault(output.net, []).append((pin.net, delay))
        try:
            order = list(
                TopologicalSorter({net: [a for a, _ in into] for net, into in arcs.items()}).static_order()
            )
        except CycleError:
            raise ToolError("The mapped netlist has a loop without a register. Remove it.") from None
        arrival: dict[Net, int] = {}
        for net in order:
            arrival[net] = max(
                (arrival[a] + delay for a, delay in arcs.get(net, ())), default=delays.clock_to_q
            )
        slowest: dict[Net, float] = {}
        for end, net, wire in ends:
            path = arrival.get(net, delays.clock_to_q) + wire + delays.setup + delays.detour
            slowest[end] = max(slowest.get(end, 0.0), path / 1000)
        return slowest

    def _is_dedicated(self, pin: _Pin) -> bool:
        """Whether the connection stays within a slice or a chain."""
        driver, is_only = self._drivers.get(pin.net), self._alike[pin.net, pin.kind, pin.name] == 1
        if driver is None:
            return False
        match pin.kind, pin.name:
            case "carry", "CI":
                return driver.name == "CO"
            case "carry", "S":
                return is_only and driver.kind == "lut" and driver.name != "O5"
            case "carry", "DI":
                beside = pin.cell["connections"]["S"][pin.place]
                return driver.name == "O5" and driver.cell["connections"].get("O6") == [beside]
            case "mux", "I0" | "I1":
                return is_only and driver.kind in ("lut", "mux")
        return (pin.kind, pin.name) == ("ff", "D") and is_only and driver.kind in ("lut", "mux", "carry")

    def _arc(self, pin: _Pin, output: _Pin, wire: int, device: Device) -> int | None:
        """The delay with the net before the pin. None where the output does not follow it within a cycle."""
        delays = device.delays
        if pin.kind == "carry" and pin.name in ("S", "DI"):
            reaches = pin.place + (pin.name == "DI" and output.name == "O") <= output.place
            return wire + delays.carry_from_data if reaches else None
        if pin.kind == "carry":
            if not self._is_dedicated(pin):
                return wire + delays.carry_from_data
            # Yosys maps to CARRY4, of which a device with wider cells holds two in one.
            return (
                0 if self._columns_below(pin.cell) % device.carry_columns else wire + delays.carry_from_carry
            )
        if pin.kind == "srl":
            return wire + delays.lut if pin.name.startswith("A") and output.name == "Q" else None
        if pin.cell["type"] == "LUT6_2" and pin.cell["connections"]["I5"] == ["1"]:
            half = int(pin.cell["parameters"]["INIT"], 2) >> 32 * (output.name == "O6") & truth.ones(5)
            return wire + delays.lut if int(pin.name[1]) in truth.support(half, 5) else None
        return {"lut": wire + delays.lut, "mux": wire + delays.wide_mux}.get(pin.kind)

    def _columns_below(self, cell: Cell) -> int:
        columns, most = 0, len(self._drivers)
        while (
            columns < most
            and (below := self._drivers.get(cell["connections"].get("CI", ["0"])[0]))
            and below.name == "CO"
        ):
            cell, columns = below.cell, columns + len(below.cell["connections"]["S"])
        return columns
