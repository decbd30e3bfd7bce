"""Jet tables: one row per jet, with list columns px, py, pz and E of its constituents."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tagforge.jets.events import Particles
from tagforge.tables.arrow import to_arrow
from tagforge.tables.definition import (
    JET_DEFINITION_KEY,
    JET_DEFINITION_NAME,
    PANDAS_KEY,
    PROVENANCE_KEY,
    json_entry,
)

MOMENTUM_COLUMNS = ("px", "py", "pz", "E")


@dataclass(frozen=True)
class Jets:
    """`columns` has one value for each jet."""

    constituents: Particles
    columns: Mapping[str, Any]

    def __len__(self) -> int:
        return len(self.constituents)

    def to_arrow(self) -> pa.Table:
        particles = self.constituents
        lists = dict(zip(MOMENTUM_COLUMNS, particles.momenta.T.astype(np.float32, order="C"), strict=True))
        tags = {"pdg_id": particles.pdg_ids, "from_pileup": particles.from_pileup}
        offsets = to_arrow(particles.offsets).cast(pa.int32())
        nested = {
            name: pa.ListArray.from_arrays(offsets, to_arrow(values))
            for name, values in (lists | tags).items()
            if values is not None
        }
        return pa.table(nested | {name: to_arrow(values) for name, values in self.columns.items()})


def describe(definition: Mapping[str, str], provenance: Mapping[str, Any]) -> dict[bytes, bytes]:
    """The schema metadata of a jet table or a feature table."""
    return {
        JET_DEFINITION_KEY: json.dumps(definition).encode(),
        PANDAS_KEY: json.dumps({JET_DEFINITION_NAME: definition}).encode(),
        PROVENANCE_KEY: json.dumps(provenance).encode(),
    }


def provenance_of(path: Path) -> dict[str, Any]:
    """How tagforge made this file; empty for any other file."""
    try:
        return json_entry(pq.read_schema(path).metadata or {}, PROVENANCE_KEY)
    except (OSError, ValueError):
        return {}


def parquet_writer(path: Path | pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    """Splitting floats into byte streams lets zstd compress their exponents."""
    split: list[str] = []
    repetitive: list[str] = []
    for field in schema:
        nested = pa.types.is_list(field.type)
        floating = pa.types.is_floating(field.type.value_type if nested else field.type)
        (split if floating else repetitive).append(f"{field.name}.list.element" if nested else field.name)
    return pq.ParquetWriter(
        path, schema, compression="zstd", use_byte_stream_split=split, use_dictionary=repetitive
    )
