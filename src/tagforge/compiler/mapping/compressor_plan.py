"""Wires the counters that reduce a matrix of bits to one bit per column.

The chains stand in a row, and each reads only those before it. In every column each in turn takes the
earliest bits and gives back its sum.
"""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.mapping.counters import (
    CHAIN_LUTS,
    HALF_LUT,
    IDLE_LUTS,
    SHARED_INVERTER_LUTS,
    Mix,
    Stock,
    Style,
    choose_counters,
)
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, TRUE


class Polarity(IntEnum):
    """Only a LUT can invert a bit, so the chain's own pins need it upright."""

    UPRIGHT = 0
    INVERTED = 1
    EITHER = 2


class Bit(NamedTuple):
    """It is `ready` at a pin. One with `inputs` is a LUT that its `readers` could compute themselves."""

    ready: Arrival
    number: int  # 0 and 1 are the constants
    polarity: Polarity
    readers: int = 1
    inputs: int = 0


class Counter(Enum):
    IDLE = auto()  # a bit and a constant, with no LUT
    PLAIN = auto()  # two bits
    DOUBLE = auto()
    WIDE = auto()
    AFTER_WIDE = auto()
    PARITY = auto()  # in the top column, whose carries are dropped


class Step(NamedTuple):
    """One position of a chain, or a loose counter. The LUT computes those of its bits that are `fused`."""

    counter: Counter
    bits: tuple[int, ...]
    fused: tuple[int, ...]
    sum: int
    carry: int | None = None
    by_pin: bool = False  # whether the first bit is the direct one, and needs no LUT to get there


@dataclass(eq=False)
class Adder:
    """A carry chain or, without a `carry_in`, one loose counter."""

    carry_in: int | None
    steps: list[Step] = field(default_factory=list)


class Plan(NamedTuple):
    """The carries in `inverted` are to be made so. `arrivals` has the bits that chains give."""

    luts: float
    ready: Arrival
    adders: list[Adder]
    result: list[int]
    inverted: set[int]
    arrivals: dict[int, Arrival]


BitMatrix = tuple[tuple[Bit, ...], ...]
_ZERO, _ONE = (Bit(-1, number, Polarity.EITHER) for number in (FALSE, TRUE))
GATE_INPUTS = 2
# With so many, a gate is unlikely to find room in all their LUTs, and an inverter is worth sharing.
MANY_READERS = 4


@lru_cache(maxsize=4096)
def plan_tree(
    matrix: BitMatrix, constant: int, unread: int, clock: Clock, lut_inputs: int
) -> tuple[Plan, ...]:
    """Nothing reads the `unread` lowest bits of the sum, and carries out of its top are dropped."""
    stocks = tuple(_stock(column, constant >> k & 1, k >= unread) for k, column in enumerate(matrix))
    styles = (
        [Style.QUICK, Style.THRIFTY][: 1 + clock.has_time_to_export]
        if lut_inputs == LUT_INPUTS
        else [Style.PLAIN]
    )
    plans = []
    for mixes in dict.fromkeys(choose_counters(stocks, style) for style in styles):
        wiring = _Wiring(clock, 2 + sum(map(len, matrix)), lut_inputs)
        for column, stock, mix in zip(matrix, stocks, mixes, strict=False):
            wiring.add_column(column, stock, mix)
        plans.append(wiring.finished(matrix[-1], stocks[-1].one, unread))
    return tuple(plans)


def _stock(column: tuple[Bit, ...], one: int, is_read: bool) -> Stock:
    plain = [bit.polarity for bit in column if not _is_private(bit)]
    inverted = plain.count(Polarity.INVERTED)
    gates = sum(_is_private(bit) and bit.inputs == GATE_INPUTS for bit in column)
    is_shared = any(bit.readers >= MANY_READERS for bit in column)
    return Stock(
        len(plain) - inverted, inverted, gates, len(column) - len(plain) - gates, one, is_read, is_shared
    )


def _is_private(bit: Bit) -> bool:
    """Whether a LUT is saved for certain by computing the bit in this sum's own."""
    return bit.inputs > 0 and bit.readers == 1


@dataclass(eq=False)
class _Chain:
    """Beside the carry that is `ready` within it, its last LUT may have `exported` another."""

    adder: Adder
    ready: Arrival
    positions: int
    exported: Bit | None = None


