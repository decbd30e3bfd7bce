"""Tables for a core that takes constituents: files of jets, or tables with one column per port."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import ANGLE_STEP, HALF_TURN, PT_TYPE, Slots
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.jets.balance import balancing_weights
from tagforge.jets.events import Particles, azimuth, invariant_mass, pseudorapidity, transverse_momentum
from tagforge.jets.readers import open_jets
from tagforge.tables import feature_columns, memory, read_chunks, read_table
from tagforge.tables.arrow import to_numpy
from tagforge.tables.reading import BALANCE, name_of, read_columns
from tagforge.tables.source import count_matches, folded, spelling


def slot_chunks(table: Any, slots: Slots) -> Iterator[Dataset]:
    """The ports' values alone, in bounded memory."""
    names = _names(slots)
    if _has_port_columns(table):
        yield from (_with_whole_angles(chunk, table) for chunk in read_chunks(table, names))
        return
    files = open_jets(table)
    for jets in (jets for part in files.parts for jets in part.read()):
        values = slot_values(jets.constituents, slots)
        yield Dataset(names, values, None, np.ones(len(values)), files.jet_definition)


def read_slots(table: Any, slots: Slots) -> Dataset:
    """Labelled jets without weights are balanced in mass and pT, as `tagforge features` does."""
    if _has_port_columns(table):
        return _with_whole_angles(read_table(table, _names(slots)), table)
    files = open_jets(table)
    blocks, chunks = [], []
    for jets in (jets for part in files.parts for jets in part.read()):
        blocks.append(slot_values(jets.constituents, slots))
        totals = jets.constituents.sums()
        roles = [name for name in jets.columns if folded(name) in ("label", "weight", BALANCE)]
        kinematics = {"mass": invariant_mass(totals), "pt": transverse_momentum(totals)}
        chunks.append(kinematics | {name: to_numpy(jets.columns[name]) for name in roles})
    if not chunks:
        raise InputError(f"{name_of(table)}: has no rows. Give some jets.")
    columns = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}
    try:
        rows = read_table(columns, ("mass", "pt"))
    except InputError as error:
        raise InputError(str(error).replace(memory.NAME, name_of(table), 1)) from error
    if rows.labels is not None and not count_matches(columns, ["weight", BALANCE]):
        weights = balancing_weights(rows.values[:, 0], rows.values[:, 1], rows.labels)
        rows = replace(rows, weights=weights) if weights.any() else rows
    values = np.concatenate(blocks)
    return replace(rows, features=_names(slots), values=values, jet_definition=files.jet_definition)


def jet_columns(table: Any, names: Sequence[str]) -> dict[str, NDArray]:
    """Those of `names` that the table has, with a value for each row of `read_slots`."""
    if _has_port_columns(table):
        return read_columns(table, names)
    chunks = [
        {name: to_numpy(jets.columns[own]) for name in names if (own := spelling(name, jets.columns))}
        for part in open_jets(table).parts
        for jets in part.read()
    ]
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}


def slot_values(jets: Particles, slots: Slots) -> NDArray[np.float32]:
    """A jet as Level 1 sends it: its hardest constituents in a fixed number of slots, and its own momentum.

    Jets × ports, with pT in GeV, truncated to its step, and angles in whole steps.
    """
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


def _names(slots: Slots) -> tuple[str, ...]:
    return tuple(port.name for port in slots.ports)


def _has_port_columns(table: Any) -> bool:
    if not isinstance(table, str | os.PathLike):
        return True
    try:
        return count_matches(feature_columns(table), ["pt_0", "eta_0", "phi_0"]) > 0
    except InputError:
        # A file of jets need have no column of plain numbers, and its reader names any other fault.
        return False


def _with_whole_angles(rows: Dataset, table: Any) -> Dataset:
    """Angles in radians would all reach the ports as 0 or -1, and give plausible nonsense."""
    for column, name in enumerate(rows.features):
        if name.removeprefix("jet_").startswith(("eta", "phi")) and (rows.values[:, column] % 1).any():
            raise InputError(
                f"{name_of(table)}: column {name!r} has fractions, and the port counts steps of π/720. "
                "Give whole steps, or a jet table with the lists px, py, pz and E."
            )
    return rows
