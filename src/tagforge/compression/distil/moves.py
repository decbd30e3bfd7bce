"""Random changes to a circuit, for annealing to try."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from tagforge.compression.distil.addresses import Address, Addresses
from tagforge.compression.distil.circuit import Readers, Table
from tagforge.compression.distil.entries import MOST_BITS, PAIRED_WIDTH
from tagforge.compression.distil.index import Field
from tagforge.compression.distil.refitting import Change, Format, Refitter, State
from tagforge.compression.prices import Array
from tagforge.ir.ops import Words

Item = TypeVar("Item")

_MOST_CELLS, _MOST_WIDTH = 420, 7
_HELPERS = (0, 1, 2, 4, 14)
_FORMAT_STEPS = ((0, -1), (0, -1), (0, 1), (1, -1), (1, -2), (1, 0), (-1, 1), (-1, 0))
_JOINT_WIDTHS = ((3, 2), (3, 2), (3, 3), (2, 2, 1), (2, 2, 2))
_RIVALS = 8
_RANKED_ROWS = 2048


class Source(NamedTuple):
    """A port or a unit's sum. `blurs` is the share of its curve's variance that each address loses."""

    addresses: Addresses
    blurs: Array


class Move(NamedTuple):
    gone: list[Table]
    changes: list[Change]


class Moves:
    """They touch only the tables whose sums are all among the `open_sums`.

    A table's *family* are those that stand together for one source's curve: they read it alone, for the same
    sums.
    """

    def __init__(
        self, sources: dict[int, Source], words: dict[int, Words], open_sums: range, rng: np.random.Generator
    ) -> None:
        self._sources, self._open_sums, self._rng = sources, open_sums, rng
        self._words = {source: words[source][:_RANKED_ROWS] for source in sources}
        ranks = [np.argsort(np.argsort(own)) for own in self._words.values()]
        self._likeness = np.zeros((max(sources) + 1,) * 2)
        self._likeness[np.ix_(list(sources), list(sources))] = np.corrcoef(ranks) ** 2
        # With how often each is tried at first.
        self._kinds: list[tuple[Callable[[Table], Move | None], float]] = [
            (self._rounded_again, 1.5),
            (self._other_format, 3),
            (self._other_address, 2),
            (self._other_family, 4),
            (self._other_source, 3),
            (self._new_source, 1.5),
            (self._joint_table, 1),
            (self._other_fields, 1),
            (self._removed, 1),
            (self._other_readers, 2 * (len(open_sums) > 1)),
        ]
        self._tries, self._rewards, self._last = np.zeros(len(self._kinds)), np.zeros(len(self._kinds)), 0

    def propose(self, state: State, refitter: Refitter) -> Move | None:
        """Kinds of change that have been rewarded come more often, and so do dear tables."""
        self._state, self._refitter = state, refitter
        if not (tables := [table for table in state.tables if table.entries and self.is_open(table)]):
            return None
        chances = np.sqrt((self._rewards + 0.5) / (self._tries + 10)) * [usual for _, usual in self._kinds]
        self._last = self._draw(chances)
        self._tries[self._last] += 1
        table = tables[self._draw(np.array([3 + table.entries.cost for table in tables if table.entries]))]
        return self._kinds[self._last][0](table)

    def reward(self) -> None:
        """The last proposal has paid."""
        self._rewards[self._last] += 1

    def first_rounding(self, state: State, table: Table) -> Move:
        """Only tables that are still free make up for it."""
        free = [own for own in state.tables if own.entries is None]
        return self._helped([], [Change(table)], free, max(_HELPERS))

    def is_open(self, table: Table) -> bool:
        return min(table.sums) >= self._open_sums.start

    def _pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._rng.random() * len(items))]

    def _draw(self, chances: Array) -> int:
        return int(np.argmax(chances / self._rng.exponential(size=len(chances))))

    def _among_best(self, addresses: Addresses, costs: Array) -> Address:
        return addresses.options[np.argmin(costs - 0.5 * self._rng.gumbel(size=len(costs)))]

    def _move(self, gone: list[Table], changes: list[Change], helpers: int = max(_HELPERS)) -> Move:
        return self._helped(gone, changes, list(filter(self.is_open, self._state.tables)), helpers)

    def _helped(self, gone: list[Table], changes: list[Change], tables: list[Table], count: int) -> Move:
        """With the biases of its sums, and with tables that read like words for the same sums."""
        own = gone + [change.table for change in changes]
        sums = frozenset[int]().union(*(table.sums for table in own))
        cells = sum(change.table.index.size for change in changes if not change.is_ramp)
        likeness = self._likeness[[source for table in own for source in table.index.sources]].max(axis=0)

        def distance(table: Table) -> float:
            nearness = max(likeness[source] for source in table.index.sources)
            return 0.7 * self._rng.random() + 0.5 * sums.isdisjoint(table.sums) - nearness

        able = (table for table in tables if table.index.fields and table not in own and not table.is_ramp)
        helpers, keeping = list[Change](), self._pick((0.3, 0.8, 1.0))
        for table in sorted(able, key=distance)[:count]:
            if (cells := cells + table.index.size) > _MOST_CELLS and helpers:
                break
            entries = table.entries if table.terms and self._rng.random() < keeping else None
            helpers.append(
                Change(table, Format(entries.exponent, entries.bits) if entries else None, not table.entries)
            )
        # Those with the most bits can best make up for the others' rounding.
        helpers.sort(key=lambda own: (own.left_free, own.table.bits + 2 * self._rng.random()))
        biases = [Change(own, None, True) for own in tables if not own.index.fields and own.sums <= sums]
        return Move(gone, changes + helpers + biases)

    def _rounded_again(self, table: Table) -> Move:
        return self._move([], [Change(table)], self._pick(_HELPERS))

    def _other_format(self, table: Table) -> Move | None:
        assert table.entries is not None
        coarser, longer = self._pick(_FORMAT_STEPS)
        other = Format(table.entries.exponent + coarser, table.bits + longer)
        if not 0 < other.bits <= MOST_BITS:
            return None
        return self._move([], [Change(table, other)], self._pick(_HELPERS[1:]))

    def _family(self, table: Table) -> list[Table]:
        kind = table.index.sources, table.readers
        return [own for own in self._state.tables if (own.index.sources, own.readers) == kind]

    def _power(self, tables: list[Table]) -> float:
        """About what the loss would rise by without them."""
        power = 0.0
        for table in tables:
            masses = self._refitter.masses(table)
            power += masses @ (table.values - masses @ table.values / (masses.sum() + 1e-30)) ** 2 / 2
        return power * self._rng.lognormal(0, 0.5)

    def _new_family(self, source: int, readers: Readers, power: float) -> list[Change]:
        """One table; or the word's own bits; or a table of its top bits and one that interpolates."""
        (addresses, blurs), chance = self._sources[source], self._rng.random()
        bits = float(np.clip(np.log2(power + 1) / 2 + 1, 2, MOST_BITS))
        if chance < 0.2:
            address = self._among_best(addresses, addresses.ramp_costs(power * blurs))
            return [Change(Table.blank(readers, Field.whole(source, address)), is_ramp=True)]
        for _ in range(_RIVALS * (chance < 0.7)):
            address = self._among_best(addresses, addresses.costs(power * blurs, 2, self._pick((0, 1))))
            top = PAIRED_WIDTH + self._pick((-1, 0, 0, 0, 0, 1))
            low = address.width - top
            segment = max(address.clamped, min(PAIRED_WIDTH + self._pick((0, 0, 0, 1)) - low, top))
            if low > 0 and segment <= top and segment + low <= PAIRED_WIDTH + 1:
                fields = Field(source, address, segment, low), Field(source, address, top)
                return [Change(Table.blank(readers, field)) for field in fields]
        address = self._among_best(addresses, addresses.costs(power * blurs, bits, self._pick((0, 0, 1))))
        return [Change(Table.blank(readers, Field.whole(source, address)))]

    def _other_family(self, table: Table) -> Move | None:
        family, source = self._family(table), self._pick(table.index.sources)
        changes = self._new_family(source, table.readers, self._power(family))
        return self._move(family, changes, max(_HELPERS) if changes[0].is_ramp else self._pick(_HELPERS))

    def _other_source(self, table: Table) -> Move | None:
        family, source = self._family(table), self._like(self._pick(table.index.sources))
        return self._move(family, self._new_family(source, table.readers, self._power(family)))

    def _new_source(self, like: Table) -> Move:
        source = self._pick((self._like(like.index.sources[0]), self._pick(list(self._sources))))
        power = self._power(self._family(like)) * self._pick((0.05, 0.3))
        return self._move([], self._new_family(source, self._one_reader(like), power))

    def _removed(self, table: Table) -> Move:
        return self._move(self._pick(([table], self._family(table))), [])

    def _like(self, source: int) -> int:
        others = [other for other in self._sources if other != source] or [source]
        return others[self._draw(self._likeness[source, others] ** 4)]

    def _one_reader(self, like: Table) -> Readers:
        return ((self._pick(sorted(like.sums) if self._rng.random() < 0.5 else self._open_sums), 1.0),)

    def _instead(self, old: Table, *fields: Field) -> Move | None:
        new = Table.blank(old.readers, *fields)
        if new.index is old.index or new.index.width > max(_MOST_WIDTH, old.index.width):
            return None
        return self._move([old], [Change(new, is_ramp=old.is_ramp)], self._pick(_HELPERS[1:]))

    def _other_address(self, table: Table) -> Move | None:
        """One bit more or less at the bottom, with the same clamp."""
        first, *others = table.index.fields
        address, finer = first.address, self._pick((-1, 1))
        if others or first.classes:
            return self._other_fields(table)
        wanted = address.clamp if address.clamped else None, address.drop + address.bits, address.bits + finer
        for own in self._sources[first.source].addresses.options:
            if (own.clamp if own.clamped else None, own.drop + own.bits, own.bits) == wanted:
                top = min(first.top, own.width) if first.low else own.width - (address.width - first.top)
                if first.low:
                    low = first.low + finer
                    top = max(min(top + first.low - low, own.width - low), own.clamped)
                    return self._instead(table, Field(first.source, own, top, low)) if low else None
                return self._instead(table, Field(first.source, own, top)) if top > 0 else None
        return None

    def _coarse_field(self, width: int, source: int | None = None) -> Field:
        """So many bits about a source, mostly from an address that is built already."""
        built = [own for table in self._state.tables if table.terms for own in table.index.fields]
        if source is None:
            is_built = built and self._rng.random() < 0.5
            source = self._pick(built).source if is_built else self._pick(list(self._sources))
        if (known := [own for own in built if own.source == source]) and self._rng.random() < 0.8:
            if (own := self._pick(known)).width == width and not own.low:
                return own
            address = own.address
        else:
            addresses, blurs = self._sources[source]
            address = self._among_best(addresses, addresses.costs(self._pick((10, 40)) * blurs, 0, 0))
        top = min(address.width, PAIRED_WIDTH)
        if top <= width or self._rng.random() < 0.5:
            return Field(source, address, min(width, top))
        return Field(source, address, top).in_classes(self._words[source], width, self._pick((0.5, 1)))

    def _most_promising(self, rivals: list[list[Field]], readers: Readers) -> Table | None:
        built = {name for table in self._state.tables for name in table.index.circuits}

        def merit(table: Table) -> float:
            luts = sum(own for name, own in table.index.circuits.items() if name not in built)
            luts += 2.0 ** max(table.index.width - PAIRED_WIDTH, 0)
            return self._refitter.promise(self._state, table) - luts

        tables = [
            Table.blank(readers, *fields)
            for fields in rivals
            if len({own.source for own in fields if own.width}) == len(fields)
            and sum(own.width for own in fields) <= _MOST_WIDTH
        ]
        return max(tables, key=merit, default=None)

    def _joint_table(self, like: Table) -> Move | None:
        """A table of the top bits of several sources, which no sum of their own tables can stand for."""
        rivals = [list(map(self._coarse_field, self._pick(_JOINT_WIDTHS))) for _ in range(_RIVALS)]
        table = self._most_promising(rivals, self._one_reader(like))
        return self._move([], [Change(table)]) if table else None

    def _other_fields(self, table: Table) -> Move | None:
        """One field comes, goes or is exchanged."""
        fields = list(table.index.fields)
        if fields[0].low:
            return None
        if len(fields) > 1 and self._rng.random() < 0.7:
            old = fields.pop(place := self._pick(range(len(fields))))
            if self._rng.random() < 0.15:
                return self._instead(table, *fields)
            source = self._pick((old.source, None))
            widths = (max(old.width + self._pick((-1, 0, 0, 1)), 1) for _ in range(_RIVALS // 2))
            rivals = [[*fields[:place], self._coarse_field(own, source), *fields[place:]] for own in widths]
        else:
            width, room = self._pick((1, 2, 2, 3)), self._pick((5, 5, 6)) - table.index.width
            if room < width and (len(fields) > 1 or self._rng.random() < 0.8):
                if (kept := fields[0].width + room - width) < 1:
                    return None
                fields[0] = self._coarse_field(kept, fields[0].source)
            rivals = [[*fields, self._coarse_field(width)] for _ in range(_RIVALS // 2)]
        best = self._most_promising(rivals, table.readers)
        return self._instead(table, *best.index.fields) if best else None

    def _other_readers(self, table: Table) -> Move | None:
        """One term of a whole family comes, goes, or is shifted."""
        readers, gains, family = list(table.readers), np.array(self._refitter.gains), self._family(table)
        total, weight = readers[place := self._pick(range(len(readers)))]
        others = [other for other in self._open_sums if other not in table.sums]
        if (chance := self._rng.random()) < 0.3 and others:
            masses = self._refitter.masses(table)
            centred = table.values - masses @ table.values / (masses.sum() + 1e-30)
            slopes = np.array([centred @ self._state.slopes(table.index, ((own, 1.0),)) for own in others])
            k = self._draw(slopes**2 / gains[others])
            size = abs(weight) * (gains[total] / gains[others[k]]) ** 0.5 * self._pick((0.25, 0.5, 1))
            readers.append((others[k], -float(np.copysign(2.0 ** np.round(np.log2(size)), slopes[k]))))
        elif len(readers) == 1:
            return None
        elif chance < 0.65:
            del readers[place]
        else:
            readers[place] = total, weight * self._pick((0.5, 2))
        if any((total, -weight) in readers for total, weight in readers):
            return None
        family.sort(key=lambda own: own.bits)
        new = tuple(sorted(readers))
        return self._move(
            family, [Change(Table.blank(new, *t.index.fields), is_ramp=t.is_ramp) for t in family]
        )
