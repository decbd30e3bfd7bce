"""What AMD's cells do, as in the UNISIM library's models."""

import re
from collections.abc import Sequence

from tagforge.errors import CheckError
from tagforge.tools.verilog import truth
from tagforge.tools.verilog.expressions import Unreadable, number
from tagforge.tools.verilog.module import CLOCK, ENABLE, HIGH, LOW, Function, Module, Net, Register

Pins = dict[str, Sequence[Net]]
_LUT_PINS = ("I0", "I1", "I2", "I3", "I4", "I5")


def _ports(inputs: str, outputs: str) -> tuple[dict[str, int], dict[str, int]]:
    """Each pin with its width, from words such as `S/8`."""
    first, second = (
        {pin: int(width or 1) for pin, width in re.findall(r"(\w+)/?(\d*)", side)}
        for side in (inputs, outputs)
    )
    return first, first | second


# For each kind of cell: its inputs and all its pins, and the width of its INIT.
KINDS = {
    **{f"LUT{size}": (_ports(" ".join(_LUT_PINS[:size]), "O"), 1 << size) for size in range(1, 7)},
    **{f"MUXF{size}": (_ports("I0 I1 S", "O"), 0) for size in (7, 8, 9)},
    "LUT6_2": (_ports(" ".join(_LUT_PINS), "O5 O6"), 64),
    "CARRY4": (_ports("CI CYINIT DI/4 S/4", "O/4 CO/4"), 0),
    "CARRY8": (_ports("CI CI_TOP DI/8 S/8", "O/8 CO/8"), 0),
    "FDRE": (_ports("C CE D R", "Q"), 1),
    "SRL16E": (_ports("CLK CE D A0 A1 A2 A3", "Q"), 16),
    "SRLC32E": (_ports("CLK CE D A/5", "Q Q31"), 32),
}


def add_cell(module: Module, kind: str, name: str, parameters: dict[str, str], pins: Pins) -> None:
    if kind not in KINDS:
        raise Unreadable
    (inputs, widths), init_bits = KINDS[kind]
    bits, init = number(parameters.pop("INIT")) if "INIT" in parameters else (init_bits, 0)
    halves = parameters.pop("CARRY_TYPE", '"SINGLE_CY8"') if kind == "CARRY8" else '"SINGLE_CY8"'
    if parameters or bits != init_bits or halves not in ('"SINGLE_CY8"', '"DUAL_CY4"'):
        raise Unreadable
    if not inputs.keys() <= pins.keys() or any(len(nets) != widths.get(pin) for pin, nets in pins.items()):
        raise Unreadable
    for pin in widths.keys() - pins.keys():
        pins[pin] = module.new_nets(widths[pin])
    if kind == "FDRE" or kind.startswith("SRL"):
        _add_registers(module, name, init, pins)
        return
    if kind.startswith("CARRY"):
        _add_chain(module, pins, halves == '"DUAL_CY4"')
        return
    sources = [pins[pin][0] for pin in inputs]
    if kind == "LUT6_2":
        module.drive(pins["O5"][0], _lut(sources[:5], init & truth.ones(5)))
        module.drive(pins["O6"][0], _lut(sources, init))
    else:
        module.drive(pins["O"][0], Function(sources, init if init_bits else truth.CHOICE))


def _lut(sources: list[Net], table: int) -> Function:
    """Without the pins that only the other half of the LUT reads, which may even hold this half's output."""
    if len(sources) == 6 and sources[5] == HIGH:
        sources, table = sources[:5], table >> 32
    kept = truth.support(table, len(sources))
    return Function([net if place in kept else LOW for place, net in enumerate(sources)], table)


def _add_chain(module: Module, pins: Pins, in_halves: bool) -> None:
    (carry,) = pins["CI"]
    if "CYINIT" in pins:
        carry = module.add(Function((carry, *pins["CYINIT"]), truth.OR))
    for place, (total, parity, direct, out) in enumerate(
        zip(*map(pins.__getitem__, ("O", "S", "DI", "CO")), strict=True)
    ):
        if in_halves and place == 4:
            (carry,) = pins["CI_TOP"]
        module.drive(out, module.add_column(total, parity, carry, direct))
        carry = out


def _add_registers(module: Module, name: str, init: int, pins: Pins) -> None:
    clock, enable = module.inputs[CLOCK].nets, module.inputs.get(ENABLE, ([HIGH],))[0]
    if (pins.get("C") or pins["CLK"])[0] != clock[0] or pins["CE"][0] != enable[0]:
        raise CheckError(f"{name} has a clock or an enable of its own")
    (source,) = pins["D"]
    if "R" in pins:
        if pins["R"][0] != LOW:
            raise CheckError(f"{name} has a reset")
        module.drive(pins["Q"][0], Register((source,)))
        module.cleared.update(() if init else pins["Q"])
        return
    address = pins.get("A") or [pins[f"A{place}"][0] for place in range(4)]
    if max(address) > HIGH:
        raise CheckError(f"{name} has no fixed length")
    taps = []
    for place in range(1 << len(address)):
        taps.append(source := module.add(Register((source,))))
        module.cleared.update(() if init >> place & 1 else [source])
    length = sum(bit << place for place, bit in enumerate(address))
    for pin, tap in (("Q", length), ("Q31", -1)):
        if pin in pins:
            module.drive(pins[pin][0], Function((taps[tap],), truth.BUFFER))
