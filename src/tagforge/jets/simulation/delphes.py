"""The particle-flow candidates that Delphes reconstructs with its CMS card."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyhepmc

from tagforge.errors import ToolError
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, invariant_mass
from tagforge.jets.readers.delphes import delphes_layout
from tagforge.jets.readers.stores import open_store
from tagforge.system import process
from tagforge.tables.choice import TableFile

_CARD = "delphes_card_CMS.tcl"
_REMEDY = "Install Delphes (conda-forge has it)"
_TIMEOUT_S = 24 * 3600
_DIGITS = 9
_FEWEST_TRACKS, _PION, _PION_MASS = 8192, 211, 0.1396
# The card's own jets and tags come after its particle flow and are not needed.
_STEERING = """source {card}
set RandomSeed {seed}
set needed {{}}
foreach step $ExecutionPath {{
  lappend needed $step
  if {{$step == "HCal"}} break
}}
set ExecutionPath [lappend needed EFlowWriter]
module TreeWriter EFlowWriter {{
  add Branch HCal/eflowTracks EFlowTrack Track
  add Branch ECal/eflowPhotons EFlowPhoton Tower
  add Branch HCal/eflowNeutralHadrons EFlowNeutralHadron Tower
}}
"""


def find_delphes() -> tuple[str, Path]:
    """The program and its CMS card."""
    program = process.require_program("DelphesHepMC3", _REMEDY)
    # A source build keeps its programs beside the cards; an installation has them in bin.
    for home in Path(program).resolve().parents[:2]:
        if (home / "cards" / _CARD).is_file():
            return program, home / "cards" / _CARD
    raise ToolError(f"{program}: has no cards/{_CARD} in its installation. {_REMEDY} again.")


def detect(batches: Iterable[Particles], folder: Path, rng: np.random.Generator) -> Iterator[Particles]:
    """The same events in the same order, in batches of any size."""
    program, card = find_delphes()
    written = 0
    with pyhepmc.open(folder / "particles.hepmc", "w", precision=_DIGITS) as file:
        for events in batches:
            for part in (events,) if written else (_many_tracks(events), events):
                for event in _hepmc_events(part, written):
                    file.write(event)
                written += len(part)
    shutil.copyfile(card, folder / _CARD)
    (folder / "steering.tcl").write_text(_STEERING.format(card=_CARD, seed=rng.integers(1, 2**31)))
    command = [program, "steering.tcl", "detector.root", "particles.hepmc"]
    process.run(command, cwd=folder, timeout_s=_TIMEOUT_S).check("simulating the detector")
    opened = open_store(TableFile(folder / "detector.root"))
    assert opened is not None
    with opened as store:
        layout = delphes_layout(store.names)
        if layout is None or store.rows != written:
            raise ToolError(
                f"Delphes returned {store.rows} of {written} events. Free some space in {folder.parent}."
            )
        for columns in store.read(layout.names, 1, written, layout.chunk_rows):
            yield layout.convert(columns).constituents


def _many_tracks(events: Particles) -> Particles:
    """An event to send ahead of these, and to throw away.

    The calorimeters of Delphes 3.5.1 look a particle's number up in their list of tracks, and crash if that
    list has never been as long. The value that they find there decides nothing that we read.
    """
    count = max(_FEWEST_TRACKS, 4 * events.counts.max())
    places = np.linspace(-1, 1, count)
    pions = from_pt_eta_phi_mass(np.full(count, 5.0), places, 1000 * places, _PION_MASS)
    return Particles(np.array([0, count]), pions, np.full(count, _PION, np.int32))


def _hepmc_events(events: Particles, first: int) -> Iterator[pyhepmc.GenEvent]:
    """Every particle starts at the origin."""
    assert events.pdg_ids is not None
    columns = np.vstack([events.momenta.T, invariant_mass(events.momenta)])
    for number in range(len(events)):
        rows = slice(*events.offsets[number : number + 2])
        pdg_ids = events.pdg_ids[rows]
        event = pyhepmc.GenEvent()
        event.from_hepevt(first + number, *columns[:, rows], pdg_ids, np.ones_like(pdg_ids))
        event.weights = [1.0]
        yield event
