"""Which tree of a file is read, and which of its columns stand for those that tagforge needs."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tagforge.errors import InputError
from tagforge.tables.source import folded, listed


@dataclass(frozen=True)
class TableFile:
    """Stands wherever a path to a table or to jets does. `columns` maps each name to the file's own."""

    path: str | os.PathLike
    tree: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    @staticmethod
    def of(path: "str | os.PathLike | TableFile") -> "TableFile":
        return path if isinstance(path, TableFile) else TableFile(path)

    def own_names(self, names: Sequence[str]) -> list[str]:
        chosen = {folded(name): own for name, own in self.columns.items()}
        return [chosen.get(folded(name), name) for name in names]

    def find(self, own: str, present: Sequence[str]) -> str:
        """A branch may be given without the branches above it."""
        found = [name for name in present if name == own]
        found = found or [name for name in present if folded(own) in (folded(name), folded(leaf_name(name)))]
        if len(found) != 1:
            fault = f"several columns named {own!r}" if found else f"no column {own!r}"
            raise InputError(f"{self.path}: has {fault}. Choose from {listed(found or present, 40)}.")
        return found[0]


def leaf_name(branch: str) -> str:
    return branch.rpartition("/")[2]
