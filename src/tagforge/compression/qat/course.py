"""Takes a student through ever dearer LUTs, and turns any stage of that into a finished network."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tagforge.compression.job import CompressionJob
from tagforge.compression.qat import digits, thinning
from tagforge.compression.qat.curvature import Bend, bends
from tagforge.compression.qat.network import QuantizedNetwork
from tagforge.compression.qat.start import first_student
from tagforge.compression.qat.student import Student
from tagforge.compression.training_set import TrainingSet
from tagforge.taggers.floats import chain_view
from tagforge.training.examples import Floats

_ROWS = (30_000, 400_000)
_SAMPLED_ROWS = 12_000
_RATE = 1e-3
# In units of the mean loss per LUT.
_FIRST_WORTH, _LAST_WORTH, _WORTH_GROWTH = 1e-8, 1e-2, 1.4
_FIRST_RUNS, _RUNS_PER_STAGE, _RUNS_PER_FIXING = 40, 20, 5
_FIXED_SHARES = (0.25, 0.3, 0.4, 0.5, 0.6, 1.0)


@dataclass(frozen=True)
class Stage:
    student: Student
    lut_worth: float


class Course:
    def __init__(self, job: CompressionJob, width: int, bar: tqdm | None = None) -> None:
        network = chain_view(job.teacher)
        assert network is not None
        self._rng, self._bar = np.random.default_rng(job.seed), bar
        self.rows = TrainingSet.of(job, *_ROWS, self._rng)
        self._words = self.rows.words
        self._first = first_student(network, job.ports, self._words[: 3 * _SAMPLED_ROWS], width)
        scores = self._first.layers[-1].weights
        scores *= 2.0**-self.rows.exponent
        scores[-1] -= self.rows.centre
        self.network = QuantizedNetwork(self._first, self.rows.is_squared)
        self._coded = (list(self._first.codes), self._first.inputs(self._words))

    def stages(self) -> Iterator[Stage]:
        """Ever smaller students, with quantized signals and weights that are pruned but not yet rounded."""
        student, lut_worth = copy.deepcopy(self._first), _FIRST_WORTH
        self._train(student, _FIRST_RUNS)
        while lut_worth < _LAST_WORTH:
            yield Stage(copy.deepcopy(student), lut_worth)
            before = thinning.rough_luts(student)
            while lut_worth < _LAST_WORTH and thinning.rough_luts(student) > 0.95 * before:
                is_done = thinning.prune(student, self._bends(student), lut_worth)
                thinning.shorten(student, self._bends(student), self._words[:_SAMPLED_ROWS], lut_worth)
                lut_worth *= _WORTH_GROWTH if is_done else 1
            self._train(student, _RUNS_PER_STAGE)

    def finish(self, stage: Stage) -> Student:
        """Fix the weights to a few digits each, some at a time, while training lets the others make up."""
        student = copy.deepcopy(stage.student)
        gain = self.rows.gain(self._margins(student))
        student.layers[-1].weights *= gain
        self._train(student, _RUNS_PER_STAGE, gain=gain)
        for share in _FIXED_SHARES:
            digits.fix_weights(student, self._bends(student), stage.lut_worth, share)
            self._train(student, _RUNS_PER_FIXING, 0.5, gain)
        student.layers[-1].weights[-1] += self.rows.offsets(self._margins(student))
        digits.fix_biases(student)
        return student

    def _margins(self, student: Student) -> Floats:
        return student.margins(self._inputs(student)).T

    def _inputs(self, student: Student) -> Floats:
        codes, inputs = self._coded
        for k, code in enumerate(student.codes):
            if code != codes[k]:
                codes[k], inputs[:, k] = code, code.of(self._words[:, student.columns[k]])
        return inputs

    def _bends(self, student: Student) -> list[Bend]:
        rows = self._rng.permutation(len(self._words))[:_SAMPLED_ROWS]
        return bends(student, self._inputs(student)[rows], self.rows.rows(rows))

    def _train(self, student: Student, runs: int, pace: float = 1.0, gain: float = 1.0) -> None:
        rows = self._inputs(student), self.rows.sharpened(gain).targets.T, self.rows.weights * len(self.rows)
        self.network.train(student, self._bends(student), rows, runs, pace * _RATE, self._rng)
        if self._bar is not None:
            self._bar.update()
