"""A circuit's LUTs and cycles, estimated a hundred times as fast as the compiler counts them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from tagforge.compression.distil.circuit import Table, Term
from tagforge.compression.distil.timing import Timing
from tagforge.compression.job import Upstream, upstream_luts

# By the bits that a column of a sum holds: one, two, three, and each further one.
_COLUMN_LUTS = (0.6, 1.0, 1.15, 0.62)
# A sum takes as long as its slowest columns. One alone can be absorbed by its neighbours.
_SLOWEST_COLUMNS = 3

Timed = tuple[Term, float]


class Size(NamedTuple):
    luts: float
    cycles: float
    upstream_luts: float = 0.0  # these are among the `luts`


class SmoothUnit(NamedTuple):
    """What a unit's table is expected to take, and its terms."""

    luts: float
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Estimator:
    ports: Sequence[int]
    n_units: int
    n_sums: int
    upstream: tuple[Upstream, ...]
    smooth: Mapping[int, SmoothUnit] = field(default_factory=dict)

    def size(self, tables: Sequence[Table], timing: Timing) -> Size:
        n, tables = len(self.ports), [table for table in tables if table.terms]
        of_units = [table for table in tables if max(table.index.sources) >= n]
        built = {source - n for table in of_units for source in table.index.sources if source >= n}
        built.update(self.smooth, range(self.n_units, self.n_sums))
        sums: list[list[Timed]] = [[] for _ in range(self.n_sums)]
        circuits, sources, luts = dict[object, float](), set[int](), 0.0

        def added(total: int) -> tuple[float, float]:
            return _adders(timing, tuple(sorted(sums[total])))

        for table in [table for table in tables if table not in of_units] + of_units:
            if table.entries and not built.isdisjoint(table.sums):
                index = table.index
                luts += table.entries.luts
                circuits.update(index.circuits)
                sources.update(index.sources)
                ready = max(
                    timing.addressed(added(own.source - n)[1] if own.source >= n else 0, own.levels)
                    for own in index.fields
                )
                if table.entries.luts:
                    ready = timing.looked_up(ready, index.width, table.entries.luts, len(table.terms))
                for term in table.terms:
                    sums[term.sum].append((term, ready))
        for unit, expected in self.smooth.items():
            if sums[unit]:
                luts += expected.luts
                ready = timing.through_unit(added(unit)[1])
                for term in expected.terms:
                    sums[term.sum].append((term, ready))
        luts += sum(circuits.values()) + sum(added(total)[0] for total in built)
        upstream = upstream_luts(self.upstream, (self.ports[k] for k in sources if k < n))
        last = max(added(total)[1] for total in range(self.n_units, self.n_sums))
        return Size(luts + upstream, timing.cycles(last), upstream)


@lru_cache(maxsize=1 << 10)
def _adders(timing: Timing, terms: tuple[Timed, ...]) -> tuple[float, float]:
    """The LUTs of a sum, and when it is ready."""
    columns: dict[int, list[float]] = {}
    for term, ready in terms:
        for column in term.columns:
            columns.setdefault(column, []).append(ready)
    heights = list(map(len, columns.values()))
    luts = sum(_COLUMN_LUTS[min(own, 3) - 1] + _COLUMN_LUTS[3] * max(own - 3, 0) for own in heights)
    slowest = sorted(map(timing.added, columns.values()))[-_SLOWEST_COLUMNS:] or [0.0]
    return luts, sum(slowest) / len(slowest)
