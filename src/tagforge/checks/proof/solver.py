"""Shows that a literal is never set, from the gates near it.

Signals at the edge of those gates count as free, which can lose a proof but never make a wrong one.
"""

from collections.abc import Collection
from functools import lru_cache

from pysat.solvers import Solver

from tagforge.checks.proof.logic import FALSE, TRUE, Gate, Literal, Logic, Signal
from tagforge.tools.verilog import truth

_MOST_TO_ENUMERATE = 16
# Effort is counted in gates and conflicts, so that the verdict is the same on every machine.
_FIRST_WINDOW, _MOST_CONFLICTS = 16, 100_000


def never(logic: Logic, literal: Literal, inputs: Collection[Signal], most_gates: int) -> bool:
    """`inputs` is a guess at the signals of which the literal is a function that is always 0."""
    if literal <= TRUE:
        return literal == FALSE
    if inputs:
        gates, leaves = logic.cone([literal], inputs, most_gates)
        if len(leaves) <= _MOST_TO_ENUMERATE:
            if _enumerate(literal, gates, leaves):
                return True
        elif _refute(literal, gates):
            return True
    window = _FIRST_WINDOW
    while True:
        gates, _ = logic.cone([literal], (), window)
        if _refute(literal, gates):
            return True
        if len(gates) < window or window >= most_gates:
            return False
        window *= 4


def _enumerate(literal: Literal, gates: dict[Signal, Gate], leaves: list[Signal]) -> bool:
    true, tables = truth.ones(len(leaves)), dict(zip(leaves, truth.variables(len(leaves)), strict=True))
    for signal in sorted(gates):
        sources, table = gates[signal]
        tables[signal] = truth.compose(table, [tables[source] for source in sources], true)
    return tables[literal & -2] == true * (literal & 1)


def _refute(literal: Literal, gates: dict[Signal, Gate]) -> bool:
    numbers = {literal & -2: 1}
    with Solver(name="glucose4") as solver:
        solver.add_clause([-1 if literal & 1 else 1])
        for signal, (sources, table) in gates.items():
            pins = [numbers.setdefault(pin, len(numbers) + 1) for pin in (*sources, signal)]
            for clause in _clauses(table, len(sources)):
                solver.add_clause([pins[place] * sign for place, sign in clause])
        solver.conf_budget(_MOST_CONFLICTS)
        return solver.solve_limited() is False


@lru_cache(maxsize=1 << 12)
def _clauses(table: int, count: int) -> list[list[tuple[int, int]]]:
    """One for each path of the gate's diagram, as (pin, sign) pairs. The last pin is the output."""
    entries, root = truth.diagram(table, count)
    paths = [[[(count, -1)]], [[(count, 1)]]]
    for place, low, high in entries:
        paths.append([[*path, (place, sign)] for arm, sign in ((low, 1), (high, -1)) for path in paths[arm]])
    return paths[root]
