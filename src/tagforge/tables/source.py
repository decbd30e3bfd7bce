"""What every file format hands to the reader."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from numpy.typing import NDArray

from tagforge.errors import InputError

CHUNK_ROWS = 1 << 15


@dataclass(frozen=True)
class Source:
    """`chunks` yields the columns at the given positions, a few rows at a time.

    `numeric` tells which columns hold one number per row. A missing number is NaN. The file keeps no
    order of the columns in `unordered`. Unless it `may_nest`, no cell is a list.
    """

    columns: tuple[str, ...]
    numeric: tuple[bool, ...]
    chunks: Callable[[Sequence[int]], Iterator[list[NDArray]]]
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    unordered: frozenset[str] = frozenset()
    may_nest: bool = True


def folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split()).casefold()


def spelling(name: str, among: Iterable[str]) -> str | None:
    """The one of these names that a table would take for `name`: itself, or else one in another case."""
    return min((each for each in among if folded(each) == folded(name)), key=name.__ne__, default=None)


def count_matches(columns: Iterable[str], wanted: Iterable[str]) -> int:
    return len(set(map(folded, columns)) & set(map(folded, wanted)))


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def only_table(
    path: object, tables: Mapping[str, Iterable[str]], wanted: Sequence[str], chosen: str | None
) -> str:
    """Of the tables in one file, the `chosen` one, or else the one that holds the wanted columns."""
    if not tables:
        raise InputError(f"{path}: holds no table. Save one named column of numbers per feature.")
    if chosen is not None:
        found = [name for name in tables if name.strip("/") == chosen.strip("/")]
        if not found:
            raise InputError(f"{path}: has no tree or group {chosen!r}. Choose from {listed([*tables], 20)}.")
        return found[0]
    matches = {name: count_matches(columns, wanted) for name, columns in tables.items()}
    best = [name for name in tables if matches[name] == max(matches.values())]
    if len(best) > 1:
        raise InputError(f"{path}: holds several tables ({listed(best)}). Choose one with --tree.")
    return best[0]
