"""One shard of a run: its events, the detector, and the jets that are kept."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.clustering import find_jets, reach
from tagforge.jets.events import (
    Particles,
    azimuth,
    distance,
    invariant_mass,
    pseudorapidity,
    transverse_momentum,
)
from tagforge.jets.readers.hepmc import hepmc_events
from tagforge.jets.simulation.decays import Z_BOSON
from tagforge.jets.simulation.event_file import LHE, Format
from tagforge.jets.simulation.hard_process import Truth, hard_events
from tagforge.jets.simulation.les_houches import END, header
from tagforge.jets.simulation.pileup import Pileup, puppi
from tagforge.jets.simulation.processes import PROCESSES
from tagforge.jets.simulation.pythia import Record, event_weights, shower_file
from tagforge.jets.simulation.settings import Settings
from tagforge.jets.table import Jets
from tagforge.system.files import scratch_folder

# From the four-momenta of jets and the event of each in the shard, to the jets to keep and their columns.
Choice = Callable[[NDArray[np.float64], NDArray[np.int64]], tuple[NDArray[np.int64], dict[str, Any]]]

_MATCH_IN_RADII = 0.75
_FOR_RATES = [name for name, process in PROCESSES.items() if process.for_rates]
_PILEUP_BATCH_EVENTS = 20


def _random_streams(settings: Settings, index: int) -> list[np.random.Generator]:
    """Separate, so that pile-up and the detector see the very events that a run without them has."""
    rng = np.random.default_rng([settings.seed, index])
    return [rng, *rng.spawn(2)]


def hard_shard(settings: Settings, index: int) -> str:
    """The shard's events before the shower, as Les Houches text with unit weights."""
    events, _ = hard_events(settings, index, _random_streams(settings, index)[0])
    return "".join(event.text(weight=1) for event in events)


def generated_shard(settings: Settings, index: int) -> pa.Table:
    rng, *later_streams = _random_streams(settings, index)
    hard, truth = hard_events(settings, index, rng)
    matching = _Matching(truth, settings, index * settings.shard_events)
    with scratch_folder() as folder:
        path = folder / "events.lhe"
        # The weight numbers the events, since the shower drops the few on which it fails.
        bodies = (event.text(weight=row + 1) for row, event in enumerate(hard))
        path.write_text("".join([header(settings.energy, weighted=True), *bodies, END]))
        batches = shower_file(path, len(hard), rng, ", ".join(dict.fromkeys(settings.processes)))
        return _jet_table(map(matching.note, batches), matching.choose, settings, folder, *later_streams)


class _Matching:
    """Keeps the hardest jet near each product of the hard process, and for rates all others too."""

    def __init__(self, truth: Truth, settings: Settings, first_event: int) -> None:
        self._truth, self._first_event = truth, first_event
        self._max_distance = _MATCH_IN_RADII * settings.radius
        self._rows = np.zeros(0, np.int64)
        self._directions = np.zeros((len(truth.label), 2, 4))

    def note(self, batch: Any) -> Particles:
        record, rows = Record(batch), np.rint(event_weights(batch)).astype(np.int64) - 1
        self._rows = np.concatenate([self._rows, rows])
        self._directions[rows] = record.radiated()
        return record.visible()

    def choose(self, jets: NDArray[np.float64], event: NDArray[np.int64]) -> tuple[NDArray, dict[str, Any]]:
        truth, row = self._truth, self._rows[event]
        gap = distance(jets[:, None], self._directions[row])
        gap[truth.pdg_ids[row] == Z_BOSON] = np.inf
        side = gap.argmin(axis=1)
        near = np.flatnonzero(gap.min(axis=1) < self._max_distance)
        keep = np.sort(near[np.unique(2 * row[near] + side[near], return_index=True)[1]])
        has_parton = np.isin(np.arange(len(row)), keep) & (truth.label[row] == 0)
        keep = np.union1d(keep, np.flatnonzero(np.isin(truth.process[row], _FOR_RATES)))
        row, side = row[keep], side[keep]
        return keep, {
            "event": self._first_event + row,
            "label": truth.label[row],
            "process": truth.process[row],
            "flavour": np.where(has_parton[keep], np.abs(truth.pdg_ids[row, side]), 0).astype(np.int8),
            "b_quarks": truth.b_quarks[row, side],
            "parton_pt": truth.pt[row].astype(np.float32),
            "resonance_mass": truth.resonance_mass[row, side].astype(np.float32),
            "cross_section_pb": truth.cross_section[row],
        }


