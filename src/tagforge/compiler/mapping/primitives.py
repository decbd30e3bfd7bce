"""Each primitive of the integer model as bits."""

from collections.abc import Callable, Sequence
from functools import partial

from tagforge.compiler import truth
from tagforge.compiler.folding import Earlier
from tagforge.compiler.lanes import Lane, Step
from tagforge.compiler.mapping.borders import Border, in_lane
from tagforge.compiler.mapping.clock import Arrival
from tagforge.compiler.mapping.comparators import at_least, comparator_bank
from tagforge.compiler.mapping.compressor_tree import Reading, add_up
from tagforge.compiler.mapping.demands import Demands, table_span
from tagforge.compiler.mapping.logic import Claim, Logic
from tagforge.compiler.mapping.lookup import look_up
from tagforge.compiler.mapping.packing import settle
from tagforge.compiler.mapping.products import product, square
from tagforge.compiler.mapping.words import EXACT, Sum, Word
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, TRUE, Bundle, Literal, Lut, Signal
from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, Rounding, drop_bits, rounds_up, word_range
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

Value = Word | Sum
# The share of its LUTs that a sum pays to be ready one level of logic sooner, even with time to spare.
_DELAY_PRICE = 0.02
# Roundings that differ only for negative numbers.
_IF_NOT_NEGATIVE = {
    Rounding.TRN_ZERO: Rounding.TRN,
    Rounding.RND_INF: Rounding.RND,
    Rounding.RND_ZERO: Rounding.RND_MIN_INF,
}


