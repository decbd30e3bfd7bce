"""A jet as Level 1 sends it: its hardest constituents in a fixed number of slots, and its pT."""

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import ANGLE_STEP, PT_TYPE
from tagforge.jets.events import Particles, azimuth, pseudorapidity, transverse_momentum


def slot_values(jets: Particles, count: int) -> NDArray[np.float32]:
    """Jets × ports: pT in GeV, truncated to its step, and angles from the jet's axis in whole steps."""
    totals = jets.sums()
    jets = jets.hardest_first()
    groups = jets.groups
    slots = np.arange(len(groups)) - jets.offsets[groups]
    kept = np.flatnonzero(slots < count)
    momenta, groups, slots = jets.momenta[kept].astype(np.float64), groups[kept], slots[kept]
    pt = _truncated(transverse_momentum(momenta))
    eta = pseudorapidity(momenta) - pseudorapidity(totals)[groups]
    phi = (azimuth(momenta) - azimuth(totals)[groups] + np.pi) % (2 * np.pi) - np.pi
    values = np.zeros((len(jets), count * 3 + 1), np.float32)
    for field, column in enumerate((pt, np.rint(eta / ANGLE_STEP), np.rint(phi / ANGLE_STEP))):
        values[groups, slots * 3 + field] = np.where(pt > 0, column, 0)
    values[:, -1] = _truncated(transverse_momentum(totals))
    return values


def _truncated(pt: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.floor(pt / PT_TYPE.step) * PT_TYPE.step
