"""Gives a student more inputs, units and rows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tagforge.compression.distil.codes import Column
from tagforge.compression.distil.depth import Depth
from tagforge.compression.distil.fitting import CURVATURE_ROWS, recentred
from tagforge.compression.distil.student import KNOTS, Student
from tagforge.training.scaling import input_scaling

_SPAN = 3.0


def blank_student(n_scores: int, rows: int) -> Student:
    nothing = np.zeros(0, np.intp)
    return Student(
        codes=[],
        ports=nothing,
        signals=np.zeros((0, rows), np.float32),
        weights=np.zeros((n_scores, 0)),
        knots=np.zeros((0, KNOTS)),
        spans=np.zeros((0, 2)),
        biases=np.zeros(n_scores),
        steps=np.zeros(0),
        bits=nothing,
        scales=np.zeros(n_scores),
        depth=Depth(),
    )


def with_inputs(student: Student, columns: list[Column], ports: Iterable[int]) -> Student:
    """No sum reads the new inputs yet."""
    for port in ports:
        code, at = columns[port].finest, student.n_inputs
        values = code.of(columns[port].words[: student.signals.shape[1]])
        step = 1 / max(values.std(), 0.1)
        student = replace(
            student,
            codes=[*student.codes, code],
            ports=np.append(student.ports, port),
            signals=np.vstack([student.signals, ((values - values.mean()) * step).astype(np.float32)]),
            weights=np.insert(student.weights, at, 0, axis=1),
            steps=np.insert(student.steps, at, step),
            bits=np.insert(student.bits, at, code.range.bits),
        )
    return student


def with_unit(student: Student, rng: np.random.Generator) -> Student:
    """A soft ReLU along a random direction, which the scores barely read."""
    row, count = student.n_units, student.n_inputs
    source = count + row
    inputs = student.signals[:, :CURVATURE_ROWS]
    weights = np.insert(np.insert(student.weights, row, 0, axis=0), source, 0, axis=1)
    weights[row, :count] = rng.normal(0, count**-0.5, count) @ input_scaling(inputs.T, True)[1].T
    weights[row + 1 :, source] = rng.normal(0, 0.05, len(student.biases))
    curve = np.logaddexp(0, 2 * (np.linspace(-_SPAN, _SPAN, KNOTS) - rng.normal(0, 0.5))) / 2
    return recentred(
        replace(
            student,
            weights=weights,
            knots=np.insert(student.knots, row, curve - curve[KNOTS // 2], axis=0),
            spans=np.insert(student.spans, row, [-_SPAN, _SPAN], axis=0),
            steps=np.insert(student.steps, source, 0.1),
            bits=np.insert(student.bits, source, 5),
            scales=np.insert(student.scales, row, 0),
        )
    )


def fully_connected(student: Student) -> Student:
    """A weight of exactly 0 is not fitted, so each becomes a negligible one."""
    return replace(student, weights=np.where(student.allowed & (student.weights == 0), 1e-9, student.weights))


def with_all_rows(student: Student, columns: list[Column]) -> Student:
    rows = student.signals.shape[1]
    signals = []
    for code, port, step, known in zip(
        student.codes, student.ports, student.steps, student.signals, strict=False
    ):
        values = code.of(columns[port].words) * step
        signals.append(values + (known - values[:rows]).mean())
    return replace(student, signals=np.array(signals, np.float32).reshape(-1, len(columns[0].words)))
