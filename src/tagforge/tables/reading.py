"""Opens a table of any format, matches its columns by name and checks every value."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.system.files import file_hash, text_hash
from tagforge.tables import memory
from tagforge.tables.choice import TableFile
from tagforge.tables.labels import number_classes
from tagforge.tables.opening import read_errors, signed_format
from tagforge.tables.source import Source, count_matches, folded, listed
from tagforge.tables.tensors import with_elements

_SUFFIXES = {".parquet": "parquet", ".root": "root", ".h5": "hdf5", ".hdf5": "hdf5", ".npz": "npz"}
BALANCE = "balance_weight"
_ELEMENT = re.compile(r"(.+)_\d+")
# Labels, weights, indices, and what identifies an event or tells how it was generated.
_NOT_A_FEATURE = re.compile(
    r"label|index|#?|unnamed: \d+(\.\d+)?|__index_level_\d+__|(sub)?entry"
    r"|((balance|gen|generator|event|evt|mc|pu|sample)_?)?weight|cross_section_pb"
    r"|(event|evt|run|lumi|luminosity)_?(block|id|no|num|number)?"
    r"|flavour|b_quarks|parton_pt|resonance_mass"
)


def column_names(table: Any) -> tuple[str, ...]:
    with _opened(table, ()) as (_, source):
        return source.columns


def feature_columns(table: Any) -> tuple[str, ...]:
    """The numeric columns, without labels, weights, indices, event numbers and the generator's truth."""
    with _opened(table, ()) as (name, source):
        return _features(name, source)


def table_hash(table: str | os.PathLike) -> str | None:
    """The SHA-256 hash of a file, joined with all else that decides the table's values, or None."""
    path = Path(table)
    own = file_hash(path) if path.is_file() else None
    others = [repr((table.tree, table.columns))] if isinstance(table, TableFile) else []
    if own is None:
        return None
    if signed_format(path) == "hdf5":
        from tagforge.tables.hdf5_links import files_behind

        with read_errors(path):
            others += [str(file_hash(file)) for file in files_behind(path) if not file.samefile(path)]
    return text_hash(" ".join([own, *others])) if others else own


def columns_for_unnamed(table: Any, numbered: Sequence[str], inputs: Sequence[str] = ()) -> tuple[str, ...]:
    """For a model saved without names: its `numbered` ones if the table has them, else the table's own.

    Those are the elements of the columns named as its tensor `inputs`, or else all features in order.
    """
    if memory.is_bare_matrix(table):
        return tuple(numbered)
    with _opened(table, numbered) as (name, source):
        if count_matches(source.columns, numbered) == len(numbered):
            return tuple(numbered)
        tensors = [_position(name, source, each) for each in inputs]
        if inputs and None not in tensors:
            elements = with_elements(name, source, [k for k in tensors if k is not None]).columns
            named = [
                each
                for k in inputs
                for each in elements
                if re.fullmatch(rf"{re.escape(folded(k))}(_\d+)?", folded(each))
            ]
            if len(named) == len(numbered):
                return tuple(named)
        if len(_numeric_features(source)) != len(numbered):
            source = with_elements(name, source, range(len(source.columns)))
        features = _features(name, source)
    if len(features) != len(numbered):
        raise InputError(
            f"{name}: has {len(features)} feature columns and the model, saved without names, takes "
            f"{len(numbered)} (they are {listed(features)}). Keep only its features, in the order of "
            "training, or name them f0, f1, …."
        )
    if len(features) > 1 and count_matches(features, source.unordered) > all(
        map(_ELEMENT.fullmatch, features)
    ):
        raise InputError(
            f"{name}: lists its columns by the alphabet, and a model saved without names needs the order of "
            "its training. Name them f0, f1, …, or save the table as Parquet."
        )
    return features


