"""ROOT files: one TTree or RNTuple with an entry per jet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.system.extras import require_extra
from tagforge.tables.definition import JET_DEFINITION_NAME, parse_definition
from tagforge.tables.source import CHUNK_ROWS, Source, only_table

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


@contextmanager
def open_tree(path: Path, wanted: Sequence[str], full_paths: bool) -> Iterator[tuple[Any, dict[str, str]]]:
    """The tree that holds the wanted columns, and the file's jet definition."""
    require_extra("jets", f"Reading {path}")
    import uproot

    # Given a name, uproot would take what follows a colon for an object inside the file.
    with path.open("rb") as stream, uproot.open(stream, array_cache=None) as file:
        classes = file.classnames(cycle=False)
        trees = {name: file[name] for name, kind in classes.items() if kind in _TABLE_CLASSES}
        branches = {name: tree.keys(full_paths=full_paths) for name, tree in trees.items()}
        stated = str(file[JET_DEFINITION_NAME]) if JET_DEFINITION_NAME in classes else None
        yield trees[only_table(path, branches, wanted)], parse_definition(stated, str(path))


@contextmanager
def open_source(path: Path, wanted: Sequence[str]) -> Iterator[Source]:
    with open_tree(path, wanted, full_paths=True) as (tree, definition):
        names = tree.keys()

        def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
            for start in range(0, tree.num_entries, CHUNK_ROWS):
                yield [_read(tree[names[position]], start, start + CHUNK_ROWS) for position in positions]

        numeric = tuple(_holds_numbers(tree[name]) for name in names)
        # Writing a dictionary as an RNTuple, uproot sorts its keys.
        is_sorted = "RNTuple" in tree.classname and names == sorted(names)
        yield Source(tuple(names), numeric, chunks, definition, frozenset(names if is_sorted else ()))


def _holds_numbers(branch: Any) -> bool:
    scalars = ("float", "double", "bool", "Float16_t", "Double32_t")
    kind = branch.typename.removeprefix("std::")
    return kind in scalars or (kind.removeprefix("u").startswith("int") and kind.endswith("_t"))


def _read(branch: Any, start: int, stop: int) -> NDArray:
    column = branch.array(entry_start=start, entry_stop=stop)
    return column.to_numpy() if _holds_numbers(branch) else np.fromiter(column.to_list(), dtype=object)
