"""ROOT files: a TTree or RNTuple with an entry per jet, or with lists of each event's jets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.system.extras import require_extra
from tagforge.tables.choice import TableFile, leaf_name
from tagforge.tables.definition import JET_DEFINITION_NAME, parse_definition
from tagforge.tables.source import CHUNK_ROWS, Source, count_matches, only_table

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")


@contextmanager
def open_tree(file: TableFile, wanted: Sequence[str]) -> Iterator[tuple[Any, dict[str, str]]]:
    """The chosen tree, or else the one that holds the wanted columns, and the file's jet definition."""
    path = Path(file)
    require_extra("jets", f"Reading {path}")
    import uproot

    # Given a name, uproot would take what follows a colon for an object inside the file.
    with path.open("rb") as stream, uproot.open(stream, array_cache=None) as opened:
        classes = opened.classnames(cycle=False)
        trees = {name: opened[name] for name, kind in classes.items() if kind in _TABLE_CLASSES}
        branches = {name: [*tree.keys(), *map(leaf_name, tree.keys())] for name, tree in trees.items()}
        stated = str(opened[JET_DEFINITION_NAME]) if JET_DEFINITION_NAME in classes else None
        yield trees[only_table(path, branches, wanted, file.tree)], parse_definition(stated, str(path))


@contextmanager
def open_source(file: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    with open_tree(file, wanted) as (tree, definition):
        branches = tree.keys()
        leaves = [*map(leaf_name, branches)]
        is_short = [count_matches([leaf], wanted) and leaves.count(leaf) == 1 for leaf in leaves]
        names = [
            leaf if short else branch for branch, leaf, short in zip(branches, leaves, is_short, strict=True)
        ]
        # Where a list is asked for as a column, each of its elements is a row.
        lists = [
            k for k, name in enumerate(names) if count_matches([name], wanted) and _is_list(tree[branches[k]])
        ]

        def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
            import awkward as ak

            for start in range(0, tree.num_entries, CHUNK_ROWS):
                read = {
                    k: tree[branches[k]].array(entry_start=start, entry_stop=start + CHUNK_ROWS)
                    for k in {*positions, *lists[:1]}
                }
                counts = ak.to_numpy(ak.num(read[lists[0]])) if lists else 1
                for k in (k for k in positions if k in lists and not np.array_equal(ak.num(read[k]), counts)):
                    raise InputError(
                        f"{file.path}: the lists in {names[lists[0]]!r} and {names[k]!r} differ in length. "
                        "Choose branches of one kind of jet."
                    )
                yield [
                    ak.to_numpy(ak.flatten(read[k]))
                    if k in lists
                    else np.repeat(_plain(read[k], numeric[k]), counts)
                    for k in positions
                ]

        numeric = tuple(k in lists or _is_number(tree[name].typename) for k, name in enumerate(branches))
        # Writing a dictionary as an RNTuple, uproot sorts its keys.
        is_sorted = "RNTuple" in tree.classname and names == sorted(names)
        yield Source(tuple(names), numeric, chunks, definition, frozenset(names if is_sorted else ()))


def _is_number(typename: str) -> bool:
    kind = typename.removeprefix("std::")
    is_integer = kind.removeprefix("u").startswith("int") and kind.endswith("_t")
    return is_integer or kind in ("float", "double", "bool", "Float16_t", "Double32_t")


def _is_list(branch: Any) -> bool:
    kind = branch.typename
    inner = kind.removesuffix("[]") if kind.endswith("[]") else kind.partition("<")[2].removesuffix(">")
    return _is_number(inner)


def _plain(column: Any, is_numeric: bool) -> NDArray:
    return column.to_numpy() if is_numeric else np.fromiter(column.to_list(), dtype=object)