class _Wiring:
    def __init__(self, clock: Clock, count: int, lut_inputs: int) -> None:
        self._clock, self._count, self._lut_inputs = clock, count, lut_inputs
        self._luts = 0.0
        self._adders: list[Adder] = []
        self._result: list[Bit] = []
        self._inverted: set[int] = set()
        self._arrivals: dict[int, Arrival] = {}
        self._chains: list[_Chain] = []
        self._carries: list[Bit] = []
        # The bits that the next counter may take, and those that are kept for certain counters.
        self._pool: list[Bit] = []
        self._kept: list[Bit] = []

    def add_column(self, column: tuple[Bit, ...], stock: Stock, mix: Mix) -> None:
        constants = [_ZERO] * mix.plus_zero + [_ONE] * mix.plus_one
        spare = [_ZERO] * (mix.zeros - mix.plus_zero) + [_ONE] * (stock.one - mix.plus_one)
        tables = [bit for bit in column if bit.inputs > GATE_INPUTS][: mix.singles]
        gates = sorted((bit for bit in column if bit.inputs == GATE_INPUTS), key=lambda bit: bit.readers)
        gates = sorted(gates[: 2 * (mix.singles - len(tables)) + mix.doubles])
        # Each counter, with the bits that are kept for it.
        singles = [[table] for table in tables]
        for _ in range(mix.singles - len(tables)):
            singles.append(gates[:2])
            del gates[:2]
        doubles = [[gates.pop()] if gates else [] for _ in range(mix.doubles)][::-1]
        plain = [(Counter.PLAIN, own) for own in ([constant] for constant in constants)]
        plain += [(Counter.PLAIN, own) for own in singles]
        # A plain adder is the quicker end, as it need not wait for its own carries.
        is_last = singles and not (self._clock.has_time_to_export and any(map(_is_private, singles[-1])))
        last = [plain.pop()] if is_last else []
        counters = [(Counter.WIDE, list[Bit]())] * mix.wide + plain
        counters += [(Counter.DOUBLE, own) for own in doubles] + last
        self._kept = [bit for _, own in counters for bit in own]
        kept = set(self._kept)
        self._pool = sorted(
            [*spare, *self._carries, *(self._unfused(bit) for bit in column if bit not in kept)]
        )
        self._carries = []
        chains = self._chains
        is_taken = chains and chains[0].adder.steps[-1].counter is Counter.WIDE
        taken = [chains.pop(0)] if is_taken else []
        while len(chains) > len(counters):
            self._end(chains.pop(0))
        for _ in range(mix.loose):
            self._add_loose(self._take(3), Counter.DOUBLE)
        for chain in taken:
            insort(self._pool, self._add_step(chain, Counter.AFTER_WIDE, []))
        new = len(counters) - len(chains)
        for place, (counter, own) in enumerate(counters):
            if place < new:
                chains.insert(place, self._new_chain())
            self._add_position(chains[place], counter, own, place == len(counters) - 1)
        chains[:0] = taken
        (result,) = self._pool
        self._result.append(result)

    def finished(self, column: tuple[Bit, ...], one: int, unread: int) -> Plan:
        self._pool, self._kept = sorted([*self._carries, *map(self._unfused, column)]), []
        last = self._chains.pop() if self._chains else None
        for chain in self._chains:
            self._end(chain)
        # The last chain must not wait for a counter that reads its own carry.
        exported = [last.exported] if last and last.exported else []
        while (excess := len(self._pool) - (self._lut_inputs - len(exported) if last else 1)) > 0:
            self._add_loose(self._take(min(excess + 1, self._lut_inputs)), Counter.PARITY)
        if last:
            bits = self._pool + exported
            self._luts += 1 if len(bits) > 1 else IDLE_LUTS
            self._pool = [self._add_step(last, Counter.PARITY, bits)]
        result = [*self._result, *(self._pool or [_ZERO])]
        ready = max(
            self._arrivals.get(bit.number, bit.ready - self._clock.nets[1])
            for bit in result[unread:] or result
        )
        numbers = [2 * bit.number for bit in result]
        numbers[-1] ^= one
        return Plan(self._luts, ready, self._adders, numbers, self._inverted, self._arrivals)

    def _unfused(self, bit: Bit) -> Bit:
        if not bit.inputs:
            return bit
        self._luts += HALF_LUT / bit.readers
        return Bit(bit.ready, bit.number, bit.polarity if bit.readers > 1 else Polarity.EITHER, bit.readers)

    def _made(self, arrival: Arrival, polarity: Polarity) -> Bit:
        self._count += 1
        return Bit(arrival + self._clock.nets[1], self._count - 1, polarity)

    def _take(self, count: int) -> list[Bit]:
        """The earliest bits. If there are too few, a later counter gives up what was kept for it."""
        while len(self._pool) < count:
            insort(self._pool, self._unfused(self._kept.pop()))
        bits, self._pool[:count] = self._pool[:count], []
        return bits

    def _take_if(self, polarity: Polarity) -> Bit | None:
        """The earliest bit that comes so, or else one whose inverter many others can share."""
        for place, bit in enumerate(self._pool):
            if bit.polarity in (polarity, Polarity.EITHER):
                if polarity is Polarity.INVERTED:
                    self._inverted.add(bit.number)
                return self._pool.pop(place)
        for place, bit in enumerate(self._pool):
            if bit.readers >= MANY_READERS:
                self._luts += SHARED_INVERTER_LUTS
                return self._after_inverter(self._pool.pop(place))
        return None

    def _take_upright(self) -> Bit:
        if (bit := self._take_if(Polarity.UPRIGHT)) is not None:
            return bit
        (bit,) = self._take(1)
        if bit.polarity is not Polarity.INVERTED:
            return bit
        self._luts += 0.7
        return self._after_inverter(bit)

    def _after_inverter(self, bit: Bit) -> Bit:
        return bit._replace(ready=bit.ready + self._clock.nets[2] + self._clock.lut)

    def _with_second_pin(self, bit: Bit) -> Bit:
        nets = self._clock.nets
        return bit._replace(ready=bit.ready + nets[bit.readers + 1] - nets[bit.readers])

    def _add_loose(self, bits: list[Bit], counter: Counter) -> None:
        is_free, ready = sum(bit.number > TRUE for bit in bits) < 2, max(bit.ready for bit in bits)
        self._luts += not is_free
        ready += -self._clock.nets[1] if is_free else self._clock.lut
        total, carry = (self._made(ready, Polarity.EITHER) for _ in range(2))
        numbers, has_carry = tuple(bit.number for bit in bits), counter is Counter.DOUBLE
        self._adders.append(
            Adder(None, [Step(counter, numbers, (), total.number, carry.number if has_carry else None)])
        )
        insort(self._pool, total)
        self._carries += [carry] * has_carry

    def _new_chain(self) -> _Chain:
        carry_in = self._take_upright()
        has_entry = carry_in.number > TRUE
        self._luts += CHAIN_LUTS + IDLE_LUTS * has_entry
        self._adders.append(Adder(carry_in.number))
        return _Chain(self._adders[-1], carry_in.ready + self._clock.position - self._clock.lut, has_entry)

    def _add_position(self, chain: _Chain, counter: Counter, own: list[Bit], is_last: bool) -> None:
        own, pool = [bit for bit in own if bit in self._kept], self._pool
        for bit in own:
            self._kept.remove(bit)
        size = {Counter.PLAIN: 2, Counter.DOUBLE: 4, Counter.WIDE: 6}[counter] - len(own)
        exported, chain.exported, direct = chain.exported, None, None
        if counter is Counter.PLAIN:
            if exported:
                insort(pool, exported)
                exported = None
            if own and own[0].number <= TRUE:
                if (plain := self._take_if(Polarity(own[0].number))) is not None:
                    counter, own, size = Counter.IDLE, [plain, *own], 0
            elif own and own[0].inputs == LUT_INPUTS - 1:
                direct = self._take_upright()
        else:
            # A chain's own carry can only be its direct bit, or it would ripple from LUT to LUT.
            waits = exported and bisect_left(pool, exported) >= size and not is_last
            lacks = all(bit.polarity is Polarity.INVERTED for bit in pool)
            if exported and (len(pool) < size or (self._clock.has_time_to_export and (lacks or not waits))):
                direct, exported = exported, None
            else:
                direct = self._take_upright()
        bits = own + self._take(size - (direct is not None))
        self._luts += {Counter.IDLE: IDLE_LUTS, Counter.WIDE: 2}.get(counter, 1)
        if counter is Counter.WIDE:
            bits = list(map(self._with_second_pin, bits))
        if counter is Counter.DOUBLE:
            arrival = max(bit.ready for bit in bits) + self._clock.lut
            chain.exported = self._made(arrival, Polarity.EITHER)
            self._arrivals[chain.exported.number] = arrival
        if direct:
            bits.insert(0, self._with_second_pin(direct))
        insort(pool, self._add_step(chain, counter, bits, direct is not None))
        if exported:
            insort(pool, exported)

    def _add_step(self, chain: _Chain, counter: Counter, bits: list[Bit], by_pin: bool = False) -> Bit:
        clock = self._clock
        if chain.positions and chain.positions % clock.carry_columns == 0:
            chain.ready += clock.ripple
        delay = clock.position - clock.lut * (counter is Counter.IDLE)
        chain.ready = max([chain.ready, *(bit.ready + delay for bit in bits)])
        chain.positions += 1
        total = self._made(chain.ready, Polarity.UPRIGHT)
        self._arrivals[total.number] = chain.ready
        numbers, fused = tuple(bit.number for bit in bits), tuple(bit.number for bit in bits if bit.inputs)
        carry = chain.exported.number if counter is Counter.DOUBLE and chain.exported else None
        chain.adder.steps.append(Step(counter, numbers, fused, total.number, carry, by_pin))
        return total

    def _end(self, chain: _Chain) -> None:
        self._luts += IDLE_LUTS
        insort(self._pool, self._add_step(chain, Counter.PARITY, []))
        if chain.exported:
            insort(self._pool, chain.exported)
