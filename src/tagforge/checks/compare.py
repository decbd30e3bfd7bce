"""The bit-for-bit comparison."""

import numpy as np

from tagforge.checks.vectors import Vectors
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.results import Check


def compare_words(name: str, model: Model, vectors: Vectors, expected: Words, got: Words) -> Check:
    """A failure shows the first differing vector, as the integers on the ports."""
    if got.shape != expected.shape:
        return Check.of(name, False, f"gave {got.shape} rows and outputs for {expected.shape}")
    differing = np.flatnonzero((got != expected).any(axis=1))
    if not len(differing):
        return Check.of(name, True, f"every bit agrees on {len(expected):,} vectors")
    row = int(differing[0])
    inputs = " ".join(f"{port}={word}" for port, word in zip(model.features, vectors.words[row], strict=True))
    outputs = [
        f"{output.name}: expected {want}, got {have}"
        for output, want, have in zip(model.outputs, expected[row], got[row], strict=True)
        if want != have
    ]
    lines = [
        f"{len(differing):,} of {len(expected):,} vectors differ",
        f"first differing vector: {row} ({vectors.kind_of(row)})",
        f"input words: {inputs}",
        *outputs,
    ]
    return Check.of(name, False, "\n".join(lines))
