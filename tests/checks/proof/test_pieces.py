"""What the proof trusts, against the model's own definition and against enumeration."""

from itertools import product

import numpy as np
import pytest
from random_models import random_tree

from tagforge.checks.proof import reference
from tagforge.checks.proof.forests import Forest
from tagforge.checks.proof.linear import Linear
from tagforge.checks.proof.logic import Logic
from tagforge.checks.proof.polynomials import vanishes
from tagforge.checks.proof.solver import never
from tagforge.checks.proof.terms import Terms
from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, Rounding

BITS = 7
ROWS = np.arange(1 << BITS)


class Enumerated(Logic):
    def __init__(self):
        super().__init__()
        self.bits = [self.port_bit() for _ in range(BITS)]
        self.known = {0: ROWS * 0} | {bit: ROWS >> k & 1 for k, bit in enumerate(self.bits)}

    def column(self, literal):
        if literal & -2 not in self.known:
            inputs, table = self.definition(literal & -2)
            rows = sum(self.column(source) << k for k, source in enumerate(inputs))
            self.known[literal & -2] = np.array([table >> row & 1 for row in rows.tolist()])
        return self.known[literal & -2] ^ literal & 1

    def words(self, value):
        return sum(
            (weight * self.column(s) for s, weight in value.weights.items()), ROWS * 0 + value.constant
        )

    def random_value(self, rng):
        return Linear.of_literals(zip(self.bits, rng.integers(-20, 21, BITS).tolist(), strict=True), 3)

    def random_gates(self, count, rng):
        literals = list(self.bits)
        for _ in range(count):
            inputs = [literals[k] ^ int(rng.integers(2)) for k in rng.integers(len(literals), size=3)]
            literals.append(self.gate(inputs, int(rng.integers(256) & rng.integers(256))))
        return literals


NODES = [
    *(
        ops.Requantize((0,), drop, signed, bits, rounding, overflow)
        for rounding, overflow in product(Rounding, Overflow)
        for drop, signed, bits in ((0, False, 5), (1, True, 1), (2, True, 4), (3, False, 2), (9, True, 2))
    ),
    *(ops.Shift((0,), amount) for amount in (-1, -3, -12)),
    *(
        ops.Table((0,), start, tuple(k * k % 23 - 9 for k in range(size)))
        for start, size in ((-5, 9), (-40, 70))
    ),
    ops.Compare((0, 1)),
    ops.Select((0, 1, 2)),
    ops.Concatenate((0, 1, 2), (2, 9, 3)),
]


def test_the_reference_gates_give_what_the_operations_define():
    rng = np.random.default_rng(0)
    for node in NODES:
        logic = Enumerated()
        operands = [logic.random_value(rng) for _ in node.operands]
        (expected,) = node.evaluate(*map(logic.words, operands))
        np.testing.assert_array_equal(
            logic.words(reference.result(logic, node, operands)), expected, str(node)
        )
        a, b = operands[0], logic.random_value(rng)
        assert (logic.column(reference.differ(logic, a, b)) == (logic.words(a) != logic.words(b))).all()


@pytest.mark.parametrize("by_enumeration", [False, True])
def test_a_literal_is_shown_never_set_exactly_if_it_never_is(by_enumeration):
    logic = Enumerated()
    literals = [literal ^ k for literal in logic.random_gates(300, np.random.default_rng(0)) for k in (0, 1)]
    found = [never(logic, literal, logic.bits * by_enumeration, 1024) for literal in literals]
    assert found == [not logic.column(literal).any() for literal in literals]
    assert any(is_never and literal > 1 for is_never, literal in zip(found, literals, strict=True))


def test_a_sum_is_shown_to_vanish_exactly_if_it_does():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(40):
        logic = Enumerated()
        parts = logic.random_gates(8, rng)[-8:]
        total = Linear.of_literals(zip(parts, rng.integers(-9, 10, 8).tolist(), strict=True))
        word = reference.low_bits(logic, total, 6)
        if rng.integers(2):
            word[rng.integers(6)] = logic.gate([word[3], *parts[:2]], 0b00101010)
        difference = total.minus(Linear.of_word(word))
        terms = [((), difference.constant), *(((s,), w) for s, w in difference.weights.items())]
        holds = not (logic.words(difference) % 64).any()
        assert vanishes(logic, terms, 6, logic.cone(word, total.weights)[0], {}) == holds
        outcomes.add(holds)
    assert outcomes == {False, True}


def test_a_forest_equals_a_sum_of_its_cells_and_no_sum_that_differs_in_one():
    rng, ranges = np.random.default_rng(0), [Range(-2, 3), Range(0, 4)]
    cells = np.array(list(product(*(range(low, high + 1) for low, high in ranges))))
    for _ in range(10):
        terms, node = (
            Terms(),
            ops.Forest((0, 1), tuple(random_tree(rng, ranges, 0, 4) for _ in range(3)), (7,)),
        )
        features = [terms.unknown(k, bounds) for k, bounds in enumerate(ranges)]

        def at(cell, terms=terms, features=features):
            a, b = (
                terms.apply(ops.Table((0,), int(c) - 1, (0, 1, 0)), [f])
                for c, f in zip(cell, features, strict=True)
            )
            return terms.apply(ops.Select((0, 1, 2)), [a, b, Linear({})])

        total = Linear.sum(zip(map(at, cells), node.evaluate(*cells.T)[0].tolist(), strict=True))
        forest = Forest(terms, node, features)
        assert forest.equals(0, total)
        assert not forest.equals(0, total.minus(at(cells[rng.integers(len(cells))])))
