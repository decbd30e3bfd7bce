import numpy as np
import pytest

from tagforge.circuits.logarithm import log_code, logarithm, segment_log_code, segment_logarithm
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize(("mantissa_bits", "curve_bits"), [(0, 0), (1, 0), (3, 0), (4, 5), (5, 5), (6, 6)])
def test_graph_matches_the_definition_and_never_falls(mantissa_bits, curve_bits, signed):
    kind = FixedType(signed, 13, 0)
    words = np.arange(kind.range.low, kind.range.high + 1)
    for drop in (0, 3):
        for window_bits in range(1, 14 - drop):
            shape = (mantissa_bits, drop, window_bits, curve_bits)
            builder = Builder([Port("x", kind)])
            model = builder.finish("log", scores([logarithm(builder, 0, *shape)], 0))
            codes = model.evaluate(words[:, None])[:, 0]
            assert (codes == log_code(words, *shape)).all()
            assert (np.diff(codes) >= 0).all()


def test_logarithm_of_zero_is_one_step_below_that_of_one():
    assert log_code(np.array([0, 1, 16, 32, 48, 64]), 3, 0, 16).tolist() == [0, 1, 16, 24, 28, 32]


def test_the_curve_follows_the_true_logarithm():
    words = np.arange(64, 1 << 16)
    assert np.ptp(log_code(words, 6, 0, 16, 7) / 128 - np.log2(words)) < 0.035
    assert np.ptp(log_code(words, 6, 0, 16) / 64 - np.log2(words)) > 0.08


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("octaves", [1, 2, 4])
@pytest.mark.parametrize("segments", range(1, 7))
def test_segments_match_their_definition_and_never_fall(segments, octaves, signed):
    kind = FixedType(signed, 14, 0)
    words = np.arange(kind.range.low, kind.range.high + 1)
    for index_bits, drop, curve_bits in [(6, 0, 5), (5, 3, 2), (7, 1, 6)]:
        shape = (index_bits, drop, segments, octaves, curve_bits)
        builder = Builder([Port("x", kind)])
        model = builder.finish("log", scores([segment_logarithm(builder, 0, *shape)], 0))
        codes = model.evaluate(words[:, None])[:, 0]
        assert (codes == segment_log_code(words, *shape)).all()
        assert (np.diff(codes) >= 0).all()


def test_segments_follow_the_true_logarithm():
    words = np.arange(1 << 8, 1 << 16)
    assert np.ptp(segment_log_code(words, 7, 3, 4, 2, 6) / 64 - np.log2(words)) < 0.06
