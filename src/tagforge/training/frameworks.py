"""TensorFlow, Keras and QKeras, loaded without their start-up messages."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tagforge.errors import ToolError

__all__ = ["keras", "qkeras", "tf"]


@contextmanager
def _silence() -> Iterator[None]:
    """Some messages are written from C++ before any log level applies."""
    sys.stderr.flush()
    terminal = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(terminal, 2)
        os.close(terminal)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
with _silence():
    import keras
    import qkeras
    import tensorflow as tf

    # The compiler announces its first use.
    tf.function(lambda x: x + 1, jit_compile=True, autograph=False)(tf.zeros(1))

if keras.backend.backend() != "tensorflow":
    raise ToolError(
        f"Keras runs on {keras.backend.backend()}, and tagforge trains on TensorFlow. "
        "Set KERAS_BACKEND=tensorflow."
    )
