"""The one step from a table to the values on a model's ports."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import slots_of
from tagforge.dataset import Dataset
from tagforge.ir.model import Model
from tagforge.tables import columns_for_unnamed, read_chunks, require_same_jets
from tagforge.tables.reading import name_of
from tagforge.tables.source import listed


def port_values(
    model: Model, table: Any, note: Callable[[str], None], any_conditions: bool = False
) -> Iterator[NDArray[np.floating]]:
    """Physical values (rows × ports), a chunk at a time. `note` hears what the user should know."""
    types = [port.type for port in model.inputs]
    least = np.array([kind.range.low * kind.step for kind in types])
    beyond = np.array([(kind.range.high + 1) * kind.step for kind in types])
    rows, misfits = 0, np.zeros(len(types), np.int64)
    for number, chunk in enumerate(_chunks(model, table, note)):
        if number == 0:
            stated = chunk.jet_definition
            for text in require_same_jets(model.jet_definition, stated, name_of(table), any_conditions):
                note(text)
        values = chunk.values
        if len(values):
            for k in np.flatnonzero((values.min(axis=0) < least) | (values.max(axis=0) >= beyond)):
                misfits[k] += np.count_nonzero((values[:, k] < least[k]) | (values[:, k] >= beyond[k]))
        rows += len(values)
        yield values
    if misfits.any():
        worst = np.argsort(-misfits, kind="stable")[: min(5, np.count_nonzero(misfits))]
        counts = ", ".join(f"{misfits[k]:,} on {model.features[k]!r} ({types[k]})" for k in worst)
        note(f"Of {rows:,} rows, some overflow a port, as they would in the core: {counts}.")


def _chunks(model: Model, table: Any, note: Callable[[str], None]) -> Iterator[Dataset]:
    if slots := slots_of(model.inputs):
        # Imported late, so that other cores do not wait for the readers of jets.
        from tagforge.jets.slot_tables import slot_chunks

        return slot_chunks(table, slots)
    return read_chunks(table, _columns(model, table, note))


def _columns(model: Model, table: Any, note: Callable[[str], None]) -> tuple[str, ...]:
    """A model that was saved without names and built without a table has only numbered ports."""
    if any(name != f"f{k}" for k, name in enumerate(model.features)):
        return model.features
    if (columns := columns_for_unnamed(table, model.features)) != model.features:
        note(f"The model has no feature names, so it takes the table's columns in order: {listed(columns)}.")
    return columns
