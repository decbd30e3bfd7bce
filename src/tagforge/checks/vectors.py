"""The one set of test vectors that goes through the emulator, the C++ and the Verilog."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.checks.coverage import KINDS, cover_points
from tagforge.checks.directed import reach, reached_by
from tagforge.ir import ops
from tagforge.ir.model import Model, word_limits
from tagforge.ir.ops import Words

MOST_JETS = 2000
# The rows of each kind. A model of many ports gets fewer, so that its vectors stay small.
_MOST_ROWS, _LEAST_ROWS, _MOST_WORDS = 2000, 256, 1_000_000
_CORNERS = 128
# The C++ evaluates every node of every tree for every row, so the largest forests get fewer directed rows.
_MOST_POINTS, _MOST_TREE_NODES_RUN = 60_000, 2_000_000_000
_ROWS_PER_ROUND = 3 * _MOST_ROWS
# An entry of an inner table can be masked further on, so small models reach each point by several rows.
_MOST_COPIES = 4


@dataclass(frozen=True)
class Vectors:
    """`counts` names the rows of `words` in order. `coverage` is (reached, aimed at) per kind of point."""

    words: Words
    counts: dict[str, int]
    coverage: dict[str, tuple[int, int]]

    def kind_of(self, row: int) -> str:
        return list(self.counts)[np.searchsorted(np.cumsum(list(self.counts.values())), row, side="right")]


def make_vectors(model: Model, jets: Words | None = None) -> Vectors:
    """`jets` are the port words of real rows."""
    rng = np.random.default_rng(0)
    rows = _rows(model)
    random = random_words(model, rows, rng)
    jets = random[:0] if jets is None else jets[:rows]
    starts = np.concatenate([jets, random[: max(len(jets) // 2, rows - len(jets))]])
    directed, coverage = _directed(model, starts, rng)
    sets = {"jets": jets, "extremes": _extremes(model, starts, rng), "directed": directed}
    sets |= _coincidences(model, starts, rng) | {"random": random}
    return Vectors(np.concatenate(list(sets.values())), {name: len(sets[name]) for name in sets}, coverage)


def _rows(model: Model) -> int:
    return min(max(_MOST_WORDS // len(model.inputs), _LEAST_ROWS), _MOST_ROWS)


def random_words(model: Model, rows: int, rng: np.random.Generator) -> Words:
    """Half of the rows are uniform. In the others, words of every length are equally likely."""
    low, high = word_limits(model.inputs)
    words = rng.integers(low, high + 1, (rows, len(low)))
    words[1::2] >>= rng.integers(0, [port.type.bits for port in model.inputs], words[1::2].shape)
    return words


def _extremes(model: Model, starts: Words, rng: np.random.Generator) -> Words:
    """All ports at their ends and around zero, each port there among ordinary words, and random corners."""
    low, high = word_limits(model.inputs)
    special = np.clip([low, low + 1, low * 0 - 1, low * 0, low * 0 + 1, high - 1, high], low, high)
    ports = np.repeat(np.arange(len(low)), len(special))
    alone = starts[rng.integers(len(starts), size=min(len(ports), _rows(model)))]
    alone[np.arange(len(ports)) % len(alone), ports] = special.T.ravel()
    corners = np.where(rng.random((_CORNERS, len(low))) < 0.5, low, high)
    return np.unique(np.concatenate([special, alone, corners]), axis=0)


def _coincidences(model: Model, starts: Words, rng: np.random.Generator) -> dict[str, Words]:
    """Rows in which many ports repeat an earlier one of their type, are zero, or are saturated."""
    low, high = word_limits(model.inputs)
    ports, shape = np.arange(len(low)), (_CORNERS, len(low))
    ties, zeros, saturated = starts[rng.integers(len(starts), size=(3, _CORNERS))]

    def some() -> NDArray[np.bool_]:
        """In half of the rows a random share of the ports, and in the others all from one port on."""
        chosen = rng.random(shape) < rng.random((_CORNERS, 1))
        chosen[::2] = ports >= rng.integers(len(ports), size=(_CORNERS // 2, 1))
        return chosen

    # One distance for a whole row repeats groups of ports, such as the fields of a list's entries.
    rows, distances, repeats = np.arange(_CORNERS), rng.integers(1, 9, _CORNERS), some()
    for port in ports:
        source = np.maximum(port - distances, 0)
        copied = repeats[:, port] & (low[source] == low[port]) & (high[source] == high[port])
        ties[copied, port] = ties[rows, source][copied]
    ends = np.where(rng.random(shape) < 0.5, low, high)
    return {"ties": ties, "zeros": zeros * ~some(), "saturated": np.where(some(), ends, saturated)}


def _directed(
    model: Model, starts: Words, rng: np.random.Generator
) -> tuple[Words, dict[str, tuple[int, int]]]:
    points = sorted(cover_points(model), key=lambda point: KINDS.index(point.kind))
    if not points:
        return starts[:0], {}
    enough = 3 * _rows(model)
    # A large model gets rows only for the points that the other vectors miss.
    reached = reached_by(model, points, starts) if len(points) > enough else np.zeros(len(points), bool)
    found, untried, room = [starts[:0]], ~reached, _most_directed_rows(model)
    while room > 0 and len(missed := np.flatnonzero(untried & ~reached)[: min(room, _ROWS_PER_ROUND)]):
        copies = 1 if reached.any() else int(np.clip(enough // len(missed), 1, _MOST_COPIES))
        rows, hits = reach(model, [points[k] for k in missed] * copies, starts, rng)
        reached[missed], untried[missed] = hits.reshape(copies, -1).any(axis=0), False
        found.append(rows[hits])
        room -= len(missed)
        # A row passes many points on its way to one.
        if hits.any() and len(others := np.flatnonzero(untried & ~reached)):
            reached[others] = reached_by(model, [points[k] for k in others], rows[hits])
    kinds = np.array([point.kind for point in points])
    coverage = {
        kind: (int(reached[kinds == kind].sum()), int((kinds == kind).sum()))
        for kind in KINDS
        if kind in kinds
    }
    # Unsorted: a pipeline fault shows when neighbouring rows differ.
    return rng.permutation(np.unique(np.concatenate(found), axis=0)), coverage


def _most_directed_rows(model: Model) -> int:
    forests = (node for node in model.nodes if isinstance(node, ops.Forest))
    nodes = sum(len(tree.feature) for forest in forests for tree in forest.trees)
    return min(_MOST_POINTS, _MOST_TREE_NODES_RUN // max(nodes, 1))