def file_shard(settings: Settings, kind: Format, index: int, piece: bytes) -> pa.Table:
    assert settings.event_file is not None and settings.events is not None
    name, first = settings.event_file, index * settings.shard_events
    count = min(settings.shard_events, settings.events - first)
    rng, *later_streams = _random_streams(settings, index)
    weights: list[float] = []

    def events_in(path: Path) -> Iterator[Particles]:
        if kind == LHE:
            for batch in shower_file(path, count, rng, name):
                weights.extend(event_weights(batch))
                yield Record(batch).visible()
            return
        try:
            for chunk in hepmc_events(path):
                weights.extend(np.asarray(chunk.columns["event_weight"]))
                yield chunk.constituents
        except InputError as error:
            place = f"{name} (counting from its event {first + 1})" if first else name
            raise InputError(str(error).replace(str(path), place)) from None

    def leading(jets: NDArray[np.float64], event: NDArray[np.int64]) -> tuple[NDArray, dict[str, Any]]:
        keep = np.flatnonzero(np.arange(len(event)) - np.searchsorted(event, event) < settings.leading)
        columns = {"event": first + event[keep], "event_weight": np.array(weights)[event[keep]]}
        if settings.label is not None:
            columns["label"] = np.full(len(keep), settings.label, np.int8)
        return keep, columns | {"process": np.full(len(keep), Path(name).name.split(".")[0])}

    with scratch_folder() as folder:
        path = folder / ("events.lhe" if kind == LHE else "events.hepmc")
        path.write_bytes(piece)
        return _jet_table(events_in(path), leading, settings, folder, *later_streams)


def _with_pileup(
    batches: Iterable[Particles], settings: Settings, rng: np.random.Generator
) -> Iterator[Particles]:
    pileup = Pileup(settings.pileup, settings.energy, reach(settings.max_eta, settings.radius), rng)
    for batch in batches:
        for start in range(0, len(batch), _PILEUP_BATCH_EVENTS):
            events = pileup.overlay(
                batch.take(np.arange(start, min(start + _PILEUP_BATCH_EVENTS, len(batch))))
            )
            yield puppi(events, settings.pileup) if settings.puppi else events


def _jet_table(
    batches: Iterable[Particles],
    choose: Choice,
    settings: Settings,
    folder: Path,
    pileup_rng: np.random.Generator,
    detector_rng: np.random.Generator,
) -> pa.Table:
    if settings.pileup:
        batches = _with_pileup(batches, settings, pileup_rng)
    if settings.detector:
        from tagforge.jets.simulation.delphes import detect

        batches = detect(batches, folder, detector_rng)
    tables, seen = [], 0
    for events in batches:
        if settings.min_particle_pt:
            events = events.where(transverse_momentum(events.momenta) >= settings.min_particle_pt)
        jets, event = find_jets(events, settings.radius, settings.pt[0], settings.max_eta)
        sums = jets.sums()
        keep, columns = choose(sums, seen + event)
        seen += len(events)
        measures = {
            "jet_pt": transverse_momentum,
            "jet_eta": pseudorapidity,
            "jet_phi": azimuth,
            "jet_mass": invariant_mass,
        }
        kinematics = {name: measure(sums[keep]).astype(np.float32) for name, measure in measures.items()}
        pt, mass = kinematics["jet_pt"], kinematics["jet_mass"]
        inside = (pt < settings.pt[1]) & (mass >= settings.mass[0]) & (mass < settings.mass[1])
        columns = {name: values[inside] for name, values in (kinematics | columns).items()}
        tables.append(Jets(jets.take(keep[inside]), columns).to_arrow())
    return pa.concat_tables(tables)
