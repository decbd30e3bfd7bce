"""Shows that a polynomial in signals is 0 modulo a power of two, by backward rewriting.

The latest signal is replaced by its gate's polynomial, again and again. The products that a counter's or an
adder's outputs bring in cancel among themselves, so a compressor tree is proved in one pass over its gates.
"""

import heapq
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from itertools import product

from tagforge.checks.proof.logic import Gate, Literal, Logic, Signal
from tagforge.checks.proof.solver import never
from tagforge.tools.verilog import truth

Monomial = tuple[Signal, ...]  # in ascending order
# Rewriting that runs away is given up after this many terms per gate and input of the sum.
_TERMS_PER_SIGNAL, _SPARE_TERMS = 500, 50_000
_MOST_GATES = 1024


def vanishes(
    logic: Logic,
    terms: Iterable[tuple[Monomial, int]],
    bits: int,
    gates: Collection[Signal],
    carries_out: Mapping[Signal, tuple[Literal, Literal]],
) -> bool:
    """Modulo 2**bits. `gates` are those between a sum and its operands.

    `carries_out` has the top sum bit and the carry out of each adder, under that bit's signal.
    """
    polynomial = _Polynomial(logic, bits)
    for monomial, factor in terms:
        polynomial.add(monomial, factor)
    most = _SPARE_TERMS + _TERMS_PER_SIGNAL * (len(gates) + polynomial.work)
    for signal in polynomial.latest_signals():
        if signal not in gates:
            polynomial.use_relations(signal)
        elif signal in carries_out:
            polynomial.restore_carry(*carries_out[signal])
        if not polynomial.replace(signal) or polynomial.work > most:
            return False
    return not polynomial.constant & polynomial.mask


class _Polynomial:
    """Its terms are filed under their latest signal."""

    def __init__(self, logic: Logic, bits: int) -> None:
        self._logic, self.mask = logic, (1 << bits) - 1
        self._terms: dict[Signal, dict[Monomial, int]] = {}
        self._queue: list[int] = []
        self.constant = self.work = 0

    def add(self, monomial: Monomial, factor: int) -> None:
        self.work += 1
        if not monomial:
            self.constant += factor
        elif (own := self._terms.get(monomial[-1])) is not None:
            own[monomial] = own.get(monomial, 0) + factor
        else:
            self._terms[monomial[-1]] = {monomial: factor}
            heapq.heappush(self._queue, -monomial[-1])

    def latest_signals(self) -> Iterable[Signal]:
        while self._queue:
            yield -heapq.heappop(self._queue)

    def _under(self, signal: Signal) -> list[tuple[Monomial, int]]:
        return [term for term in self._terms[signal].items() if term[1] & self.mask]

    def replace(self, signal: Signal) -> bool:
        """False if it is a port bit that has not cancelled."""
        terms, gate = self._under(signal), self._logic.definition(signal)
        del self._terms[signal]
        if terms and gate:
            expansion = _expansion(gate)
            for monomial, factor in terms:
                rest = monomial[:-1]
                for own, weight in expansion:
                    self.add(tuple(sorted({*rest, *own})) if rest else own, factor * weight)
        return bool(gate or not terms)

    def restore_carry(self, top: Literal, carry: Literal) -> None:
        """An adder that cannot overflow has no carry out, but its products cancel only with one."""
        factor = 2 * self._terms[top & -2].get((top & -2,), 0) * (-1 if top & 1 else 1)
        if factor & self.mask and never(self._logic, carry, (), _MOST_GATES):
            self.add((carry & -2,), -factor if carry & 1 else factor)
            self.add((), factor * (carry & 1))

    def use_relations(self, signal: Signal) -> None:
        """Shorten the products that hold two signals which exclude or imply each other."""
        relations: dict[Signal, tuple[int, int] | None] = {}
        pending = self._under(signal)
        self._terms[signal].clear()
        while pending:
            monomial, factor = pending.pop()
            for other in monomial[:-1]:
                if other not in relations:
                    relations[other] = self._impossible_values(signal, other)
                if relation := relations[other]:
                    # With values a and b impossible, (signal - not a) * (other - not b) is 0.
                    own, others = 1 - relation[0], 1 - relation[1]
                    rest = tuple(unknown for unknown in monomial[:-1] if unknown != other)
                    pending += [((*rest, signal), factor)] * others
                    self.add(monomial[:-1], factor * own)
                    self.add(rest, -factor * own * others)
                    break
            else:
                self.add(monomial, factor)

    def _impossible_values(self, a: Signal, b: Signal) -> tuple[int, int] | None:
        self.work += _TERMS_PER_SIGNAL // 4
        logic = self._logic
        for values in product((1, 0), repeat=2):
            pair = a + 1 - values[0], b + 1 - values[1]
            if not logic.sample(pair[0]) & logic.sample(pair[1]):
                with logic.scratch():
                    if never(logic, logic.gate(pair, truth.AND), (), _MOST_GATES // 4):
                        return values[0], values[1]
        return None


def _expansion(gate: Gate) -> list[tuple[Monomial, int]]:
    subsets: list[Monomial] = [()]
    for source in gate[0]:
        subsets += [(*subset, source) for subset in subsets]
    return [(subsets[row], weight) for row, weight in _coefficients(gate[1], len(gate[0]))]


@lru_cache(maxsize=1 << 12)
def _coefficients(table: int, count: int) -> list[tuple[int, int]]:
    """Of the one polynomial without squares that has this table. A row's set bits are its factors."""
    values = [table >> row & 1 for row in range(1 << count)]
    for place in range(count):
        for row in range(1 << count):
            if row >> place & 1:
                values[row] -= values[row ^ 1 << place]
    return [(row, value) for row, value in enumerate(values) if value]
