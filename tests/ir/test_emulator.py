import shutil
from itertools import product

import numpy as np
import pytest
from random_models import (
    add_forest,
    add_primitive,
    random_forest,
    random_graph,
    random_network,
    random_tree,
    random_words,
)

from tagforge.errors import InputError
from tagforge.ir import emulator
from tagforge.ir.builder import Builder, scores
from tagforge.ir.emulator import Emulator, interpreter, opcodes
from tagforge.ir.emulator.program import translate
from tagforge.ir.fixed import FixedType, Overflow, Rounding
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Tree


def builder_with(*types):
    return Builder([Port(f"x{k}", kind) for k, kind in enumerate(types)])


def assert_equals_definition(model, words):
    """Few jets and many take different programs."""
    expected, emulated = model.evaluate(words), Emulator(model, threads=1)
    assert np.array_equal(emulated.run(words), expected), model.name
    assert np.array_equal(emulated.run(words[:15]), expected[:15]), model.name
    assert np.array_equal(emulated.run(words[-1:]), expected[-1:]), model.name


def instructions(model):
    return set(translate(model, many_jets=True).code[:, 0])


@pytest.mark.parametrize("make", [random_forest, random_network, random_graph])
def test_random_models_equal_their_definition(make):
    for seed in range(150):
        model = make(seed)
        assert_equals_definition(model, random_words(model, 300, seed))


def test_a_graph_of_thousands_of_nodes_reuses_its_registers():
    rng, builder = np.random.default_rng(0), builder_with(*[FixedType(True, 12, 0)] * 4)
    wires = list(builder.inputs)
    for _ in range(3000):
        wires.append(add_primitive(rng, builder, wires[-12:] + builder.inputs))
        wires.append(builder.requantize(builder.add(*wires[-2:]), 0, True, 12, overflow=Overflow.WRAP))
    model = builder.finish("large", scores(wires[-8:] + wires[::500], 0))
    assert len(model.nodes) > 5000
    assert translate(model, many_jets=True).registers < 500
    assert_equals_definition(model, random_words(model, 300))


@pytest.mark.parametrize("bits", [5, 29, 30, 53])
@pytest.mark.parametrize("signed", [False, True])
def test_every_requantization_at_the_limits_of_both_register_widths(signed, bits):
    builder = builder_with(FixedType(signed, bits, 0))
    drops, widths = (0, 1, 2, bits - 1, bits, bits + 1, 62), (1, 3, bits)
    wires = [
        builder.requantize(0, *settings)
        for settings in product(drops, (False, True), widths, Rounding, Overflow)
    ]
    wires += [builder.shift(0, -amount) for amount in drops]
    model = builder.finish("requantize", scores(wires, 0))
    ties = np.clip([[k << bits - 3] for k in range(-8, 9)], *model.inputs[0].type.range)
    assert_equals_definition(model, np.vstack([random_words(model, 200), ties]))


def test_constants_beyond_32_bits_in_a_narrow_model():
    far, builder = 1 << 45, builder_with(FixedType(True, 8, 0), FixedType(False, 8, 0))
    zero = builder.constant(0)

    def stump(feature, threshold, left, right):
        return Tree(0, (feature, LEAF, LEAF), (threshold, 0, 0), (1, 0, 0), (2, 0, 0), (0, left, right))

    trees = [stump(0, far, 1, 2), stump(1, -far, 4, 8), stump(0, 3, far, far + 16)]
    wires = [
        *builder.forest(builder.inputs, trees, [-far]),
        *builder.dense([0, zero], [[3, far]], [1]),
        builder.table(0, [far] * 5 + list(range(256)) + [-far], start=-133),
        builder.requantize(0, 0, False, 40),
        builder.concatenate([(1, 45)]),
        builder.concatenate([(zero, 3), (1, 40), (0, 4)]),
    ]
    model = builder.finish("narrow", scores(wires, 0))
    assert translate(model, many_jets=True).code.dtype == np.int32
    assert_equals_definition(model, random_words(model, 300))


