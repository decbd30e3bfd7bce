"""HDF5 files: a group of vectors, records, a matrix with names, or a pandas frame."""

import pickletools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import h5py
import numpy as np

from tagforge.errors import InputError
from tagforge.system.extras import require_extra
from tagforge.tables.arrays import Column, columns_of, source_of, text_of
from tagforge.tables.choice import TableFile
from tagforge.tables.definition import JET_DEFINITION_NAME, parse_definition
from tagforge.tables.hdf5_links import Datasets, groups_of, sources_of
from tagforge.tables.source import Source, count_matches, only_table


@contextmanager
def open_source(table: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    with open_columns(table, wanted) as (columns, definition, unordered):
        yield replace(source_of(Path(table), columns, definition), unordered=unordered)


@contextmanager
def open_columns(
    table: TableFile, wanted: Sequence[str]
) -> Iterator[tuple[list[Column], dict[str, str], frozenset[str]]]:
    """The columns of the group that holds the wanted ones, the jet definition, and `Source.unordered`."""
    with h5py.File(path := Path(table), "r") as file:
        groups = groups_of(path, file)
        if any(_needs_plugin(dataset) for _, datasets in groups.values() for dataset in datasets.values()):
            require_extra("jets", f"Unpacking {path}")
            import_module("hdf5plugin")
        found = {place: _columns(path, *group) for place, group in groups.items()}
        names = {group: [column.name for column in columns] for group, columns in found.items() if columns}
        definition = parse_definition(file.attrs.get(JET_DEFINITION_NAME), str(path))
        place = only_table(path, names, wanted, table.tree)
        group, datasets = groups[place]
        for dataset in datasets.values():
            list(sources_of(path, dataset))
        yield found[place], definition, _unordered(group, found[place])


def _unordered(group: h5py.Group, columns: Sequence[Column]) -> frozenset[str]:
    """A group lists its datasets by the alphabet, unless it was made with `track_order`."""
    if "pandas_type" in group.attrs or group.id.get_create_plist().get_link_creation_order():
        return frozenset()
    sharing = Counter(id(column.array) for column in columns)
    return frozenset(column.name for column in columns if sharing[id(column.array)] == 1)


def _needs_plugin(dataset: h5py.Dataset) -> bool:
    """As for Blosc, which pandas offers for compression."""
    settings = dataset.id.get_create_plist()
    return not all(h5py.h5z.filter_avail(settings.get_filter(k)[0]) for k in range(settings.get_nfilters()))


def _columns(path: Path, group: h5py.Group, datasets: Datasets) -> list[Column]:
    match text_of(group.attrs.get("pandas_type", "")):
        case "frame":
            order = list(map(text_of, datasets["axis0"][:]))
            return _in_order(columns_of(_fixed_frame(path, datasets)), order)
        case "frame_table":
            order = _pickled_names(group.attrs["non_index_axes"])
            return _in_order(_table_frame(path, datasets["table"]), order)
        case "series_table":
            return []
    return columns_of(datasets)


def _in_order(columns: list[Column], names: Iterable[str]) -> list[Column]:
    """pandas stores the columns of each type together, and the frame's order apart."""
    places = {name: place for place, name in enumerate(names)}
    return sorted(columns, key=lambda column: places.get(column.name, len(places)))


def _pickled_names(pickled: bytes) -> list[str]:
    """They are read from the opcodes, none of which runs."""
    opcodes = pickletools.genops(bytes(pickled))
    return [str(text) for code, text, _ in opcodes if "UNICODE" in code.name or "STRING" in code.name]


def _fixed_frame(path: Path, datasets: Datasets) -> Datasets:
    """The blocks of numbers. pandas pickles the others."""
    blocks: Datasets = {}
    for values in (name for name in datasets if name.endswith("_values")):
        items = values.removesuffix("_values") + "_items"
        if len(datasets[values].shape) == 2:
            blocks |= {values: datasets[values], items: datasets[items]}
        else:
            _require_no_labels(path, map(text_of, datasets[items][:]), "pickled its labels")
    return blocks


def _table_frame(path: Path, records: h5py.Dataset) -> list[Column]:
    columns = []
    for block in records.dtype.names[1:]:
        names = _pickled_names(records.attrs[f"{block}_kind"])
        if text_of(records.attrs.get(f"{block}_meta")) == "category":
            _require_no_labels(path, names, "stored its labels as the codes of categories")
            continue
        numeric = records.dtype[block].base.kind in "biuf"
        columns += [Column(name, records, np.s_[:, k], numeric, block) for k, name in enumerate(names)]
    return columns


def _require_no_labels(path: Path, skipped: Iterable[str], cause: str) -> None:
    if count_matches(skipped, ["label"]):
        raise InputError(
            f"{path}: pandas {cause}, which tagforge does not read. "
            "Number the classes, or save the frame as Parquet."
        )
