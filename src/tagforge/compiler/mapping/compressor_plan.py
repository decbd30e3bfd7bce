"""Wires the counters that reduce a matrix of bits to one bit per column.

The chains stand in a row, and each reads only those before it. In every column each in turn takes the
earliest bits and gives back its sum. A chain that would miss the clock hands its carry to the next stage.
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
from tagforge.compiler.scheduling import LEAST_FANOUT


class Polarity(IntEnum):
    """Only a LUT can invert a bit, so the chain's own pins need it upright."""

    UPRIGHT = 0
    INVERTED = 1
    EITHER = 2


class Bit(NamedTuple):
    """It reaches a pin when it is `ready`, or a `net` after a later stage's registers.

    Numbers 0 and 1 are the constants. A bit with `inputs` is a LUT that its `readers` could compute.
    """

    ready: Arrival
    number: int
    polarity: Polarity
    net: int
    inputs: int = 0
    readers: int = 0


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
_ZERO, _ONE = (Bit(-1, number, Polarity.EITHER, 0) for number in (FALSE, TRUE))
GATE_INPUTS = 2


@lru_cache(maxsize=4096)
def plan_tree(
    matrix: BitMatrix, constant: int, unread: int, clock: Clock, lut_inputs: int
) -> tuple[Plan, ...]:
    """Nothing reads the `unread` lowest bits of the sum, and carries out of its top are dropped."""
    stocks = tuple(_stock(column, constant >> k & 1, k >= unread, clock) for k, column in enumerate(matrix))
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


def _stock(column: tuple[Bit, ...], one: int, is_read: bool, clock: Clock) -> Stock:
    plain = [bit.polarity for bit in column if bit.readers != 1]
    inverted, gates = plain.count(Polarity.INVERTED), sum(bit[-2:] == (GATE_INPUTS, 1) for bit in column)
    return Stock(
        len(plain) - inverted,
        inverted,
        gates,
        len(column) - len(plain) - gates,
        one,
        is_read,
        any(_is_shared(bit, clock) for bit in column),
    )


def _is_shared(bit: Bit, clock: Clock) -> bool:
    return bit.net >= clock.nets[LEAST_FANOUT]


