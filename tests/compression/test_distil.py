import numpy as np

from tagforge.compression.distil.codes import Column
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port


def test_each_code_builds_the_words_that_it_was_judged_by():
    port = FixedType(False, 12, 8)
    words = np.arange(1 << 12)
    codes = Column(port, np.random.default_rng(0).lognormal(5, 1, 2000).astype(int).clip(0, 4095)).codes
    builder = Builder([Port("x", port)])
    model = builder.finish("codes", scores([code.build(builder, 0) for code in codes], 0))
    assert any(code.curve_bits for code in codes)
    assert np.array_equal(model.evaluate(words[:, None]).T, [code.of(words) for code in codes])
