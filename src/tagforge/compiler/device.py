"""What the compiler knows about an FPGA: its LUTs, its carry chains and their delays."""

import math
import re
from dataclasses import astuple, dataclass


@dataclass(frozen=True)
class Delays:
    """In picoseconds, as `benchmarks/delays` fits them to routed designs.

    A dedicated net stays within a slice or a carry chain. The `detour` is the one long route that a
    design's worst path tends to have, and counts once in every path.
    """

    clock_to_q: int
    lut: int
    wide_mux: int
    carry_from_data: int
    carry_from_carry: int
    dedicated_net: int
    setup: int
    net: int
    net_per_doubling: int
    detour: int

    def general_net(self, fanout: int) -> int:
        return round(self.net + self.net_per_doubling * math.log2(max(fanout, 1)))

    def scaled(self, factor: float) -> "Delays":
        return Delays(*(round(delay * factor) for delay in astuple(self)))


@dataclass(frozen=True)
class Device:
    """`carry_columns` is the width of a carry cell, and `mux_levels` counts from MUXF7 up."""

    family: str
    speed_grade: str
    lut_inputs: int
    carry_columns: int
    mux_levels: int
    delays: Delays


_ULTRASCALE_PLUS = Delays(78, 109, 49, 152, 75, 30, 20, 71, 113, 342)
_ARTIX = Delays(457, 166, 252, 459, 125, 8, 191, 522, 203, 1716)
# Other grades and families are scaled by the time that AMD's report_failfast allows each level of LUTs.
_SEVEN = {"1": 575, "2": 500, "3": 425}
_FAMILIES = [
    # Name, parts, carry columns, mux levels, the fitted delays with their own allowance, and each grade's.
    (
        "UltraScale+",
        r"[vkas]u\d+p|zu\d|k2[46]|u(2[0568]0?|30|50|55[cn])\b",
        (8, 3, _ULTRASCALE_PLUS, 300),
        {"1": 350, "2": 300, "3": 250, "1lv": 449, "2lv": 391},
    ),
    ("UltraScale", r"[vk]u\d+\b", (8, 3, _ULTRASCALE_PLUS, 300), {"1": 490, "2": 425, "3": 360}),
    ("Artix-7", r"7([as]\d|z0[012]\d)(?!\d*tl)", (4, 2, _ARTIX, 575), _SEVEN),
    ("Kintex-7", r"7(k\d+t(?!l)|v|z(0[34]|1))", (4, 2, _ULTRASCALE_PLUS, 300), _SEVEN),
]


def device_for(part: str) -> Device | None:
    """None for a part whose family or speed grade is unknown."""
    grade = re.search(r"-([123](?:lv)?)(?!\d)", part.lower())
    for family, parts, (carry_columns, mux_levels, delays, own), allowed in _FAMILIES:
        if grade and grade[1] in allowed and re.match(f"x[caq](?:{parts})", part.lower()):
            delays = delays.scaled(allowed[grade[1]] / own)
            return Device(family, f"-{grade[1].upper()}", 6, carry_columns, mux_levels, delays)
    return None


# What a core for an unknown part is pipelined for.
DEFAULT_DEVICE = Device("UltraScale+", "-2", 6, 8, 3, _ULTRASCALE_PLUS)
