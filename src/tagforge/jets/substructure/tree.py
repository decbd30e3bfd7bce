"""The kT or Cambridge/Aachen clustering of one jet, with E-scheme recombination."""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from tagforge.jets.substructure.lanes import LANES, look_around
from tagforge.system.jit import jit

# FastJet's largest radius: nothing reaches the beam before all has merged.
WHOLE_JET = 1000.0
PX, PY, PZ, ENERGY, PT, RAPIDITY, AZIMUTH = range(7)
NONE = -1
_NO_PT_SQUARED = 1e-100

compiled = jit(error_model="numpy")
inlined = njit(inline="always", error_model="numpy")


class Tree(NamedTuple):
    """Scratch space for one jet at a time. Its particles are the first nodes; each merge adds one."""

    nodes: NDArray[np.float64]  # [PX … AZIMUTH, node]
    children: NDArray[np.int64]  # [node, 2]
    rows: NDArray[np.int64]  # where each particle is in the input
    # The nodes that can still merge are packed into slots.
    slot_of: NDArray[np.int64]
    node_in: NDArray[np.int64]
    keys: NDArray[np.int64]
    rapidities: NDArray[np.float64]
    azimuths: NDArray[np.float64]
    scales: NDArray[np.float64]


def new_tree(most_particles: int) -> Tree:
    slots = most_particles + LANES
    return Tree(
        np.zeros((7, 2 * slots)),
        np.zeros((2 * slots, 2), np.int64),
        np.zeros(slots, np.int64),
        np.zeros(2 * slots, np.int64),
        np.zeros(slots, np.int64),
        np.zeros(slots, np.int64),
        np.zeros(slots),
        np.zeros(slots),
        np.zeros(slots),
    )


@inlined
def has_pt(px: float, py: float) -> bool:
    return px * px + py * py > _NO_PT_SQUARED


@inlined
def _set_node(nodes: NDArray, node: int, px: float, py: float, pz: float, energy: float) -> None:
    pt_squared = px * px + py * py
    forward = energy + abs(pz)
    # As in FastJet, a negative squared mass from rounding counts as zero.
    mt_squared = max(pt_squared, forward * (energy - abs(pz)), _NO_PT_SQUARED)
    nodes[PX, node], nodes[PY, node], nodes[PZ, node], nodes[ENERGY, node] = px, py, pz, energy
    nodes[PT, node] = math.sqrt(pt_squared)
    rapidity = 0.5 * math.log(forward * forward / mt_squared)
    nodes[RAPIDITY, node] = rapidity if pz > 0 else -rapidity


@inlined
def _merge(nodes: NDArray, node: int, soft: int, hard: int) -> None:
    hard_x, hard_y, soft_x, soft_y = nodes[PX, hard], nodes[PY, hard], nodes[PX, soft], nodes[PY, soft]
    px, py = hard_x + soft_x, hard_y + soft_y
    _set_node(
        nodes, node, px, py, nodes[PZ, hard] + nodes[PZ, soft], nodes[ENERGY, hard] + nodes[ENERGY, soft]
    )
    # Most merges barely turn the harder node. There the arctangent's series is exact and beats atan2.
    across, along = hard_x * soft_y - hard_y * soft_x, hard_x * px + hard_y * py
    if abs(across) < 0.05 * along:
        slope = across / along
        square = slope * slope
        series = (
            1 - square * (1 / 3) + square * square * (1 / 5 - square * (1 / 7) + square * square * (1 / 9))
        )
        nodes[AZIMUTH, node] = nodes[AZIMUTH, hard] + slope * series
    else:
        nodes[AZIMUTH, node] = math.atan2(py, px)


@compiled
def plant(tree: Tree, momenta: NDArray, start: int, stop: int) -> int:
    """Load rows `start` to `stop`, but for those without pT, and return how many there are."""
    nodes, rows = tree.nodes, tree.rows
    count = 0
    for row in range(start, stop):
        px, py = momenta[row, 0], momenta[row, 1]
        if has_pt(px, py):
            _set_node(nodes, count, px, py, momenta[row, 2], momenta[row, 3])
            nodes[AZIMUTH, count] = math.atan2(py, px)
            rows[count] = row
            count += 1
    return count


@compiled
def grow(tree: Tree, count: int, by_kt: bool, radius: float) -> int:
    """Cluster the planted particles and return the number of nodes.

    A slot's key is the least distance that it has seen to a node at least as hard, or to the beam. A new node
    is seen by all, so the least key is the next step unless its partner has gone. Only then does that slot
    look again.
    """
    nodes, children, _, slot_of, node_in, keys, rapidities, azimuths, scales = tree
    slots = (rapidities, azimuths, scales, node_in, keys)
    bits = 1
    while 1 << bits < 2 * count:
        bits += 1
    one_node, beam = (1 << bits) - 1, radius * radius
    for node in range(count):
        slot_of[node] = node_in[node] = node
        rapidities[node], azimuths[node] = nodes[RAPIDITY, node], nodes[AZIMUTH, node]
        scales[node] = nodes[PT, node] ** 2 if by_kt else 1.0
    key = 0
    for node in range(count):
        own = (rapidities[node], azimuths[node], scales[node])
        keys[node], others = look_around(slots, node + 1, own, node, beam, bits)
        key = min(keys[node], others)

    active = total = count
    while active > 1:
        node, partner = key >> bits & one_node, key & one_node
        slot, freed = slot_of[node], slot_of[partner]
        if freed != NONE:
            active -= 1
            last = node_in[active]
            node_in[freed], keys[freed], slot_of[last] = last, keys[active], freed
            rapidities[freed], azimuths[freed] = rapidities[active], azimuths[active]
            scales[freed] = scales[active]
            slot = slot_of[node]
            slot_of[node] = slot_of[partner] = NONE
            if partner == node:
                key = keys[:active].min()
                continue
            _merge(nodes, total, node, partner)
            children[total, 0], children[total, 1] = node, partner
            node = total
            total += 1
            node_in[slot], slot_of[node] = node, slot
            rapidities[slot], azimuths[slot] = nodes[RAPIDITY, node], nodes[AZIMUTH, node]
            scales[slot] = max(nodes[PT, node] ** 2, _NO_PT_SQUARED) if by_kt else 1.0
        own = (rapidities[slot], azimuths[slot], scales[slot])
        keys[slot], others = look_around(slots, active, own, node, beam, bits)
        key = min(keys[slot], others)
    return total


@inlined
def separation_squared(nodes: NDArray, first: int, second: int) -> float:
    turn = abs(nodes[AZIMUTH, first] - nodes[AZIMUTH, second])
    return (nodes[RAPIDITY, first] - nodes[RAPIDITY, second]) ** 2 + min(turn, math.tau - turn) ** 2
