"""The jets that test a core which takes constituents: ties, empty slots, lone and saturated constituents."""

import numpy as np

from tagforge.circuits.slots import ANGLE_TYPE, PT_TYPE
from tagforge.ir.ops import Words

_EACH = 100


def corner_jets(count: int, rng: np.random.Generator) -> dict[str, Words]:
    """Port words for `count` slots. An empty slot keeps its angles, which must then not matter."""
    slots = np.arange(count)

    def jets() -> tuple[Words, Words]:
        pt = np.sort(np.exp2(rng.uniform(2, 11, (_EACH, count))).astype(np.int64))[:, ::-1]
        return pt, rng.integers(-180, 181, (2, _EACH, count)) >> rng.integers(5, size=(_EACH, 1))

    def words(pt: Words, angles: Words) -> Words:
        jet_pt = np.minimum(pt.sum(axis=1) + rng.integers(2, size=_EACH) * 200, PT_TYPE.range.high)
        return np.column_stack([np.stack([pt, *angles], axis=2).reshape(_EACH, -1), jet_pt])

    def kept(filled: Words) -> Words:
        pt, angles = jets()
        return words(pt * (slots < filled[:, None]), angles)

    pt, angles = jets()
    # Equal pT on a coarse grid: equal distances, equal products, and constituents in one place.
    ties = words(pt[:, slots // 8 * 8], rng.integers(-1, 2, angles.shape) * np.abs(angles[0, :, :1]))
    pt, angles = jets()
    ends = np.where(rng.random(angles.shape) < 0.3, rng.choice(ANGLE_TYPE.range, angles.shape), angles)
    saturated = words(np.where(slots <= rng.integers(count, size=(_EACH, 1)), PT_TYPE.range.high, pt), ends)
    return {
        "ties": ties,
        "empty slots": kept(np.arange(_EACH) % count),
        "one constituent": kept(np.ones(_EACH, np.int64)),
        "saturated": saturated,
    }
