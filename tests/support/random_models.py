"""Seeded random integer models and port words, for the property tests."""

from dataclasses import replace

import numpy as np

from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Overflow, Rounding
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Tree


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_builder(rng):
    types = [
        FixedType(bool(rng.integers(2)), int(rng.integers(1, 15)), int(rng.integers(-2, 10)))
        for _ in range(rng.integers(1, 6))
    ]
    return Builder([Port(f"x{k}", kind) for k, kind in enumerate(types)])


def random_tree(rng, ranges, output, depth):
    rows = []

    def grow(levels):
        index = len(rows)
        rows.append((LEAF, 0, 0, 0, int(rng.integers(-40, 41))))
        if levels and rng.random() < 0.85:
            feature = int(rng.integers(len(ranges)))
            threshold = int(rng.integers(ranges[feature].low - 1, ranges[feature].high + 3))
            rows[index] = (feature, threshold, grow(levels - 1), grow(levels - 1), 0)
        return index

    grow(depth)
    return Tree(output, *zip(*rows, strict=True))


def add_forest(rng, builder, wires):
    n_scores = int(rng.integers(1, 4))
    ranges = [builder.ranges[wire] for wire in wires]
    trees = [
        random_tree(rng, ranges, int(rng.integers(n_scores)), int(rng.integers(1, 5)))
        for _ in range(rng.integers(1, 9))
    ]
    return builder.forest(wires, trees, rng.integers(-50, 51, n_scores))


def add_dense(rng, builder, wires):
    shape = (rng.integers(1, 6), len(wires))
    weights = rng.integers(-20, 21, shape) * (rng.random(shape) < 0.7)
    return builder.dense(wires, weights, rng.integers(-300, 301, shape[0]))


def add_requantize(rng, builder, wire):
    drop = int(rng.integers(0, builder.ranges[wire].bits + 2))
    modes = pick(rng, list(Rounding)), pick(rng, list(Overflow))
    return builder.requantize(wire, drop, bool(rng.integers(2)), int(rng.integers(1, 10)), *modes)


def add_primitive(rng, builder, wires):
    narrow = [wire for wire in wires if builder.ranges[wire].bits <= 20]
    a, b, c = (pick(rng, narrow) for _ in range(3))
    low, high = builder.ranges[a]
    inside = int(rng.integers(low, high + 1))
    makers = [
        lambda: builder.add(a, b),
        lambda: builder.subtract(a, b),
        lambda: builder.multiply(a, b),
        lambda: builder.constant(rng.integers(-99, 100)),
        lambda: builder.shift(a, rng.integers(-5, 5)),
        lambda: add_requantize(rng, builder, a),
        lambda: builder.less(a, b),
        lambda: builder.less(a, builder.constant(inside)),
        lambda: builder.select(builder.less(a, b), b, c),
        lambda: builder.select(a, b, c),
        lambda: builder.concatenate([(wire, rng.integers(1, 6)) for wire in (a, b, c)]),
        lambda: builder.table(a, rng.integers(-30, 60, rng.integers(1, 90)), inside - 10),
    ]
    return pick(rng, makers)()


def random_forest(seed):
    rng = np.random.default_rng(seed)
    builder = random_builder(rng)
    return builder.finish(f"forest_{seed}", scores(add_forest(rng, builder, builder.inputs), 4))


def random_network(seed):
    rng = np.random.default_rng(seed)
    builder = random_builder(rng)
    wires = builder.inputs
    for _ in range(rng.integers(0, 3)):
        wires = [add_requantize(rng, builder, wire) for wire in add_dense(rng, builder, wires)]
    return builder.finish(f"network_{seed}", scores(add_dense(rng, builder, wires), 6))


def random_graph(seed):
    """Every kind of node, mixed."""
    rng = np.random.default_rng(seed)
    builder = random_builder(rng)
    wires = list(builder.inputs)
    for _ in range(rng.integers(4, 20)):
        if rng.random() < 0.1:
            operands = [wire for wire in wires if builder.ranges[wire].bits <= 20][-4:]
            wires += pick(rng, [add_forest, add_dense])(rng, builder, operands)
        else:
            wires.append(add_primitive(rng, builder, wires))
    return builder.finish(f"graph_{seed}", scores(wires[-6:], 2))


def side_by_side(models):
    """One model, and so one compilation, with the ports and outputs of them all."""
    builder = Builder(
        [Port(f"{model.name}_{port.name}", port.type) for model in models for port in model.inputs]
    )
    ports = iter(builder.inputs)
    wires = [wire for model in models for wire in builder.include(model, [next(ports) for _ in model.inputs])]
    return builder.finish("batch", scores(wires, 3))


def copies(lane, count):
    size = len(lane.inputs)
    builder = Builder([replace(port, name=f"{port.name}_{k}") for k in range(count) for port in lane.inputs])
    wires = [wire for k in range(count) for wire in builder.include(lane, builder.inputs[k * size :][:size])]
    return builder.finish("copies", scores(wires, 0))


def random_words(model, rows, seed=0):
    """Uniform words, small words and both ends of each port."""
    rng = np.random.default_rng(seed)
    columns = []
    for port in model.inputs:
        low, high = port.type.range
        uniform = rng.integers(low, high + 1, rows)
        small = uniform >> rng.integers(0, port.type.bits, rows)
        columns.append(np.choose(rng.integers(0, 6, rows), [low, high, small, small, uniform, uniform]))
    return np.stack(columns, axis=1)
