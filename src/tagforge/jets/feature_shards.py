"""The rows of a feature table: made shard by shard, then given one schema and their weights."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.balance import Balance, Bins
from tagforge.jets.events import Particles
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.options import FeatureOptions
from tagforge.jets.readers import Part
from tagforge.jets.shards import Tables
from tagforge.jets.table import Jets
from tagforge.tables.arrow import to_arrow, typed_numpy
from tagforge.tables.reading import BALANCE
from tagforge.tables.source import folded, listed

_ROLES = ("label", "weight")


class MisfitError(InputError):
    """The options do not fit the jets, or the files each other, so the run can never finish."""


@dataclass
class Written:
    """`unweighted_rows` lie outside the balancing bins, or in a bin that lacks QCD or signal."""

    rows: int = 0
    empty_rows: int = 0
    balanced: bool = False
    unweighted_rows: int = 0
    jet_definition: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class FeatureShards:
    parts: Sequence[Part]
    chosen: FeatureSet
    options: FeatureOptions
    threads: int

    def __call__(self, index: int) -> pa.Table:
        part = self.parts[index]
        nothing = Jets(Particles(np.zeros(1, np.int64), np.zeros((0, 4))), {})
        return pa.concat_tables(
            [self._table(jets, part.path) for jets in part.read()] or [self._table(nothing, part.path)]
        )

    def _table(self, jets: Jets, path: Path) -> pa.Table:
        computed = self.chosen.compute(jets.constituents, self.threads)
        columns, options = dict(computed), self.options
        taken = set(map(folded, jets.columns))
        for name, column in jets.columns.items():
            key = folded(name)
            if key == "label" and options.label is not None:
                raise MisfitError(f"{path}: has labels of its own. Leave out --label.")
            if key in _ROLES and key not in columns:
                columns[key] = column
            elif options.keep is None or any(fnmatchcase(key, folded(pattern)) for pattern in options.keep):
                # Whatever a file calls τ, mass or pT must not be taken for ours.
                if key in computed or key in (*_ROLES, BALANCE) or _names_a_tau(key):
                    name = f"input_{name}"
                    while folded(name) in taken:
                        name = f"input_{name}"
                columns[name] = column
        if options.label is not None:
            columns["label"] = np.full(len(jets), options.label, np.int8)
        windows = ((computed["mass"], options.mass), (computed["pt"], options.pt))
        inside = np.all([(low <= values) & (values < high) for values, (low, high) in windows], axis=0)
        table = pa.table({name: to_arrow(column) for name, column in columns.items()})
        return table if inside.all() else table.filter(to_arrow(inside))


def _names_a_tau(name: str) -> bool:
    return name.startswith("tau") and "_b" in name


@dataclass(frozen=True)
class Finishing:
    """Gives the shards one schema and their weights, which both depend on all of them."""

    shards: FeatureShards
    bins: Bins | None
    balance_asked: bool
    written: Written

    def __call__(self, tables: Tables) -> Iterator[pa.Table]:
        schema, balance = self._survey(tables)
        for table in tables():
            columns = [
                table[part.name].cast(part.type)
                if part.name in table.schema.names
                else pa.nulls(len(table), part.type)
                for part in schema
            ]
            table = pa.table(columns, schema=schema)
            if balance:
                weights = balance.weights(*_for_balance(table)[:3]).astype(np.float32)
                self.written.unweighted_rows += int((weights == 0).sum())
                table = table.append_column(BALANCE, to_arrow(weights))
            yield table

    def _survey(self, tables: Tables) -> tuple[pa.Schema, Balance | None]:
        balance = Balance(self.bins) if self.bins else None
        schema = pa.schema([])
        with_role: dict[tuple[str, bool], Path] = {}
        for part, table in zip(self.shards.parts, tables(), strict=True):
            try:
                schema = pa.unify_schemas([schema, table.schema], promote_options="permissive")
            except pa.ArrowException as error:
                raise MisfitError(
                    f"{part.path}: a column's type differs from the files before it ({error}). "
                    "Convert it, or leave it out with --keep."
                ) from None
            if not len(table):
                continue
            self.written.empty_rows += int((typed_numpy(table["pt"]) == 0).sum())
            for role in _ROLES:
                with_role[role, role in table.schema.names] = part.path
                if (role, True) in with_role and (role, False) in with_role:
                    raise MisfitError(
                        f"{with_role[role, False]}: has no {role} and {with_role[role, True]} has. "
                        "Add the column, or make a table from each."
                    )
            if balance and _can_balance(table) and (self.balance_asked or "weight" not in table.schema.names):
                balance.add(*_for_balance(table))
            else:
                balance = None
        if missing := [
            pattern
            for pattern in self.shards.options.keep or ()
            if not any(
                fnmatchcase(folded(name).removeprefix("input_"), folded(pattern))
                or fnmatchcase(folded(name), folded(pattern))
                for name in schema.names
            )
        ]:
            raise MisfitError(f"--keep {listed(missing)}: the jets have no such column. Check the spelling.")
        self.written.balanced = bool(balance and balance.factors.any())
        if self.balance_asked and self.bins and not self.written.balanced:
            raise MisfitError(
                "--balance needs numbered labels, and a bin of mass and pT "
                "with both QCD (label 0) and signal. Give such jets, or leave it out."
            )
        return schema, balance if self.written.balanced else None


def _can_balance(table: pa.Table) -> bool:
    def complete(role: str) -> bool:
        values = typed_numpy(table[role])
        return values.dtype.kind in "biuf" and bool(
            (np.isfinite(values) & ((values >= 0) | (role == "weight"))).all()
        )

    return "label" in table.schema.names and all(
        complete(role) for role in _ROLES if role in table.schema.names
    )


def _for_balance(table: pa.Table) -> list[NDArray]:
    return [typed_numpy(table[name]) for name in ("mass", "pt", *_ROLES) if name in table.schema.names]
