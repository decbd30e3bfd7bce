"""Directed vectors: port words that reach cover points, by hill climbing unless those bound ports."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, reduce
from itertools import starmap
from operator import and_

import numpy as np
from numpy.typing import NDArray

from tagforge.checks.coverage import CoverPoint
from tagforge.ir.builder import Builder
from tagforge.ir.emulator import Emulator
from tagforge.ir.fixed import Range
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Words

_STARTS = 32
_ROUNDS = 120
_TRIES_PER_ROUND = 8192
# Counted in rows, not seconds, so that the vectors are the same on every machine.
_MOST_TRIES = 1_000_000


def reach(
    model: Model, points: Sequence[CoverPoint], starts: Words, rng: np.random.Generator
) -> tuple[Words, NDArray[np.bool_]]:
    """One row of port words per point, and whether it reaches it. The search sets out from `starts`."""
    search = _Search(model, points)
    everything = np.arange(len(points))
    best = search.confine(everything, starts[rng.integers(len(starts), size=len(points))])
    distance = search.distance(everything, best)
    spent = 0
    for turn in range(_ROUNDS):
        missed = np.flatnonzero(distance > 0)
        if not len(missed) or spent > _MOST_TRIES:
            break
        tries = int(np.clip(_TRIES_PER_ROUND // len(missed), 2, _STARTS))
        chosen = np.repeat(missed, tries)
        donors = starts[rng.integers(len(starts), size=len(chosen))]
        rows = search.confine(
            chosen, donors if turn < 2 else search.mutate(chosen, best[chosen], donors, rng)
        )
        distances = search.distance(chosen, rows)
        winners = distances.reshape(-1, tries).argmin(axis=1) + tries * np.arange(len(missed))
        # Ties move too, which crosses the flat steps of coarse wires.
        moves = distances[winners] <= distance[missed]
        best[missed[moves]], distance[missed[moves]] = rows[winners[moves]], distances[winners[moves]]
        spent += len(chosen)
    return best, distance == 0


def reached_by(model: Model, points: Sequence[CoverPoint], rows: Words) -> NDArray[np.bool_]:
    """Whether any of these rows reaches each point."""
    values = model.wire_values(rows)

    @cache
    def rows_within(wire: int, bounds: Range) -> int:
        return int.from_bytes(np.packbits((values[wire] >= bounds.low) & (values[wire] <= bounds.high)))

    return np.array([reduce(and_, starmap(rows_within, point.box.items())) != 0 for point in points])


class _Search:
    def __init__(self, model: Model, points: Sequence[CoverPoint]) -> None:
        n_ports = len(model.inputs)
        self.bits = np.array([port.type.bits for port in model.inputs])
        self.port_bounds = np.tile(np.array(model.ranges[:n_ports]).T[:, None], (1, len(points), 1))
        inner = sorted({wire for point in points for wire in point.box if wire >= n_ports})
        column_of = {wire: column for column, wire in enumerate(inner)}
        depth = max(sum(wire >= n_ports for wire in point.box) for point in points)
        self.columns = np.zeros((len(points), depth), dtype=np.intp)
        self.bounds = np.tile(np.array([-(1 << 60), 1 << 60])[:, None, None], (1, len(points), depth))
        self.feeds = np.zeros((len(points), n_ports), dtype=bool)
        feeding = _feeding_ports(model)
        for row, point in enumerate(points):
            slots = iter(range(depth))
            for wire, bounds in point.box.items():
                if wire < n_ports:
                    self.port_bounds[:, row, wire] = bounds
                else:
                    slot = next(slots)
                    self.columns[row, slot], self.bounds[:, row, slot] = column_of[wire], bounds
                    self.feeds[row] |= feeding[wire]
        self.spans = np.array([model.ranges[wire].high - model.ranges[wire].low + 1.0 for wire in inner])
        self.probe = Emulator(_probe(model, inner)) if inner else None

    def confine(self, points: NDArray, rows: Words) -> Words:
        return np.clip(rows, *self.port_bounds[:, points])

    def distance(self, points: NDArray, rows: Words) -> NDArray[np.float64]:
        if self.probe is None:
            return np.zeros(len(points))
        distances = []
        for first in range(0, len(points), _TRIES_PER_ROUND):
            block = slice(first, first + _TRIES_PER_ROUND)
            columns = self.columns[points[block]]
            values = np.take_along_axis(self.probe.run(rows[block]), columns, axis=1)
            beyond = values - np.clip(values, *self.bounds[:, points[block]])
            distances.append(np.square(beyond / self.spans[columns]).sum(axis=1))
        return np.concatenate(distances)

    def mutate(self, points: NDArray, rows: Words, donors: Words, rng: np.random.Generator) -> Words:
        """Change about two of the ports that feed each point: by a step of any size, or to a donor's word."""
        feeds = self.feeds[points]
        row, port = np.nonzero(feeds & (rng.random(rows.shape) * feeds.sum(axis=1, keepdims=True) < 2))
        words = rows[row, port]
        # Mostly steps below the word's own size, which is what a logarithm responds to.
        own_bits = np.minimum(np.log2(np.abs(words) + 1.0) + 1, self.bits[port])
        most_bits = np.where(rng.random(len(row)) < 0.8, own_bits, self.bits[port])
        steps = np.exp2(most_bits * np.sqrt(rng.random(len(row)))) * rng.uniform(-1, 1, len(row))
        stepped = words + np.rint(steps).astype(np.int64)
        rows[row, port] = np.where(rng.random(len(row)) < 0.15, donors[row, port], stepped)
        return rows


def _probe(model: Model, wires: Sequence[int]) -> Model:
    """The part of a model that computes some of its inner wires."""
    builder = Builder(model.inputs)
    tapped = replace(model, outputs=tuple(Output(f"wire_{wire}", wire, 0) for wire in wires))
    copies = builder.include(tapped, builder.inputs)
    return builder.finish(model.name, [Output(f"wire_{k}", wire, 0) for k, wire in enumerate(copies)])


def _feeding_ports(model: Model) -> NDArray[np.bool_]:
    """Wires × ports."""
    feeding = np.eye(len(model.ranges), len(model.inputs), dtype=bool)
    for node, wires in model.steps():
        operands = np.array(node.operands, dtype=np.intp)
        for k, wire in enumerate(wires):
            weights = getattr(node, "weights", None)
            feeding[wire] = feeding[operands[np.flatnonzero(weights[k])] if weights else operands].any(axis=0)
    return feeding