def read_table(table: Any, features: Sequence[str] | None = None, balanced: bool = True) -> Dataset:
    """The whole of a file, or of a table in memory. Without `features`, all its `feature_columns`.

    A row's weight is its `weight`, times its `balance_weight` if `balanced`.
    """
    with _opened(table, features or ()) as (name, source):
        features = _features(name, source) if features is None else tuple(features)
        positions = _feature_positions(name, source, features)
        found = {role: _position(name, source, role) for role in ("label", "weight", *[BALANCE] * balanced)}
        roles = {role: at for role, at in found.items() if at is not None and at not in positions}
        _require_numbers(name, source, [at for role, at in roles.items() if role != "label"])
        blocks, others, rows = [], [], 0
        for columns in source.chunks([*positions, *roles.values()]):
            blocks.append(_matrix(name, features, columns[: len(features)], rows))
            others.append([np.array(column) for column in columns[len(features) :]])
            rows += len(blocks[-1])
    if not rows:
        raise InputError(f"{name}: has no rows. Give a table with one row per jet.")
    values = np.concatenate(blocks, out=np.empty((rows, len(features)), blocks[0].dtype))
    extra = {role: np.concatenate([columns[k] for columns in others]) for k, role in enumerate(roles)}
    labels, classes = number_classes(name, extra.pop("label")) if "label" in extra else (None, ())
    weights = np.ones(rows)
    for role, column in extra.items():
        weights *= _matrix(name, [role], [column], 0)[:, 0]
    if not weights.any():
        raise InputError(f"{name}: every weight is 0. Correct or remove {listed([*extra])}.")
    kinds = np.zeros(rows, int) if labels is None else np.unique(labels, return_inverse=True)[1]
    if ((np.bincount(kinds, weights) <= 0) & (np.bincount(kinds, weights < 0) > 0)).any():
        raise InputError(
            f"{name}: the negative weights of a class outweigh its positive ones. Give more rows."
        )
    return Dataset(features, values, labels, weights, source.jet_definition, classes)


def read_chunks(table: Any, features: Sequence[str]) -> Iterator[Dataset]:
    """The features alone, in bounded memory. Labels and weights are not read."""
    with _opened(table, features) as (name, source):
        rows = 0
        for columns in source.chunks(_feature_positions(name, source, features)):
            values = _matrix(name, features, columns, rows)
            rows += len(values)
            yield Dataset(tuple(features), values, None, np.ones(len(values)), source.jet_definition)


def read_columns(table: Any, names: Sequence[str]) -> dict[str, NDArray]:
    """Those of `names` that the table has. They need not be numbers, as names and keys are not."""
    with _opened(table, names) as (name, source):
        found = {column: at for column in names if (at := _position(name, source, column)) is not None}
        chunks = (
            [[np.array(part) for part in parts] for parts in source.chunks([*found.values()])]
            if found
            else []
        )
    columns = {
        column: np.concatenate([chunk[k] for chunk in chunks]) for k, column in enumerate(found) if chunks
    }
    for column, values in columns.items():
        if values.ndim != 1 or isinstance(values[0], list | dict | np.ndarray):
            raise InputError(f"{name}: column {column!r} holds several values per row. Give one.")
    return columns


def name_of(table: Any) -> str:
    return os.fspath(table) if isinstance(table, str | os.PathLike) else memory.NAME


@contextmanager
def _opened(table: Any, wanted: Sequence[str]) -> Iterator[tuple[str, Source]]:
    if not isinstance(table, str | os.PathLike):
        yield memory.NAME, _with_wanted_elements(memory.NAME, memory.memory_source(table, wanted), wanted)
        return
    path, file = Path(table), TableFile.of(table)
    if not path.is_file():
        fault = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path}: {fault}. Give a Parquet, CSV, ROOT, HDF5 or NPZ file.")
    with read_errors(path):
        kind = signed_format(path) or _SUFFIXES.get(path.suffix.lower(), "csv_file")
        if file.tree is not None and kind not in ("root", "hdf5"):
            raise InputError(f"{path}: --tree chooses within a ROOT or HDF5 file. Leave it out.")
        own = [*file.own_names(wanted), *file.columns.values()]
        with import_module(f"tagforge.tables.{kind}").open_source(file, own) as source:
            yield str(path), _with_wanted_elements(str(path), _renamed(source, file), wanted)


