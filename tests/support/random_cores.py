"""Seeded cores with the shapes that tagforge builds, but random weights: for measuring the back end alone."""

import numpy as np

from tagforge.circuits.logarithm import logarithm, segment_logarithm
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Tree


def ports(count):
    return Builder([Port(f"tau{k}", FixedType(False, 16, 16)) for k in range(count)])


def log_code(rng, builder, wire):
    precision, kind = int(rng.integers(3, 7)), rng.integers(4)
    if kind == 0:
        return builder.requantize(wire, 15 - precision, False, precision)
    if kind == 1:
        window = precision + int(rng.integers(1, 4))
        return logarithm(builder, wire, precision - 1, 16 - window, window)
    precision, segments = max(precision, 4), int(rng.integers(1, 4))
    drop = 15 - precision - 2 * (segments - 1)
    return segment_logarithm(builder, wire, precision, drop, segments, 2, precision - 2)


def log_codes(rng, builder):
    with builder.part("logarithms"):
        return [log_code(rng, builder, wire) for wire in builder.inputs]


def table_core(seed, rows):
    """Logarithms, sparse projections, one table for each, and their sum."""
    rng = np.random.default_rng(seed)
    builder = ports(min(19, 8 + rows))
    codes = log_codes(rng, builder)
    with builder.part("projections"):
        codes += [builder.shift(code, -1) for code in codes]
        shape = (rows, len(codes))
        weights = rng.choice([-4, -2, -1, -1, 1, 1, 2, 4], shape) * (rng.random(shape) < 6 / len(codes))
        sums = builder.dense(codes, weights, rng.integers(-99, 99, rows))
    with builder.part("tables"):
        entries = []
        for wire in sums:
            index = builder.shift(wire, -int(rng.integers(0, 4)))
            values = np.cumsum(rng.normal(rng.normal(), 1, rng.choice([8, 16, 24, 32, 48, 64])))
            values = np.rint((values - values.min()) / np.ptp(values) * (2 ** rng.integers(2, 6) - 1))
            entries.append(builder.table(index, values, (sum(builder.ranges[index]) - len(values)) // 2))
    with builder.part("sum"):
        total = builder.dense(entries, [[1] * rows], [-37])
    return builder.finish(f"tables_{rows}", scores(total, 3))


def network_core(seed, hidden):
    """A pruned network with 4-bit weights and 5-bit activations."""
    rng = np.random.default_rng(seed)
    builder = ports(19)
    wires = log_codes(rng, builder)
    for layer, width in enumerate((hidden, hidden // 2, 1), 1):
        with builder.part(f"layer {layer}"):
            shape = (width, len(wires))
            weights = np.clip(np.rint(rng.normal(0, 4, shape)), -8, 7) * (rng.random(shape) < 0.6)
            wires = builder.dense(wires, weights, rng.integers(-99, 99, width))
            if width > 1:
                wires = [builder.requantize(wire, 3, False, 5, Rounding.RND) for wire in wires]
    return builder.finish(f"network_{hidden}", scores(wires, 3))


def forest_core(seed, trees, depth=4, split_chance=0.75):
    """A pruned forest with 5-bit leaves and 8-bit thresholds."""
    rng = np.random.default_rng(seed)
    builder = ports(19)

    def tree():
        nodes = []

        def grow(levels):
            index = len(nodes)
            nodes.append((LEAF, 0, 0, 0, int(rng.integers(-12, 13))))
            if levels == depth or (levels and rng.random() < split_chance):
                feature, threshold = int(rng.integers(19)), int(rng.integers(1, 256)) << 8 - rng.integers(3)
                nodes[index] = (feature, int(threshold), grow(levels - 1), grow(levels - 1), 0)
            return index

        grow(depth)
        return Tree(0, *zip(*nodes, strict=True))

    with builder.part("forest"):
        total = builder.forest(builder.inputs, [tree() for _ in range(trees)], [5])
    return builder.finish(f"forest_{trees}", scores(total, 3))


def tree_of(combine, items):
    while len(items) > 1:
        items = [
            combine(*items[k : k + 2]) if k + 1 < len(items) else items[k] for k in range(0, len(items), 2)
        ]
    return items[0]


def lane_core(constituents, axes, bits=8):
    """Equal lanes of distances, minima and products, joined by sums and by arg-max trees."""
    kinds = {
        "pt": FixedType(False, bits + 1, 2),
        "eta": FixedType(True, bits, 6),
        "phi": FixedType(True, bits, 6),
    }
    builder = Builder(
        [Port(f"{name}_{k}", kind) for k in range(constituents) for name, kind in kinds.items()]
    )
    lanes = [builder.inputs[3 * k : 3 * k + 3] for k in range(constituents)]

    def distance(lane, axis):
        gaps = [builder.shift(builder.subtract(a, b), -2) for a, b in zip(lane[1:], axis, strict=True)]
        return builder.requantize(builder.add(*(builder.multiply(gap, gap) for gap in gaps)), 4, False, 7)

    def larger(a, b):
        return [builder.select(builder.less(a[0], b[0]), y, x) for x, y in zip(a, b, strict=True)]

    axis, nearest, sums = lanes[0][1:], None, []
    for _ in range(axes):
        with builder.part("distances"):
            new = [distance(lane, axis) for lane in lanes]
            pairs = zip(new, nearest or new, strict=True)
            nearest = [builder.select(builder.less(a, b), a, b) for a, b in pairs]
        with builder.part("products"):
            terms = [
                builder.shift(builder.multiply(lane[0], own), -4)
                for lane, own in zip(lanes, nearest, strict=True)
            ]
        with builder.part("sums"):
            sums += builder.dense(terms, [[1] * constituents], [0])
        with builder.part("axes"):
            _, *axis = tree_of(larger, [[term, *lane[1:]] for term, lane in zip(terms, lanes, strict=True)])
    return builder.finish(f"lanes_{constituents}", scores(sums, 0))


def deep_sets_core(constituents, width=6):
    """One network on each constituent and a shared input, then a sum and a maximum over them."""
    rng, kind = np.random.default_rng(0), FixedType(True, 4, 0)
    builder = Builder([Port("jet", kind), *(Port(f"x{k}", kind) for k in range(3 * constituents))])
    lanes = [[0, *builder.inputs[1 + 3 * k :][:3]] for k in range(constituents)]
    for layer, results in enumerate((width, 2), 1):
        weights = rng.integers(-7, 8, (results, len(lanes[0])))
        with builder.part(f"layer {layer}"):
            sums = [builder.dense(lane, weights, range(results)) for lane in lanes]
            lanes = [[builder.requantize(wire, 3, False, 4) for wire in own] for own in sums]
    with builder.part("pooling"):
        (total,) = builder.dense([lane[0] for lane in lanes], [[1] * constituents], [0])
        most = tree_of(lambda a, b: builder.select(builder.less(a, b), b, a), [lane[1] for lane in lanes])
    return builder.finish("sets", scores([total, most], 0))


def convolution_core(positions, channels=2, filters=6):
    """Overlapping windows of three positions, whose lowering shares sums between neighbours."""
    rng = np.random.default_rng(0)
    builder = Builder([Port(f"x{k}", FixedType(True, 4, 0)) for k in range(positions * channels)])
    weights = rng.integers(-15, 16, (filters, 3 * channels))
    windows = (builder.inputs[channels * k :][: 3 * channels] for k in range(positions - 2))
    with builder.part("convolution"):
        sums = [wire for window in windows for wire in builder.dense(window, weights, range(filters))]
        relus = [builder.requantize(wire, 4, False, 4) for wire in sums]
    return builder.finish("windows", scores(relus, 0))
