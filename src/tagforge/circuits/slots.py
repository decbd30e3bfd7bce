"""The ports of a core that takes a jet's hardest constituents, in the formats of the CMS Level-1 trigger."""

import math
from collections.abc import Sequence

from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port

ANGLE_STEP = math.pi / 720
PT_TYPE = FixedType.parse("ap_ufixed<14,12>")
ANGLE_TYPE = FixedType.parse("ap_int<10>")
_FIELDS = {"pt": PT_TYPE, "eta": ANGLE_TYPE, "phi": ANGLE_TYPE}


def slot_ports(count: int) -> tuple[Port, ...]:
    slots = (Port(f"{field}_{slot}", kind) for slot in range(count) for field, kind in _FIELDS.items())
    return (*slots, Port("jet_pt", PT_TYPE))


def count_slots(ports: Sequence[Port]) -> int:
    """0 unless these are the ports of a core that takes constituents."""
    count = len(ports) // len(_FIELDS)
    return count if tuple(ports) == slot_ports(count) else 0
