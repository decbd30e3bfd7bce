"""What every imported network must do: give its library's outputs, as a graph and as a core."""

import numpy as np

from tagforge.dataset import Dataset
from tagforge.frontends import QuantizedTagger, float_model_text, read_tagger
from tagforge.taggers import as_is
from tagforge.taggers.ports import choose_ports


def core_of(tagger, inputs, input_types=()):
    table = Dataset(tagger.features, inputs, None, np.ones(len(inputs)))
    ports = choose_ports(tagger.features, table, input_types, tagger)
    if isinstance(tagger, QuantizedTagger):
        return tagger.convert(ports, "core", table)[0]
    return as_is.convert(tagger, ports, "core", table)


def assert_follows(tagger, inputs, outputs, tolerance, input_types=()):
    """A `tolerance` of 0 asks for every bit."""
    saved = read_tagger(float_model_text(getattr(tagger, "float_model", tagger)).encode(), "saved")
    assert np.ptp(outputs) > 0
    assert np.abs(saved.margins(inputs) - outputs).max() <= tolerance / 50
    assert np.abs(core_of(tagger, inputs, input_types).predict(inputs) - outputs).max() <= tolerance
