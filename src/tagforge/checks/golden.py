"""Vectors with their expected words, and the emulator, the C++ and the Verilog against them bit for bit."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagforge.checks.vectors import MOST_JETS, Vectors, make_vectors
from tagforge.errors import CheckError, InputError
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model, word_limits
from tagforge.ir.ops import Words
from tagforge.results import Check, State
from tagforge.tools.csim import hls_simulator
from tagforge.tools.rtl_sim import simulate_rtl

JET_WORDS = "jet_words.npy"
_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class GoldenVectors:
    """`expected` comes from the model's definition in plain NumPy, so that the emulator is checked too."""

    model: Model
    vectors: Vectors
    expected: Words

    @staticmethod
    def of(model: Model, jets: Words | None) -> "GoldenVectors":
        vectors = make_vectors(model, jets)
        blocks = np.array_split(vectors.words, 1 + len(vectors.words) // _ROWS_AT_ONCE)
        return GoldenVectors(model, vectors, np.concatenate([model.evaluate(block) for block in blocks]))

    def compare(self, name: str, got: Words) -> Check:
        """A failure shows the first differing vector, as the integers on the ports."""
        model, vectors, expected = self.model, self.vectors, self.expected
        if got.shape != expected.shape:
            return Check.of(name, False, f"gave {got.shape} rows and outputs for {expected.shape}")
        differing = np.flatnonzero((got != expected).any(axis=1))
        if not len(differing):
            return Check.of(name, True, f"every bit agrees on {len(expected):,} vectors")
        row = int(differing[0])
        inputs = " ".join(
            f"{port}={word}" for port, word in zip(model.features, vectors.words[row], strict=True)
        )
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

    def emulator_check(self) -> Check:
        return self.compare("emulator", Emulator(self.model).run(self.vectors.words))

    def hls_check(self, folder: Path) -> Check:
        try:
            with hls_simulator(folder, self.model) as simulator:
                check = self.compare("hls_csim", simulator.run(self.vectors.words, self.expected))
                if check.state is State.FAILED:
                    return check
                passed, said = simulator.check_stored_vectors()
        except CheckError as error:
            return Check.of("hls_csim", False, str(error))
        if not passed:
            return Check.of("hls_csim", False, f"the testbench fails on its own vectors\n{said}")
        return check

    def rtl_check(self, folder: Path, ii: int) -> tuple[Check, int | None]:
        """Also the cycles counted from `in_valid` to `out_valid`."""
        try:
            run = simulate_rtl(folder, self.model, self.vectors.words, ii)
        except CheckError as error:
            return Check.of("rtl_sim", False, str(error)), None
        return self.compare("rtl_sim", run.words), run.latency_cycles


def save_jets(folder: Path, jets: Words | None) -> Words | None:
    """An even sample of real jets' port words, which stays in the folder for `verify`."""
    if jets is not None:
        jets = jets[:: 1 + (len(jets) - 1) // MOST_JETS]
        np.save(folder / JET_WORDS, jets)
    return jets


def load_jets(folder: Path, model: Model) -> Words | None:
    path = folder / JET_WORDS
    if not path.exists():
        return None
    low, high = word_limits(model.inputs)
    with suppress(OSError, ValueError, EOFError, AttributeError):
        words = np.load(path, mmap_mode="r", allow_pickle=False)
        is_shaped = words.dtype == np.int64 and words.shape[1:] == low.shape
        if is_shaped and ((low <= words) & (words <= high)).all():
            return np.array(words)
    raise InputError(f"{path}: does not hold words for the ports in model.json. Restore both, or remove it.")