@dataclass(eq=False)
class _Chain:
    """Its carry is `ready` in the stage after `edge`. Its last LUT may have `exported` another."""

    adder: Adder | None = None
    edge: Arrival = 0
    ready: Arrival = 0
    positions: int = 0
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
        last = (
            [plain.pop()]
            if singles
            and (not self._clock.has_time_to_export or all(bit.readers != 1 for bit in singles[-1]))
            else []
        )
        counters = [(Counter.WIDE, list[Bit]())] * mix.wide + plain
        counters += [(Counter.DOUBLE, own) for own in doubles] + last
        self._kept = [bit for _, own in counters for bit in own]
        kept = set(self._kept)
        self._pool = sorted(
            [*spare, *self._carries, *(self._unfused(bit) for bit in column if bit not in kept)]
        )
        self._carries = []
        chains = self._chains
        taken = [chains.pop(k) for k in range(min(len(chains), 1)) if _is_after_wide(chains[k])]
        while len(chains) > len(counters):
            self._end(chains.pop(0))
        for _ in range(mix.loose):
            self._add_loose(self._take(3), Counter.DOUBLE)
        for chain in taken:
            insort(self._pool, self._add_step(chain, Counter.AFTER_WIDE, [], chain.ready))
        chains[:0] = [_Chain() for _ in range(len(counters) - len(chains))]
        for chain, (counter, own) in zip(chains, counters, strict=True):
            self._add_position(chain, counter, own, chain is chains[-1])
        chains[:0] = taken
        (result,) = self._pool
        self._result.append(result)

    def finished(self, column: tuple[Bit, ...], one: int, unread: int) -> Plan:
        self._pool, self._kept = sorted([*self._carries, *map(self._unfused, column)]), []
        last = self._chains.pop() if self._chains else None
        for chain in self._chains:
            self._end(chain)
        if last and last.exported:
            insort(self._pool, last.exported)
        while len(self._pool) > (self._lut_inputs if last else 1):
            excess = len(self._pool) - (self._lut_inputs if last else 1)
            self._add_loose(self._take(min(excess + 1, self._lut_inputs)), Counter.PARITY)
        if last:
            bits = self._take(len(self._pool))
            self._luts += 1 if len(bits) > 1 else IDLE_LUTS
            self._pool = [self._add_step(last, Counter.PARITY, bits, self._timed(last, bits, 0))]
        result = [*self._result, *(self._pool or [_ZERO])]
        ready = max(self._arrivals.get(bit.number, bit.ready - bit.net) for bit in result[unread:] or result)
        numbers = [2 * bit.number for bit in result]
        numbers[-1] ^= one
        return Plan(self._luts, ready, self._adders, numbers, self._inverted, self._arrivals)

    def _unfused(self, bit: Bit) -> Bit:
        if not bit.inputs:
            return bit
        self._luts += HALF_LUT / bit.readers
        return Bit(bit.ready, bit.number, bit.polarity if bit.readers > 1 else Polarity.EITHER, bit.net)

    def _made(self, arrival: Arrival, polarity: Polarity) -> Bit:
        self._count += 1
        net = self._clock.nets[1]
        return Bit(self._clock.at_pin(arrival, net), self._count - 1, polarity, net)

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
            if _is_shared(bit, self._clock):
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

    def _add_loose(self, bits: list[Bit], counter: Counter) -> None:
        clock, signals = self._clock, [bit for bit in bits if bit.number > TRUE]
        is_free = len(signals) < 2
        self._luts += not is_free
        _, ready = clock.in_one_stage([(bit.ready, bit.net) for bit in signals], clock.lut)
        total, carry = (self._made(ready, Polarity.EITHER) for _ in range(2))
        if is_free:
            total, carry = (own._replace(ready=max(bit.ready for bit in bits)) for own in (total, carry))
        numbers = tuple(bit.number for bit in bits)
        has_carry = counter is Counter.DOUBLE
        self._adders.append(
            Adder(None, [Step(counter, numbers, (), total.number, carry.number if has_carry else None)])
        )
        insort(self._pool, total)
        self._carries += [carry] * has_carry

    def _add_position(self, chain: _Chain, counter: Counter, own: list[Bit], is_last: bool) -> None:
        clock, pool = self._clock, self._pool
        own = [bit for bit in own if bit in self._kept]
        for bit in own:
            self._kept.remove(bit)
        carry_in = None if chain.adder else self._take_upright()
        size = {Counter.PLAIN: 2, Counter.DOUBLE: 4, Counter.WIDE: 6}[counter] - len(own)
        exported, chain.exported = chain.exported, None
        direct = None
        if counter is Counter.PLAIN:
            if exported:
                insort(pool, exported)
                exported = None
            if own and own[0].number <= TRUE:
                if (plain := self._take_if(Polarity(own[0].number))) is not None:
                    counter, own, size = Counter.IDLE, [plain, *own], 0
                    self._luts -= 1 - IDLE_LUTS
            elif own and own[0].inputs == LUT_INPUTS - 1:
                direct = self._take_upright()
        else:
            # A chain's own carry can only be its direct bit, or it would ripple from LUT to LUT.
            waits = exported and bisect_left(pool, exported) >= size and not is_last
            lacks = all(bit.polarity is Polarity.INVERTED for bit in pool)
            if exported and (len(pool) < size or (clock.has_time_to_export and (lacks or not waits))):
                direct, exported = exported, None
            else:
                direct = self._take_upright()
        counted = own + self._take(size - (direct is not None))
        bits = [direct, *counted] if direct else counted
        self._luts += 2 if counter is Counter.WIDE else 1
        if counter is Counter.WIDE:
            pins = [clock.with_second_pin(bit.ready, bit.net) for bit in bits]
        else:
            pins = [(bit.ready, clock.nets[LEAST_FANOUT] if bit.inputs else bit.net) for bit in bits]
            if counter is Counter.IDLE:
                pins = [(ready - clock.lut, net) for ready, net in pins]
            if counter is Counter.DOUBLE:
                pins[0] = clock.with_second_pin(*pins[0])
        ready = self._timed(
            chain,
            [Bit(ready, 0, Polarity.EITHER, net) for ready, net in pins],
            1 + (counter is Counter.WIDE),
            carry_in,
        )
        carry = None
        if counter is Counter.DOUBLE:
            first = chain.edge + clock.start
            arrival = max(max(bit.ready, first + bit.net) for bit in counted) + clock.lut
            chain.exported = self._made(arrival, Polarity.EITHER)
            carry = chain.exported.number
            self._arrivals[carry] = arrival
        insort(pool, self._add_step(chain, counter, bits, ready, carry, direct is not None))
        if exported:
            insort(pool, exported)

    def _timed(self, chain: _Chain, bits: list[Bit], more: int, carry_in: Bit | None = None) -> Arrival:
        """When the next position's sum is ready. The stage must have time for `more` positions after it."""
        clock, pins = self._clock, [(bit.ready, bit.net) for bit in bits]
        if chain.adder:
            first = chain.edge + clock.start
            ready = max((max(ready, first + net) + clock.position for ready, net in pins), default=0)
            ready = max(ready, chain.ready + clock.ripples(chain.positions, 1))
            if ready + clock.ripples(chain.positions + 1, more) <= chain.edge + clock.period - clock.end:
                return ready
            self._luts += IDLE_LUTS
            carry_in = self._carry_out(chain)
            pins.append((chain.edge + clock.period + clock.start + carry_in.net, carry_in.net))
        assert carry_in
        has_entry = carry_in.number > TRUE
        self._luts += CHAIN_LUTS + IDLE_LUTS * has_entry
        pins.append((carry_in.ready - clock.lut, carry_in.net))
        chain.edge, ready = clock.in_one_stage(pins, clock.position, clock.ripple)
        chain.adder, chain.positions = Adder(carry_in.number), int(has_entry)
        self._adders.append(chain.adder)
        return ready

    def _add_step(
        self,
        chain: _Chain,
        counter: Counter,
        bits: list[Bit],
        ready: Arrival,
        carry: int | None = None,
        by_pin: bool = False,
    ) -> Bit:
        assert chain.adder
        chain.ready = max(ready, chain.ready + self._clock.ripples(chain.positions, 1))
        chain.positions += 1
        total = self._made(chain.ready, Polarity.UPRIGHT)
        self._arrivals[total.number] = chain.ready
        fused = tuple(bit.number for bit in bits if bit.inputs)
        chain.adder.steps.append(
            Step(counter, tuple(bit.number for bit in bits), fused, total.number, carry, by_pin)
        )
        return total

    def _carry_out(self, chain: _Chain) -> Bit:
        return self._add_step(chain, Counter.PARITY, [], chain.ready)

    def _end(self, chain: _Chain) -> None:
        self._luts += IDLE_LUTS
        insort(self._pool, self._carry_out(chain))
        if chain.exported:
            insort(self._pool, chain.exported)


def _is_after_wide(chain: _Chain) -> bool:
    return chain.adder is not None and chain.adder.steps[-1].counter is Counter.WIDE
