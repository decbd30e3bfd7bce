"""Particles in groups, which are events or jets, as flat arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

NEUTRINOS = (12, 14, 16)
# Clustering takes quadratic time. A jet under 200 pile-up collisions has about 2,000 particles.
MAX_CONSTITUENTS = 20_000
_MAX_GEV = 1e12
# Coarsely stored momenta may be a little above their energy.
_LEAST_ENERGY_SHARE = 0.95


@dataclass(frozen=True)
class Particles:
    """Group g holds rows `offsets[g]` to `offsets[g + 1]`. The columns of `momenta` are px, py, pz, E."""

    offsets: NDArray[np.int64]
    momenta: NDArray[np.floating]
    pdg_ids: NDArray[np.int32] | None = None
    from_pileup: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def groups(self) -> NDArray[np.int64]:
        """The group of each row."""
        return np.repeat(np.arange(len(self)), self.counts)

    def regroup(self, offsets: NDArray[np.int64], rows: NDArray[np.integer]) -> "Particles":
        tags = (None if values is None else values[rows] for values in (self.pdg_ids, self.from_pileup))
        return Particles(offsets, self.momenta.take(rows, axis=0), *tags)

    def where(self, keep: NDArray[np.bool_]) -> "Particles":
        rows = np.flatnonzero(keep)
        return self.regroup(np.searchsorted(rows, self.offsets), rows)

    def take(self, groups: NDArray[np.integer]) -> "Particles":
        counts = self.counts[groups]
        offsets = offsets_of(counts)
        return self.regroup(
            offsets, np.arange(offsets[-1]) + np.repeat(self.offsets[groups] - offsets[:-1], counts)
        )

    def hardest_first(self) -> "Particles":
        return self.regroup(self.offsets, np.lexsort((-transverse_momentum(self.momenta), self.groups)))

    def sums(self) -> NDArray[np.float64]:
        groups = self.groups
        return np.column_stack([np.bincount(groups, part, len(self)) for part in self.momenta.T]).astype(
            float
        )


def offsets_of(counts: NDArray[np.integer]) -> NDArray[np.int64]:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def from_pt_eta_phi_mass(
    pt: NDArray, eta: NDArray, phi: NDArray, mass: NDArray | float
) -> NDArray[np.float64]:
    pt, eta, phi = (np.asarray(values, np.float64) for values in (pt, eta, phi))
    return np.column_stack(
        [pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), np.hypot(pt * np.cosh(eta), mass)]
    )


def transverse_momentum(momenta: NDArray) -> NDArray[np.float64]:
    return np.sqrt(momenta[..., 0] ** 2 + momenta[..., 1] ** 2)


def azimuth(momenta: NDArray) -> NDArray[np.float64]:
    return np.arctan2(momenta[..., 1], momenta[..., 0])


def pseudorapidity(momenta: NDArray) -> NDArray[np.float64]:
    return np.arcsinh(momenta[..., 2] / np.maximum(transverse_momentum(momenta), 1e-30))


def rapidity(momenta: NDArray) -> NDArray[np.float64]:
    return np.arctanh(momenta[..., 2] / momenta[..., 3])


def invariant_mass(momenta: NDArray) -> NDArray[np.float64]:
    return np.sqrt(np.maximum(momenta[..., 3] ** 2 - (momenta[..., :3] ** 2).sum(axis=-1), 0))


def distance(first: NDArray, second: NDArray) -> NDArray[np.float64]:
    """ΔR in pseudorapidity and azimuth."""
    turn = (azimuth(first) - azimuth(second) + np.pi) % (2 * np.pi) - np.pi
    return np.hypot(pseudorapidity(first) - pseudorapidity(second), turn)


def fault_in(groups: Particles, whole_events: bool = False) -> tuple[int, str] | None:
    """A jet or event that cannot be used, with the cause and the remedy."""
    momenta, counts = groups.momenta, groups.counts
    if not whole_events and counts.max(initial=0) > MAX_CONSTITUENTS:
        cause = f"has {counts.max()} constituents, and the limit is {MAX_CONSTITUENTS}"
        return int(counts.argmax()), f"{cause}. Give jets, not whole events"
    px, py, pz, energy = momenta.T
    with np.errstate(over="ignore", invalid="ignore"):
        good = (energy >= _LEAST_ENERGY_SHARE * np.sqrt(px * px + py * py + pz * pz)) & (energy < _MAX_GEV)
    if good.all():
        return None
    row = good.argmin()
    if (np.abs(momenta[row]) < _MAX_GEV).all():
        cause = (
            "has a particle with less energy than momentum. Check the order and the units of px, py, pz and E"
        )
    else:
        cause = "has a momentum that is missing or not finite. Correct or remove it"
    return int(np.searchsorted(groups.offsets, row, "right")) - 1, cause
