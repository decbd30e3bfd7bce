import numpy as np
import pytest

from tagforge.circuits.functions import smooth_function
from tagforge.circuits.signals import limits, port_signals
from tagforge.circuits.staircase import find_steps, staircase
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.taggers.graph.nodes import FUNCTIONS


def on_every_word(spelling, build):
    """The port's words, and the circuit's."""
    builder = Builder([Port("x", FixedType.parse(spelling))])
    model = builder.finish("circuit", scores([build(builder)], 0))
    words = np.arange(builder.ranges[0].low, builder.ranges[0].high + 1)
    return words, model.evaluate(words[:, None])[:, 0]


@pytest.mark.parametrize("frac", [5, 12])
@pytest.mark.parametrize(
    ("name", "spelling"),
    [
        *((name, "ap_fixed<17,8>") for name in ("tanh", "sigmoid", "softsign", "erf")),
        *((name, "ap_ufixed<15,9>") for name in ("sqrt", "reciprocal")),
        ("exp", "ap_fixed<14,3>"),
        ("tanh", "ap_fixed<6,3>"),
    ],
)
def test_a_smooth_function_is_within_a_few_steps(name, spelling, frac):
    def build(builder):
        signals = port_signals(builder)
        return smooth_function(
            builder, signals[0], limits(builder, signals)[:, 0], FUNCTIONS[name], frac
        ).wire

    words, results = on_every_word(spelling, build)
    assert np.abs(results - FUNCTIONS[name](FixedType.parse(spelling).to_values(words)) * 2**frac).max() <= 3


@pytest.mark.parametrize(
    "starts",
    [
        [0],
        [-1000, 3, 4],
        np.arange(-20, 20) * 32,
        np.arange(-30, 30) * 37 + 5,
        np.arange(-14, 14) ** 3 // 2 * 2 + 1,
    ],
)
def test_a_staircase_is_found_and_built(starts):
    starts = np.unique(starts)
    levels = np.random.default_rng(0).integers(-9, 9, len(starts) + 1)
    found, counts = find_steps(lambda words: np.searchsorted(starts, words, "right"), np.array([-4096, 4095]))
    assert found.tolist() == starts.tolist()
    words, results = on_every_word("ap_int<13>", lambda builder: staircase(builder, 0, found, levels[counts]))
    assert (results == levels[np.searchsorted(starts, words, "right")]).all()
