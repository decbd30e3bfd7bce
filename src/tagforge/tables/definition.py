"""The kind of jets that a table or a model states: how they were recorded, clustered and measured."""

import json
from collections.abc import Mapping
from typing import Any

from tagforge.errors import InputError

JET_DEFINITION_NAME = "tagforge.jet_definition"
JET_DEFINITION_KEY = JET_DEFINITION_NAME.encode()
PROVENANCE_KEY = b"tagforge.provenance"
# pandas carries this entry of a Parquet file into a frame's `attrs` and back, and drops all others.
PANDAS_KEY = b"PANDAS_ATTRS"
# These change the jets, but not what a feature means.
CONDITIONS = ("pileup", "detector", "min_particle_pt")


def parse_definition(stated: str | bytes | Mapping | None, table: str) -> dict[str, str]:
    if stated is None:
        return {}
    try:
        entries = stated if isinstance(stated, Mapping) else json.loads(stated)
        return {key: str(value) for key, value in entries.items()}
    except (ValueError, TypeError, AttributeError, RecursionError):
        raise InputError(
            f"{table}: its {JET_DEFINITION_NAME} is not a JSON object. "
            'Write one such as {"radius": "0.8"}, or remove it.'
        ) from None


def arrow_definition(metadata: Mapping[bytes, bytes] | None, table: str) -> dict[str, str]:
    """From the metadata of a Parquet file or an Arrow table."""
    metadata = metadata or {}
    stated = metadata.get(JET_DEFINITION_KEY) or json_entry(metadata, PANDAS_KEY).get(JET_DEFINITION_NAME)
    # Release 0.1 recorded the conditions of a simulation only among its settings.
    settings = json_entry(metadata, PROVENANCE_KEY).get("settings")
    return (simulated_conditions(settings) if settings else {}) | parse_definition(stated, table)


def json_entry(metadata: Mapping[bytes, bytes], key: bytes) -> dict[str, Any]:
    """Empty unless the entry is a JSON object."""
    try:
        entry = json.loads(metadata.get(key, b"{}"))
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}


def simulated_conditions(settings: Mapping[str, Any]) -> dict[str, str]:
    """The `CONDITIONS` under these settings of `simulate`."""
    return {
        "pileup": f"{settings['pileup']:g}" + " with PUPPI" * settings["puppi"],
        "detector": settings["detector"] or "none",
        "min_particle_pt": f"{settings['min_particle_pt']:g}",
    }


def differences(model: Mapping[str, str], table: Mapping[str, str]) -> dict[str, str]:
    """In words, for each setting that both state and on which they disagree."""
    return {
        key: f"{key} {table[key]!r} where the model has {model[key]!r}"
        for key in model
        if key in table and _meaning(model[key]) != _meaning(table[key])
    }


def require_same_jets(
    model: Mapping[str, str], table: Mapping[str, str], table_name: object, any_conditions: bool = False
) -> list[str]:
    """Refuse a table that contradicts the model, and return notes on what was let through unchecked.

    With `any_conditions`, a difference in the `CONDITIONS` is a note too.
    """
    found = differences(model, table)
    said = f"{table_name}: its jets have {' and '.join(found.values())}."
    if found.keys() - (CONDITIONS if any_conditions else ()):
        only_conditions = found.keys() <= set(CONDITIONS)
        raise InputError(
            f"{said} Make the table with the model's jet definition, or train on this table."
            + " To score them all the same, give predict --any-conditions." * only_conditions
        )
    notes = [said] * bool(found)
    if unstated := [f"{key} {model[key]!r}" for key in model if key not in table]:
        notes.append(
            f"{table_name}: does not state its jet definition in full, so it is unchecked that its jets "
            f"have the model's {', '.join(unstated)}."
        )
    return notes


def _meaning(setting: str) -> float | str:
    try:
        return float(setting)
    except ValueError:
        return setting.strip().casefold()
