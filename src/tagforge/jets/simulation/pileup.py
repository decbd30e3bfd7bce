"""Soft collisions laid over the events, and their removal by PUPPI."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.jets.events import Particles, azimuth, offsets_of, pseudorapidity, transverse_momentum
from tagforge.jets.simulation.pythia import Record, showered_batches, start_pythia
from tagforge.system.jit import jit

_MIN_LIBRARY, _LIBRARY_IN_CROSSINGS = 500, 5
_CHARGED = (11, 13, 15, 211, 321, 2212, 3112, 3222, 3312, 3334)
_NEAREST, _FARTHEST = 0.02, 0.3
_CELLS_AROUND = math.floor(2 * math.pi / _FARTHEST)
_CELL = 2 * math.pi / _CELLS_AROUND
_MIN_WEIGHT = 0.1
# In GeV. Without it, a hard photon with no track nearby would pass for pile-up.
_HARDER_THAN_PILEUP = 20.0
_MIN_NEUTRAL_PT, _MIN_NEUTRAL_PT_PER_COLLISION = 0.1, 0.007


class Pileup:
    """A library of inelastic collisions. Each use of one turns it about the beam and may mirror it."""

    def __init__(self, mean: float, energy: float, max_eta: float, rng: np.random.Generator) -> None:
        self._mean, self._rng = mean, rng
        pythia = start_pythia([f"Beams:eCM = {energy}", "SoftQCD:inelastic = on"], rng)
        size = max(_MIN_LIBRARY, math.ceil(_LIBRARY_IN_CROSSINGS * mean))
        batches = [Record(batch).visible() for batch in showered_batches(pythia, size)]
        library = Particles(
            offsets_of(np.concatenate([batch.counts for batch in batches])),
            np.concatenate([batch.momenta for batch in batches]),
            np.concatenate([_pdg_ids(batch) for batch in batches]),
        )
        self._library = library.where(np.abs(pseudorapidity(library.momenta)) < max_eta)

    def overlay(self, events: Particles) -> Particles:
        rng = self._rng
        collisions = rng.poisson(self._mean, len(events))
        soft = self._library.take(rng.integers(len(self._library), size=collisions.sum()))
        turn = np.repeat(np.exp(2j * np.pi * rng.random(len(soft))), soft.counts)
        transverse = (soft.momenta[:, 0] + 1j * soft.momenta[:, 1]) * turn
        soft.momenta[:, 0], soft.momenta[:, 1] = transverse.real, transverse.imag
        soft.momenta[:, 2] *= np.repeat(rng.choice([-1.0, 1.0], len(soft)), soft.counts)
        event = np.concatenate(
            [events.groups, np.repeat(np.repeat(np.arange(len(events)), collisions), soft.counts)]
        )
        both = Particles(
            np.array([0, len(event)]),
            np.concatenate([events.momenta, soft.momenta]),
            np.concatenate([_pdg_ids(events), _pdg_ids(soft)]),
            np.arange(len(event)) >= len(events.momenta),
        )
        offsets = offsets_of(np.bincount(event, minlength=len(events)))
        return both.regroup(offsets, np.argsort(event, kind="stable"))


def _pdg_ids(particles: Particles) -> NDArray[np.int32]:
    assert particles.pdg_ids is not None
    return particles.pdg_ids


def puppi(events: Particles, mean_pileup: float) -> Particles:
    """Drop charged pile-up, and scale each neutral by how unlike pile-up its surroundings are.

    The vertex of every charged particle is taken as known.
    """
    assert events.from_pileup is not None
    momenta, charged = events.momenta, np.isin(np.abs(_pdg_ids(events)), _CHARGED)
    pt = transverse_momentum(momenta)
    weights = _weights(
        events.offsets, pt, pseudorapidity(momenta), azimuth(momenta), charged, events.from_pileup
    )
    threshold = _MIN_NEUTRAL_PT + _MIN_NEUTRAL_PT_PER_COLLISION * mean_pileup
    weights[~charged & (pt > _HARDER_THAN_PILEUP)] = 1
    keep = (weights > _MIN_WEIGHT) & (charged | (weights * pt > threshold))
    kept = events.where(keep)
    return replace(kept, momenta=kept.momenta * weights[keep, None])


@jit()
def _cell(eta: float, phi: float, along: int, around: int) -> int:
    """Of a grid that wraps in both angles, so many cells away from that point's own."""
    row, column = math.floor(eta / _CELL) + along, math.floor(phi / _CELL) + around
    return row % (2 * _CELLS_AROUND) * _CELLS_AROUND + column % _CELLS_AROUND


@jit()
def _tracks_by_cell(tracks: NDArray, eta: NDArray, phi: NDArray) -> tuple[NDArray, NDArray]:
    """Cell c has the tracks from `starts[c]` to `starts[c + 1]`: its own and its eight neighbours'."""
    cells = np.empty(9 * len(tracks), np.int64)
    for place in range(len(cells)):
        track = tracks[place // 9]
        cells[place] = _cell(eta[track], phi[track], place % 3 - 1, place // 3 % 3 - 1)
    order = np.argsort(cells, kind="mergesort")
    return tracks[order // 9], np.searchsorted(cells[order], np.arange(2 * _CELLS_AROUND**2 + 1))


@jit()
def _weights(
    offsets: NDArray, pt: NDArray, eta: NDArray, phi: NDArray, charged: NDArray, from_pileup: NDArray
) -> NDArray:
    weights = np.where(charged & from_pileup, 0.0, 1.0)
    for event in range(len(offsets) - 1):
        rows = np.arange(offsets[event], offsets[event + 1])
        tracks = rows[charged[rows] & ~from_pileup[rows]]
        nearby, starts = _tracks_by_cell(tracks[np.argsort(eta[tracks])], eta, phi)
        activity = np.zeros(len(rows))
        for position, row in enumerate(rows):
            cell = _cell(eta[row], phi[row], 0, 0)
            for place in range(starts[cell], starts[cell + 1]):
                track = nearby[place]
                turn = np.pi - abs(abs(phi[row] - phi[track]) - np.pi)
                gap2 = (eta[row] - eta[track]) ** 2 + turn**2
                if gap2 < _FARTHEST**2:
                    # Clamped, not skipped: all of a very narrow jet lies within the nearest distance.
                    activity[position] += pt[track] / max(math.sqrt(gap2), _NEAREST)
        known = np.log(activity[(activity > 0) & charged[rows] & from_pileup[rows]])
        if len(known) < 2:
            continue
        # The upper half holds the pile-up that happens to lie in jets, so the lower gives the spread.
        median = np.median(known)
        spread = max(math.sqrt(np.mean((known[known <= median] - median) ** 2)), 1e-9)
        for position, row in enumerate(rows):
            if not charged[row]:
                excess = math.log(activity[position]) - median if activity[position] > 0 else 0.0
                weights[row] = math.erf(max(excess, 0.0) / spread / math.sqrt(2))
    return weights
