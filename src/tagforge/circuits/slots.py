"""The ports of a core that takes a jet's constituents, in the formats of the CMS Level-1 trigger."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port

ANGLE_STEP = math.pi / 720
HALF_TURN = 720
PT_TYPE = FixedType.parse("ap_ufixed<14,12>")
ANGLE_TYPE = FixedType.parse("ap_int<10>")
_ETA_TYPE, _PHI_TYPE = FixedType.parse("ap_int<12>"), FixedType.parse("ap_int<11>")
_CENTRED = {"pt": PT_TYPE, "eta": ANGLE_TYPE, "phi": ANGLE_TYPE}
# A PUPPI candidate's 64-bit word from its lowest bit up. `id` is its kind and its track or cluster data.
_PUPPI = {"pt": PT_TYPE, "eta": _ETA_TYPE, "phi": _PHI_TYPE, "id": FixedType.parse("ap_uint<27>")}


class Slots(NamedTuple):
    """PUPPI slots come in any order, with absolute angles. The others are sorted, and centred on the jet."""

    size: int
    are_puppi: bool = False

    @property
    def fields(self) -> dict[str, FixedType]:
        return _PUPPI if self.are_puppi else _CENTRED

    @property
    def ports(self) -> tuple[Port, ...]:
        of_jet = ("pt", "eta", "phi") if self.are_puppi else ("pt",)
        slots = (Port(f"{name}_{k}", kind) for k in range(self.size) for name, kind in self.fields.items())
        return (*slots, *(Port(f"jet_{name}", self.fields[name]) for name in of_jet))


def slots_of(ports: Sequence[Port]) -> Slots | None:
    """None unless these are the ports of a core that takes constituents."""
    layouts = (Slots(len(ports) // len(_CENTRED)), Slots(len(ports) // len(_PUPPI), True))
    return next((slots for slots in layouts if slots.size and tuple(ports) == slots.ports), None)
