"""Keras 2 and Keras 3 models, with the layers of QKeras and HGQ2."""

import re
from typing import Any

from tagforge.frontends import checks
from tagforge.frontends.keras import files
from tagforge.frontends.keras.model import trace
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.quantized import QuantizedTagger

_CLASS_LOSS = re.compile(r"crossentropy|hinge|focal", re.I)
_REGRESSION_LOSS = re.compile(r"squared_?(error|log)|absolute|\bms?l?[sa]p?e\b|huber|log_?cosh|poisson", re.I)


def read_keras(model: files.KerasModel) -> FloatNetwork | QuantizedTagger:
    network, outputs = trace(model)
    # A sigmoid also bounds a regressor's output, so the loss has the first word.
    classifies = (
        False if _REGRESSION_LOSS.search(model.loss) else bool(_CLASS_LOSS.search(model.loss)) or None
    )
    return network.tagger(outputs, classifies)


def from_keras(model: Any) -> FloatNetwork | QuantizedTagger:
    """A model in memory."""
    with checks.reading(f"Keras model {model.name!r}"):
        return read_keras(files.read_object(model))
