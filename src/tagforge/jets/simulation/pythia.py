"""Starting Pythia, and drawing showered events from it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pythia8mc
from numpy.typing import NDArray

from tagforge.errors import InputError, ToolError
from tagforge.jets.events import NEUTRINOS, Particles
from tagforge.jets.simulation.decays import BOTTOM, GLUON
from tagforge.system.jit import jit

BATCH_EVENTS = 100
_QUIET = ("Print:quiet = on", "SLHA:verbose = 0")
_LARGEST_SEED = 900_000_000
_MAX_FAILED_SHARE, _FEW_FAILURES = 0.02, 2
# Every process showers from its own scale downwards; Pythia would start colour singlets at the beam energy.
SHOWER_COMMANDS = ("SpaceShower:pTmaxMatch = 1", "MultipartonInteractions:pTmaxMatch = 1")
_FIRST_OUTGOING = 5
_FIRST_HADRONISATION_STATUS = 71


def start_pythia(commands: Sequence[str], rng: np.random.Generator) -> Any:
    pythia = pythia8mc.Pythia("", False)
    seed = rng.integers(1, _LARGEST_SEED)
    for command in (*_QUIET, "Random:setSeed = on", f"Random:seed = {seed}", *commands):
        if not pythia.readString(command):
            raise ToolError(f"Pythia rejected '{command}'. Install the version that tagforge asks for.")
    if not pythia.init():
        raise ToolError(
            f"Pythia could not start with: {'; '.join(commands)}. Check the energy and the ranges."
        )
    return pythia


def shower_file(path: Path, events: int, rng: np.random.Generator, origin: str) -> Iterator[ak.Array]:
    """Shower a Les Houches file. Losing more than a few of its events would bias the sample."""
    remedy = "Check that Pythia 8 knows its particles, and that colour and momentum are conserved."
    try:
        pythia = start_pythia(["Beams:frameType = 4", f"Beams:LHEF = {path}", *SHOWER_COMMANDS], rng)
    except ToolError:
        raise InputError(f"{origin}: Pythia cannot read it. Check its header and its <init> block.") from None
    failed = events
    for batch in showered_batches(pythia, events):
        failed -= len(batch)
        yield batch
    if failed == events or failed > max(_MAX_FAILED_SHARE * events, _FEW_FAILURES):
        raise InputError(f"{origin}: Pythia failed on {failed} of {events} events. {remedy}")


def showered_batches(pythia: Any, events: int) -> Iterator[ak.Array]:
    """Pythia's whole event records. Events on which it fails are left out."""
    for start in range(0, events, BATCH_EVENTS):
        batch = pythia.nextBatch(min(BATCH_EVENTS, events - start), "skip")
        if len(batch):
            yield batch


def event_weights(batch: ak.Array) -> NDArray[np.float64]:
    return ak.to_numpy(batch.info.weights[:, 0])


class Record:
    """The event records of a batch, as flat arrays."""

    def __init__(self, batch: ak.Array) -> None:
        entries = ak.flatten(batch.prt)
        self._offsets = np.concatenate([[0], np.cumsum(ak.to_numpy(ak.num(batch.prt)))])
        self._ids, self._status, *self._daughters = (
            ak.to_numpy(entries[name]) for name in ("id", "status", "daughter1", "daughter2")
        )
        self._momenta = [ak.to_numpy(entries["p"][name]) for name in ("px", "py", "pz", "e")]

    def _vectors(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        return np.stack([component[rows] for component in self._momenta], axis=-1)

    def visible(self) -> Particles:
        rows = np.flatnonzero(self._status > 0)
        rows = rows[~np.isin(np.abs(self._ids[rows]), NEUTRINOS)]
        return Particles(np.searchsorted(rows, self._offsets), self._vectors(rows), self._ids[rows])

    def radiated(self) -> NDArray[np.float64]:
        """Events × 2 × 4: the two products of the hard process, after radiation and its recoil.

        A parton is followed along its harder branches.
        """
        (first, second), energy = self._daughters, self._momenta[3]
        return self._vectors(_last_copies(self._offsets, self._ids, self._status, first, second, energy))


@jit()
def _last_copies(
    offsets: NDArray, ids: NDArray, status: NDArray, first: NDArray, second: NDArray, energy: NDArray
) -> NDArray:
    found = np.empty((len(offsets) - 1, 2), np.int64)
    for event in range(len(found)):
        start = offsets[event]
        for side in range(2):
            row, heir = -1, start + _FIRST_OUTGOING + side
            parton = ids[heir] == GLUON or abs(ids[heir]) <= BOTTOM
            while heir >= 0:
                row, heir = heir, -1
                for daughter in (start + first[row], start + second[row]):
                    same = (parton or ids[daughter] == ids[row]) and abs(
                        status[daughter]
                    ) < _FIRST_HADRONISATION_STATUS
                    if daughter > row and same and (heir < 0 or energy[daughter] > energy[heir]):
                        heir = daughter
            found[event, side] = row
    return found