def test_trees_are_tabulated_swept_or_walked():
    rng, builder = np.random.default_rng(1), builder_with(FixedType(True, 9, 0), FixedType(False, 14, 0))
    trees = [random_tree(rng, builder.ranges, k % 2, 12) for k in range(80)]
    trees += [random_tree(rng, builder.ranges[:1], 1, 5) for _ in range(4)]
    wires = builder.forest(builder.inputs, trees, [5, -5])
    model = builder.finish("trees", scores(wires + add_forest(rng, builder, wires), 0))
    assert instructions(model) >= {opcodes.TABLE, opcodes.TWO_LEVELS, opcodes.BRANCH, opcodes.WALK}
    assert_equals_definition(model, random_words(model, 300))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ports_quantize_as_their_types_do(dtype):
    types = [
        FixedType(signed, bits, frac, rounding, overflow)
        for signed, (bits, frac), rounding, overflow in product(
            (False, True), ((1, 0), (5, 2), (6, -1), (28, 20)), Rounding, Overflow
        )
    ]
    builder = builder_with(*types)
    model = builder.finish("ports", scores(builder.inputs, 3))
    grid = (np.arange(-600, 600) / 8).astype(dtype)
    edges = np.array([1e-40, 1e-7, 127.99, 256, 3e9, 1e30, np.inf], dtype)
    column = np.concatenate(
        [grid, np.nextafter(grid, dtype(99)), np.nextafter(grid, dtype(-99)), edges, -edges]
    )
    values = np.broadcast_to(column[:, None], (len(column), len(types)))
    assert np.array_equal(Emulator(model).predict(values), model.to_values(model.to_words(values)))


def test_the_emulator_needs_no_linker_and_replaces_a_damaged_library(monkeypatch, tmp_path):
    for name in ("kernel.py", "opcodes.py"):
        (tmp_path / name).touch()
    monkeypatch.setattr(interpreter, "__file__", tmp_path / "interpreter.py")
    monkeypatch.setattr(interpreter, "_function", interpreter._function.__wrapped__)
    model = random_network(3)
    words = random_words(model, 40)
    with monkeypatch.context() as patch:
        patch.setenv("TAGFORGE_GXX", "absent")
        assert np.array_equal(Emulator(model).run(words), model.evaluate(words))
    assert not list(tmp_path.rglob("*.so"))
    Emulator(model).run(words)
    (library,) = tmp_path.rglob("*.so")
    copy = shutil.copytree(tmp_path, tmp_path / "copy")
    monkeypatch.setattr(interpreter, "__file__", copy / "interpreter.py")
    (copy / library.relative_to(tmp_path)).write_text("damaged")
    assert np.array_equal(Emulator(model).run(words), model.evaluate(words))
    assert (copy / library.relative_to(tmp_path)).stat().st_size > 1000


def test_threads_and_layouts_change_nothing(monkeypatch):
    monkeypatch.setattr(emulator, "_TASK_SIZE", 1)
    model = random_network(3)
    words = random_words(model, 2001)
    for layout in (words, np.asfortranarray(words), words[::-2], words.astype(np.int32), words[:0]):
        for threads in (1, 3):
            assert np.array_equal(Emulator(model, threads).run(layout), model.evaluate(layout))


def test_what_a_port_cannot_carry_is_refused(monkeypatch):
    monkeypatch.setattr(emulator, "_TASK_SIZE", 1)
    builder = builder_with(FixedType(False, 4, 0), FixedType(False, 4, 0))
    emulated = Emulator(builder.finish("sum", scores([builder.add(0, 1)], 0)), threads=2)
    values = np.zeros((1000, 2))
    values[700, 1] = np.nan
    with pytest.raises(InputError, match=r"Row 701, column 'x1'.*NaN"):
        emulated.predict(values)
    with pytest.raises(InputError, match=r"Row 2, column 'x0'.*does not fit"):
        emulated.run(np.array([[15, 0], [16, 0]]))
    with pytest.raises(InputError, match="does not fit 2 ports"):
        emulated.run(np.zeros((3, 1), np.int64))
