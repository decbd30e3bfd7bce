"""Takes a student through ever dearer LUTs, and turns any checkpoint of that into a finished network."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from tagforge.compression.job import CompressionJob
from tagforge.compression.qat import digits, pruning
from tagforge.compression.qat.curvature import Curvature, curvatures
from tagforge.compression.qat.network import QuantizedNetwork
from tagforge.compression.qat.start import dense_stand_in, first_student
from tagforge.compression.qat.student import Student
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import values_on
from tagforge.taggers.floats import chain_view
from tagforge.training.examples import Floats

_ROWS = (30_000, 400_000)
_SAMPLED_ROWS = 12_000
_RATE = 1e-3
# In units of the mean loss per LUT.
_FIRST_PRICE, _LAST_PRICE, _PRICE_GROWTH = 1e-8, 1e-2, 1.4
_FIRST_RUNS, _RUNS_PER_CHECKPOINT, _RUNS_PER_FIXING = 40, 20, 5
_FIXED_SHARES = (0.25, 0.3, 0.4, 0.5, 0.6, 1.0)


@dataclass(frozen=True)
class Checkpoint:
    student: Student
    price: float


class Trainer:
    def __init__(self, job: CompressionJob, width: int, bar: tqdm | None = None) -> None:
        self._rng, self._bar = np.random.default_rng(job.seed), bar
        self.rows = TrainingSet.of(job, *_ROWS, self._rng)
        self._words = self.rows.words
        words = self._words[: 3 * _SAMPLED_ROWS]
        network = chain_view(job.teacher) or dense_stand_in(
            job.teacher, values_on(job.ports, words), width, self._rng
        )
        self._first = first_student(network, job.ports, words, width)
        scores = self._first.layers[-1].weights
        scores *= 2.0**-self.rows.exponent
        scores[-1] -= self.rows.centre
        self.network = QuantizedNetwork(self._first, self.rows.is_squared)
        self._coded = (list(self._first.codes), self._first.inputs(self._words))

    def checkpoints(self) -> Iterator[Checkpoint]:
        """Ever smaller students, with quantized signals and weights that are pruned but not yet rounded."""
        student, price = copy.deepcopy(self._first), _FIRST_PRICE
        self._train(student, _FIRST_RUNS)
        while price < _LAST_PRICE:
            yield Checkpoint(copy.deepcopy(student), price)
            before = pruning.rough_luts(student)
            while price < _LAST_PRICE and pruning.rough_luts(student) > 0.95 * before:
                is_done = pruning.prune(student, self._curvatures(student), price)
                pruning.shorten(student, self._curvatures(student), self._words[:_SAMPLED_ROWS], price)
                price *= _PRICE_GROWTH if is_done else 1
            self._train(student, _RUNS_PER_CHECKPOINT)

    def finish(self, checkpoint: Checkpoint) -> Student:
        """Fix the weights to a few digits each, some at a time, while training lets the others make up."""
        student = copy.deepcopy(checkpoint.student)
        gain = self.rows.gain(self._margins(student))
        student.layers[-1].weights *= gain
        self._train(student, _RUNS_PER_CHECKPOINT, gain=gain)
        for share in _FIXED_SHARES:
            digits.fix_weights(student, self._curvatures(student), checkpoint.price, share)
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

    def _curvatures(self, student: Student) -> list[Curvature]:
        rows = self._rng.permutation(len(self._words))[:_SAMPLED_ROWS]
        return curvatures(student, self._inputs(student)[rows], self.rows.rows(rows))

    def _train(self, student: Student, runs: int, pace: float = 1.0, gain: float = 1.0) -> None:
        rows = self._inputs(student), self.rows.sharpened(gain).targets.T, self.rows.weights * len(self.rows)
        self.network.train(student, self._curvatures(student), rows, runs, pace * _RATE, self._rng)
        if self._bar is not None:
            self._bar.update()