def _renamed(source: Source, file: TableFile) -> Source:
    """A column that has one of the chosen names itself gives way."""
    chosen = {file.find(own, source.columns): name for name, own in file.columns.items()}
    if len(chosen) < len(file.columns):
        raise InputError(f"{file.path}: one column is chosen for two names. Choose each once.")
    names = (
        chosen.get(name, f"input_{name}" if count_matches([name], file.columns) else name)
        for name in source.columns
    )
    return replace(source, columns=tuple(names))


def _with_wanted_elements(table: str, source: Source, wanted: Sequence[str]) -> Source:
    present = set(map(folded, source.columns))
    tensors = {
        found[1]
        for name in map(folded, wanted)
        if name not in present and (found := _ELEMENT.fullmatch(name))
    }
    positions = [k for k, name in enumerate(source.columns) if folded(name) in tensors]
    return with_elements(table, source, positions) if positions else source


def _numeric_features(source: Source) -> tuple[str, ...]:
    keys = [folded(column) for column in source.columns]
    return tuple(
        key if key in JET_FEATURES and keys.count(key) == 1 else column
        for column, key, numeric in zip(source.columns, keys, source.numeric, strict=True)
        if numeric and not _NOT_A_FEATURE.fullmatch(key)
    )


def _features(table: str, source: Source) -> tuple[str, ...]:
    if not (features := _numeric_features(source)):
        raise InputError(
            f"{table}: no feature has one number per row (the columns are {listed(source.columns)}). "
            "Save one named column per feature; `tagforge features` makes them from jets' constituents."
        )
    return features


def _position(table: str, source: Source, name: str) -> int | None:
    """The column with exactly this name, or else the one that differs in letter case or spaces."""
    found = [k for k, column in enumerate(source.columns) if column == name]
    found = found or [k for k, column in enumerate(source.columns) if folded(column) == folded(name)]
    if len(found) > 1:
        places = " and ".join(str(position + 1) for position in found[:2])
        raise InputError(f"{table}: columns {places} are both named {name!r}. Rename or remove one.")
    return found[0] if found else None


def _feature_positions(table: str, source: Source, features: Sequence[str]) -> list[int]:
    found = {name: _position(table, source, name) for name in features}
    positions = [position for name in features if (position := found[name]) is not None]
    if len(positions) < len(features):
        missing = [name for name in features if found[name] is None]
        raise InputError(
            f"{table}: has no column {listed(missing)}; its columns are {listed(source.columns)}. "
            "Add or rename columns to match the model's inputs."
        )
    if len(set(positions)) < len(found):
        namesakes = [name for name in found if positions.count(found[name]) > 1]  # type: ignore[arg-type]
        raise InputError(
            f"{table}: {listed(namesakes)} match the same column. Give each a column of its own."
        )
    _require_numbers(table, source, positions)
    return positions


def _require_numbers(table: str, source: Source, positions: Sequence[int]) -> None:
    for position in positions:
        if not source.numeric[position]:
            # A text file names the first cell that is no number.
            next(source.chunks([position]), None)
            raise InputError(
                f"{table}: column {source.columns[position]!r} does not hold one number per row. "
                "Convert text to numbers, and flatten lists to one row per jet."
            )


def _matrix(table: str, names: Sequence[str], columns: Sequence[NDArray], rows_before: int) -> NDArray:
    """Rows × columns in the narrowest of float32 and float64 that loses nothing."""
    narrow = all(np.can_cast(column.dtype, np.float32) for column in columns)
    values = np.array(columns, dtype=np.float32 if narrow else np.float64).T
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        fault = "missing or NaN" if np.isnan(values[row, column]) else "infinite"
        raise InputError(
            f"{table}: row {rows_before + row + 1}, column {names[column]!r}: the value is {fault}. "
            "Fill in a number or remove the row."
        )
    return values
