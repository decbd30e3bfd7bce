"""A jet as Level 1 sends it: its hardest constituents in a fixed number of slots, and its own momentum."""

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import ANGLE_STEP, HALF_TURN, PT_TYPE, Slots
from tagforge.jets.events import Particles, azimuth, pseudorapidity, transverse_momentum


def slot_values(jets: Particles, slots: Slots) -> NDArray[np.float32]:
    """Jets × ports: pT in GeV, truncated to its step, and angles in whole steps."""
    totals = jets.sums()
    jets = jets.hardest_first()
    groups = jets.groups
    places = np.arange(len(groups)) - jets.offsets[groups]
    kept = np.flatnonzero(places < slots.size)
    momenta, groups, places = jets.momenta[kept].astype(np.float64), groups[kept], places[kept]
    pt, eta, phi = _truncated(transverse_momentum(momenta)), pseudorapidity(momenta), azimuth(momenta)
    of_jet = [_truncated(transverse_momentum(totals))]
    if slots.are_puppi:
        of_jet += _steps(pseudorapidity(totals), azimuth(totals))
    else:
        eta, phi = eta - pseudorapidity(totals)[groups], phi - azimuth(totals)[groups]
    values = np.zeros((len(jets), len(slots.ports)), np.float32)
    for field, column in enumerate((pt, *_steps(eta, phi))):
        values[groups, places * len(slots.fields) + field] = np.where(pt > 0, column, 0)
    values[:, -len(of_jet) :] = np.transpose(of_jet)
    return values


def _steps(eta: NDArray[np.float64], phi: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    return [np.rint(eta / ANGLE_STEP), (np.rint(phi / ANGLE_STEP) + HALF_TURN) % (2 * HALF_TURN) - HALF_TURN]


def _truncated(pt: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.floor(pt / PT_TYPE.step) * PT_TYPE.step
