"""What the compiler knows about an FPGA: its LUTs, its carry chains and their delays."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Delays:
    """In picoseconds. A dedicated net stays within a slice or a carry chain."""

    clock_to_q: int
    lut: int
    wide_mux: int
    carry_from_data: int
    carry_from_carry: int
    dedicated_net: int
    net: int


@dataclass(frozen=True)
class Device:
    family: str
    speed_grade: int
    lut_inputs: int
    carry_columns: int
    delays: Delays


DEFAULT_DEVICE = Device("UltraScale+", 2, 6, 4, Delays(80, 100, 70, 180, 50, 30, 550))


def device_for(part: str) -> Device | None:
    """None for a part whose delays are unknown."""
    return DEFAULT_DEVICE if re.fullmatch(r"xc[vk]u\d+p-\w+-2\w*(-\w+)*", part.lower()) else None
