"""Runs the vectors through the emulator, the C++ and the Verilog of a folder."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tagforge.checks.compare import compare_words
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
class Bench:
    """`expected` comes from the model's definition in plain NumPy, so that the emulator is checked too."""

    model: Model
    vectors: Vectors
    expected: Words

    @staticmethod
    def of(model: Model, jets: Words | None) -> "Bench":
        vectors = make_vectors(model, jets)
        blocks = np.array_split(vectors.words, 1 + len(vectors.words) // _ROWS_AT_ONCE)
        return Bench(model, vectors, np.concatenate([model.evaluate(block) for block in blocks]))

    def to_json(self) -> dict[str, object]:
        coverage = {
            kind: {"reached": hit, "of": aimed} for kind, (hit, aimed) in self.vectors.coverage.items()
        }
        return {"count": len(self.expected), "kinds": self.vectors.counts, "coverage": coverage}

    def _compare(self, name: str, got: Words) -> Check:
        return compare_words(name, self.model, self.vectors, self.expected, got)

    def emulator_check(self) -> Check:
        return self._compare("emulator", Emulator(self.model).run(self.vectors.words))

    def hls_check(self, folder: Path) -> Check:
        try:
            with hls_simulator(folder, self.model) as simulator:
                check = self._compare("hls_csim", simulator.run(self.vectors.words))
                if check.state is State.FAILED:
                    return check
                passed, said = simulator.check_stored_vectors()
        except CheckError as error:
            return Check.of("hls_csim", False, str(error))
        return (
            check
            if passed
            else Check.of("hls_csim", False, f"the testbench fails on its own vectors\n{said}")
        )

    def rtl_check(self, folder: Path, ii: int) -> tuple[Check, int | None]:
        """Also the cycles counted from `in_valid` to `out_valid`."""
        try:
            run = simulate_rtl(folder, self.model, self.vectors.words, ii)
        except CheckError as error:
            return Check.of("rtl_sim", False, str(error)), None
        return self._compare("rtl_sim", run.words), run.latency_cycles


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