class Mapper:
    """Sums stay open while a single further sum reads them, so a whole row is one compressor tree."""

    def __init__(
        self,
        model: Model,
        ranges: list[Range],
        demands: Demands,
        steps: Sequence[Step | list[Lane]],
        logic: Logic,
        deadline: Callable[[Wire], float],
    ) -> None:
        """Each wire's sum or table is built in the smallest way that meets its `deadline`."""
        self.logic = logic
        self.chosen_bits: dict[Wire, list[Literal]] = {}
        self.ready: dict[Wire, Arrival] = {}
        self.could_hurry = False
        self.claims: list[Claim] = []
        self._model, self._ranges, self._deadline = model, ranges, deadline
        self._fusible: set[Signal] = set()
        self._parts = ["ports"] * len(model.inputs) + list(model.parts)
        self._demands = demands
        self._reached: dict[Wire, dict[int, Literal]] = {}
        self._words: dict[tuple[Wire, int], Word] = {}
        self._values: dict[Wire, Value] = {
            k: Word.of_twos(self.logic.port(k, port.type.bits), port.type.signed)
            for k, port in enumerate(model.inputs)
        }
        for wire in range(len(model.inputs)):
            self._expect_readers(wire)
        for number, step in enumerate(steps):
            if isinstance(step, Step):
                self._map(step)
            else:
                self._map_bundle(step, Bundle(number, len(step)))

    def twos(self, wire: Wire, count: int) -> list[Literal]:
        return self._word(wire, count).twos(count)

    def _map(self, step: Step) -> None:
        node, (wire,), self.logic.part = step
        self._define(wire, self._translate(node, wire), isinstance(node, ops.Multiply))

    def _map_bundle(self, lanes: list[Lane], bundle: Bundle) -> None:
        """Only the first lane is mapped. While it is, its arguments stand for those of all lanes."""
        logic, first, border = self.logic, lanes[0], Border(self.logic, self._fusible)
        columns = zip(*(lane.arguments for lane in lanes), strict=True)
        entered = {wires[0]: border.entered(self._alike_words(wires)) for wires in columns}
        outer, first_signal, first_claim = (self._words, self._reached), logic.next_signal, len(self.claims)
        arguments = {wire: self._values[wire] for wire in entered}
        self._words, self._reached = {}, {}
        for wire, word in entered.items():
            self._define(wire, word, is_product=False)
        for step in first.steps:
            self._map(step)
        logic.bundles.update(
            dict.fromkeys((*border.entries, *range(first_signal, logic.next_signal)), bundle)
        )
        (self._words, self._reached), claims = outer, self.claims[first_claim:]
        results = [self._values[wire] for wire in first.results]
        self._values.update(arguments)
        for k, lane in enumerate(lanes):
            wires = dict(zip(first.wires, lane.wires, strict=True))
            self.claims += [in_lane(claim, wires, k) for claim in claims] if k else []
            for wire, value in zip(lane.results, results, strict=True):
                self._define(wire, border.left(value, k), is_product=False)
        self._fusible.update(border.copied)

    def _alike_words(self, wires: Sequence[Wire]) -> list[Word]:
        """With one offset and length, for wires of one range."""
        words = [self._word(wire, self._demands.alignments[wires[0]]) for wire in wires]
        if len({(len(word.bits), word.offset) for word in words}) == 1:
            return words
        bounds = self._ranges[wires[0]]
        return [Word.of_twos(self.twos(wire, bounds.bits), bounds.signed) for wire in wires]

    def _define(self, wire: Wire, value: Value, is_product: bool) -> None:
        self._values[wire] = value.within(self._ranges[wire]) if isinstance(value, Word) else value
        if isinstance(value, Word) or is_product:
            self.claims.append(({wire: 1}, self._values[wire]))
        half = self._demands.halves.get(wire)
        if half and (isinstance(value, Sum) or not value.is_aligned(EXACT)):
            self._values[wire] = self._less_half(wire, half, EXACT, 0)
        elif isinstance(value, Sum) and self._demands.readers[wire] > 1:
            self._values[wire] = self._word(wire, self._demands.alignments[wire])
        self._expect_readers(wire)

    def _expect_readers(self, wire: Wire) -> None:
        word, uses = self._values[wire], self._demands.uses[wire]
        if isinstance(word, Word) and uses > 1:
            expected = self.logic.expected_readers
            expected.update(
                (bit >> 1, max(uses, expected.get(bit >> 1, 0))) for bit in word.bits if bit > TRUE
            )

    def _choose(self, wire: Wire, ways: list[tuple[float, Arrival]]) -> int:
        """The number of the smallest way that meets the wire's deadline, or else of the fastest."""
        first = min(ready for _, ready in ways)
        due = max(self._deadline(wire), first)
        timely = (way for way in ways if way[1] <= due)
        _, self.ready[wire] = way = min(
            timely, key=lambda way: way[0] * (1 + _DELAY_PRICE * (way[1] - first) / self.logic.clock.level)
        )
        self.could_hurry |= way[1] > first
        return ways.index(way)

    def _add_up(self, wire: Wire, value: Value, bounds: Range, alignment: int, unread: int = 0) -> Word:
        if isinstance(value, Sum) or not value.is_aligned(alignment):
            reader_part, self.logic.part = self.logic.part, self._parts[wire]
            bit_luts, inverted_luts = (
                self._demands.uses[wire] * (not alignment) / 2,
                (wire in self._demands.shown or wire in self._demands.halves) / 2,
            )
            reading = Reading(alignment, unread, bit_luts, inverted_luts, self._demands.suits.get(wire))
            choose = partial(self._choose, wire)
            value = add_up(self.logic, Sum().add(value), bounds, reading, self._fusible, choose)
            self.logic.part = reader_part
            self.chosen_bits.setdefault(wire, []).extend(value.bits)
        return value.within(bounds)

    def _word(self, wire: Wire, alignment: int, unread: int = 0) -> Word:
        if (wire, alignment) not in self._words:
            self._words[wire, alignment] = self._add_up(
                wire, self._values[wire], self._ranges[wire], alignment, unread
            )
            if self._words[wire, alignment] != self._values[wire]:
                self.claims.append(({wire: 1}, self._words[wire, alignment]))
        return self._words[wire, alignment]

    def _less_half(self, wire: Wire, half: int, alignment: int, unread: int) -> Word:
        """The wire's value, in a word that is aligned once a rounding has added `half` to it."""
        low, high = self._ranges[wire]
        raised = _sum(self._values[wire], Word((), half), 1)
        word = self._add_up(wire, raised, Range(low + half, high + half), alignment, unread)
        self.claims.append(({wire: 1}, word := Word(word.bits, word.offset - half)))
        return word

    def _known(self, wire: Wire) -> int | None:
        low, high = self._ranges[wire]
        return low if low == high else None

    def _translate(self, node: ops.Node | Earlier, wire: Wire) -> Value:
        if (value := self._known(wire)) is not None:
            return Word((), value)
        match node:
            case ops.Add((a, b)):
                return _sum(self._values[a], self._values[b], 1)
            case ops.Subtract((a, b)):
                return _sum(self._values[a], self._values[b], -1)
            case ops.Multiply((a, b)):
                return self._product(a, b)
            case ops.Shift((a,), amount):
                return self._shifted(a, amount, wire)
            case ops.Requantize():
                return self._requantized(node, wire)
            case ops.Compare((a, b)):
                return Word((self._less(a, b, wire),))
            case ops.Select():
                return self._selected(node, wire)
            case ops.Concatenate(fields, widths):
                pairs = reversed(list(zip(fields, widths, strict=True)))
                return Word(tuple(bit for field, width in pairs for bit in self.twos(field, width)))
            case ops.Table():
                return self._looked_up(node, wire)
            case Earlier((a,), cycles):
                word = self._word(a, self._demands.alignments[wire])
                settle(self.logic, (bit >> 1 for bit in word.bits))
                return Word(tuple(self.logic.delayed(bit, cycles) for bit in word.bits), word.offset)
        raise TypeError(f"{type(node).__name__} is not a primitive.")

    def _offer(self, bits: Sequence[Literal], first: Signal) -> None:
        """Note the bits, made since signal `first`, that an adder's LUT could compute as well."""
        for signal in (bit >> 1 for bit in bits if bit >> 1 >= first):
            gate = self.logic.cells[signal]
            if isinstance(gate, Lut) and len(gate.inputs) < LUT_INPUTS:
                self._fusible.add(signal)

    def _product(self, a: Wire, b: Wire) -> Sum:
        for wire, factor in ((a, self._known(b)), (b, self._known(a))):
            if factor is not None:
                return Sum().add(self._values[wire], factor)
        x, y = ((self.twos(wire, self._ranges[wire].bits), self._ranges[wire].signed) for wire in (a, b))
        first = self.logic.next_signal
        total = square(self.logic, x) if a == b else product(self.logic, x, y)
        self._offer([2 * signal for signal in total.weights], first)
        return total

    def _shifted(self, a: Wire, amount: int, wire: Wire) -> Value:
        value = self._values[a]
        if amount < 0:
            alignment = 0 if a in self._demands.halves else self._demands.alignments[wire]
            return self._dropped(self._word(a, min(alignment - amount, EXACT), -amount), -amount)
        if isinstance(value, Sum):
            return Sum().add(value, 1 << amount)
        return Word((0,) * amount + value.bits, value.offset << amount)

    @staticmethod
    def _dropped(word: Word, count: int) -> Word:
        """The word, which is aligned that far, without its low bits."""
        if count < len(word.bits) or not word.bits:
            return Word(word.bits[count:], word.offset >> count)
        low, high = word.offset >> count, word.offset + (1 << len(word.bits) - 1) >> count
        return Word(word.bits[-1:] if high > low else (), low)

    def _rounded(self, node: ops.Requantize, bounds: Range, alignment: int) -> Word:
        (a,), drop = node.operands, node.drop
        low, high = self._ranges[a]
        rounding = node.rounding
        if low >= 0:
            rounding = _IF_NOT_NEGATIVE.get(rounding, rounding)
        if drop == 0 or rounding is Rounding.TRN:
            return self._dropped(self._word(a, min(alignment + drop, EXACT), drop), drop)
        if rounding in (Rounding.RND, Rounding.RND_MIN_INF, Rounding.RND_CONV):
            half, to_even = (
                (1 << drop - 1) - (rounding is Rounding.RND_MIN_INF),
                rounding is Rounding.RND_CONV,
            )
            word = self._less_half(a, half, EXACT if to_even else alignment + drop, 0 if to_even else drop)
            word, ends = Word(word.bits, word.offset + half), Range(low + half, high + half)
            if not to_even:
                return self._dropped(word, drop)
            # A tie has been rounded up, and now has no low bit set.
            bits = word.twos(max(drop + 2, ends.bits))
            bits[drop] = self.logic.choose(self.logic.any_of(bits[:drop]), bits[drop], FALSE)
            return Word.of_twos(bits[drop:], ends.signed)
        word = self._word(a, EXACT)
        bits = word.twos(max(drop, self._ranges[a].bits) + 2)
        evidence = [self.logic.any_of(bits[: drop - 1]), bits[drop - 1], bits[drop], bits[-1]]
        rule = truth.tabulate(lambda k: rounds_up(node.rounding, (k >> 2 & 1) - 2 * (k >> 3), k & 3, 2), 4)
        total = Sum().add(self._dropped(word, drop))
        total.add_bit(self.logic.lut(evidence, rule), 1)
        return self._add_up(a, total, bounds, alignment)

    def _requantized(self, node: ops.Requantize, wire: Wire) -> Word:
        bounds = Range(
            *(int(drop_bits(end, node.drop, node.rounding)) for end in self._ranges[node.operands[0]])
        )
        limits, result = word_range(node.signed, node.bits, node.overflow), self._ranges[wire]
        if limits.covers(bounds):
            return self._rounded(node, bounds, self._demands.alignments[wire])
        word = self._rounded(node, bounds, EXACT).within(bounds)
        bits, first = word.twos(result.bits), self.logic.next_signal
        if node.overflow is not Overflow.WRAP:
            too_high = at_least(self.logic, word.bits, limits.high + 1 - word.offset)
            too_low = at_least(self.logic, word.bits, limits.low - word.offset) ^ TRUE
            if word.bits and too_low == word.bits[-1] ^ TRUE:
                # In a ReLU the sign overrules the other bits, so they need not wait for it.
                too_high = at_least(
                    self.logic, word.bits[:-1], limits.high + 1 - word.offset - (1 << len(word.bits) - 1)
                )
            for outside, limit in ((too_high, limits.high), (too_low, limits.low)):
                held = 0 if node.overflow is Overflow.SAT_ZERO else limit
                bits = [self.logic.choose(outside, held >> k & 1, bit) for k, bit in enumerate(bits)]
            self._offer(bits, first)
        return Word.of_twos(bits, result.signed)

    def _less(self, a: Wire, b: Wire, wire: Wire) -> Literal:
        for operand, constant, reversed_ in ((a, self._known(b), 0), (b, self._known(a), 1)):
            if constant is not None:
                if operand not in self._reached:
                    word, thresholds = self._word(operand, 0), self._demands.thresholds[operand]
                    bank = comparator_bank(self.logic, word.bits, {own - word.offset for own in thresholds})
                    self._reached[operand] = {own: bank[own - word.offset] for own in thresholds}
                return self._reached[operand][constant + reversed_] ^ (not reversed_)
        (bounds,) = ops.Subtract((a, b)).ranges(self._ranges[a], self._ranges[b])
        difference = self._add_up(
            wire, _sum(self._values[a], self._values[b], -1), bounds, EXACT, bounds.bits - 1
        )
        self.claims.append(({a: 1, b: -1} if a != b else {}, difference))
        return difference.twos(bounds.bits + 1)[-1]

    def _selected(self, node: ops.Select, wire: Wire) -> Word:
        condition, a, b = node.operands
        is_set = self.logic.any_of(self.twos(condition, self._ranges[condition].bits))
        bounds, first = self._ranges[wire], self.logic.next_signal
        arms = zip(self.twos(a, bounds.bits), self.twos(b, bounds.bits), strict=True)
        bits = [self.logic.choose(is_set, if_set, if_clear) for if_set, if_clear in arms]
        if self._demands.readers[wire] == 1:
            self._offer(bits, first)
        return Word.of_twos(bits, bounds.signed)

    def _looked_up(self, node: ops.Table, wire: Wire) -> Word:
        (index,), bounds = node.operands, self._ranges[wire]
        word = self._word(index, 0)
        first, last = table_span(node, self._ranges[index])
        # A constant that is added next is best part of the entries.
        aligned, constant = self._demands.raised.get(wire, (wire, 0))
        alignment = min(
            self._demands.alignments[aligned], self._ranges[aligned].bits - self._ranges[aligned].signed
        )
        offset = (bounds.low + constant >> alignment << alignment) - constant
        values = [value - offset for value in node.values[first : last + 1]]
        first_signal = self.logic.next_signal
        ways = list(look_up(self.logic, word.bits, node.start + first - word.offset, values))
        priced = [self._priced(bits, word) for bits in ways] if len(ways) > 1 else []
        bits = ways[self._choose(wire, priced) if priced else 0]
        self.chosen_bits.setdefault(wire, []).extend(bits)
        if self._demands.readers[wire] == 1:
            self._offer(bits, first_signal)
        return Word(tuple(bits), offset)

    def _priced(self, bits: list[Literal], index: Word) -> tuple[float, Arrival]:
        settle(self.logic, (bit >> 1 for bit in index.bits))
        signals = {bit >> 1 for bit in bits} - {0}
        return settle(self.logic, signals), max(self.logic.arrivals[signal] for signal in (0, *signals))


def _sum(a: Value, b: Value, sign: int) -> Value:
    """A word plus or minus a constant is still a word."""
    if isinstance(a, Word) and isinstance(b, Word) and not (a.bits and b.bits):
        if sign > 0 or not b.bits:
            return Word(a.bits or b.bits, a.offset + sign * b.offset)
        inverted = tuple(bit ^ TRUE for bit in b.bits)
        return Word(inverted, a.offset - b.offset - (1 << len(b.bits)) + 1)
    return Sum().add(a).add(b, sign)
