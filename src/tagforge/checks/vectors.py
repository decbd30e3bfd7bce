"""The one set of test vectors that goes through the emulator, the C++ and the Verilog."""

from dataclasses import dataclass

import numpy as np

from tagforge.checks.corner_jets import corner_jets
from tagforge.checks.goals import KINDS, find_goals
from tagforge.checks.reach import reach, reached_by
from tagforge.circuits.slots import count_slots
from tagforge.ir.model import Model, word_limits
from tagforge.ir.ops import Words

MOST_JETS = 2000
_RANDOM = 2000
_MOST_GOALS = 60_000
# An entry of an inner table can be masked further on, so small models reach each goal by several rows.
_DIRECTED, _MOST_COPIES = 6000, 4


@dataclass(frozen=True)
class Vectors:
    """`counts` names the rows of `words` in order. `coverage` is (reached, aimed at) per kind of goal."""

    words: Words
    counts: dict[str, int]
    coverage: dict[str, tuple[int, int]]

    def kind_of(self, row: int) -> str:
        return list(self.counts)[np.searchsorted(np.cumsum(list(self.counts.values())), row, side="right")]


def make_vectors(model: Model, jets: Words | None = None) -> Vectors:
    """`jets` are the port words of real rows."""
    rng = np.random.default_rng(0)
    random = random_words(model, _RANDOM, rng)
    jets = random[:0] if jets is None else jets[:MOST_JETS]
    starts = np.concatenate([jets, random[: max(len(jets) // 2, _RANDOM - len(jets))]])
    directed, coverage = _directed(model, starts, rng)
    sets = {"jets": jets, "extremes": _extremes(model, starts, rng), "directed": directed, "random": random}
    if slots := count_slots(model.inputs):
        sets |= corner_jets(slots, rng)
    return Vectors(np.concatenate(list(sets.values())), {name: len(sets[name]) for name in sets}, coverage)


def random_words(model: Model, rows: int, rng: np.random.Generator) -> Words:
    """Half of the rows are uniform. In the others, words of every length are equally likely."""
    low, high = word_limits(model.inputs)
    words = rng.integers(low, high + 1, (rows, len(low)))
    words[1::2] >>= rng.integers(0, [port.type.bits for port in model.inputs], words[1::2].shape)
    return words


def _extremes(model: Model, starts: Words, rng: np.random.Generator) -> Words:
    """All ports at their ends and around zero, each port alone there, and random corners."""
    low, high = word_limits(model.inputs)
    special = np.clip([low, low + 1, low * 0 - 1, low * 0, low * 0 + 1, high - 1, high], low, high)
    ports = np.repeat(np.arange(len(low)), len(special))
    alone = starts[rng.integers(len(starts), size=len(ports))]
    alone[np.arange(len(ports)), ports] = special.T.ravel()
    corners = np.where(rng.random((128, len(low))) < 0.5, low, high)
    return np.unique(np.concatenate([special, alone, corners]), axis=0)


def _directed(
    model: Model, starts: Words, rng: np.random.Generator
) -> tuple[Words, dict[str, tuple[int, int]]]:
    goals = sorted(find_goals(model), key=lambda goal: KINDS.index(goal.kind))
    if not goals:
        return starts[:0], {}
    # The lanes of a core that takes constituents have more table entries than could each get a row.
    reached = reached_by(model, goals, starts) if count_slots(model.inputs) else np.zeros(len(goals), bool)
    open_goals = np.flatnonzero(~reached)[:_MOST_GOALS]
    aimed = [goals[k] for k in open_goals] or goals[:1]
    copies = 1 if reached.any() else int(np.clip(_DIRECTED // len(aimed), 1, _MOST_COPIES))
    rows, hits = reach(model, aimed * copies, starts, rng)
    reached[open_goals] = hits.reshape(copies, -1)[:, : len(open_goals)].any(axis=0)
    kinds = np.array([goal.kind for goal in goals])
    coverage = {
        kind: (int(reached[kinds == kind].sum()), int((kinds == kind).sum()))
        for kind in KINDS
        if kind in kinds
    }
    # Unsorted: a pipeline fault shows when neighbouring rows differ.
    return rng.permutation(np.unique(rows[hits], axis=0)), coverage
