"""Students before rounding, and the moves that search among them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tagforge.compression.distil import growing, thinning
from tagforge.compression.distil.depth import Depth
from tagforge.compression.distil.fitting import fit, recentred, sum_gains
from tagforge.compression.distil.lesson import Lesson
from tagforge.compression.distil.student import Student

_FIRST_PRICE = 2e-6
_LAST_PRICE = 0.1
_PRICE_STEP = 1.5
_SMALLEST_SIZE = 30


@dataclass(frozen=True, eq=False)
class Sketch:
    student: Student
    price: float
    size: float
    loss: float

    @staticmethod
    def of(student: Student, lesson: Lesson, price: float) -> "Sketch":
        targets = lesson.search_targets
        size = thinning.size(student, sum_gains(student, targets), price)
        return Sketch(student, price, size, thinning.penalised_loss(student, student.forward(), targets))

    @property
    def is_linear(self) -> bool:
        """Without units a core is a cycle or two faster."""
        return self.student.n_units == 0

    @property
    def family(self) -> tuple[bool, Depth]:
        """Sketches of one family have about the same latency."""
        return self.is_linear, self.student.depth


def descend(lesson: Lesson, units: int, rng: np.random.Generator) -> Iterator[Sketch]:
    """Train a dense student, then raise the price until it is small."""
    targets = lesson.search_targets
    student = growing.blank_student(*targets.margins.shape)
    student = growing.with_inputs(student, lesson.columns, lesson.useful_ports)
    for _ in range(units):
        student = growing.with_unit(student, rng)
    student = growing.fully_connected(student)
    for damping in (0.1, 0.01, 0.01, 0.01):
        student = recentred(fit(student, targets, 8, damping))
    price = _FIRST_PRICE
    while price < _LAST_PRICE:
        student = thinning.thin(student, lesson.columns, targets, price)
        if not student.n_inputs:
            return
        sketch = Sketch.of(student, lesson, price)
        yield sketch
        if sketch.size < _SMALLEST_SIZE:
            return
        price *= _PRICE_STEP


def shake(sketch: Sketch, lesson: Lesson, price: float, rng: np.random.Generator) -> Iterator[Sketch]:
    """Leave a local optimum: offer other inputs and units, free every weight, and thin again."""
    student, targets = sketch.student, lesson.search_targets
    if rng.random() < 0.5 and student.n_inputs > 2:
        student = student.copy()
        student.weights[:, rng.integers(student.weights.shape[1])] = 0
        student = student.without_dead_sources()
    unused = np.setdiff1d(lesson.useful_ports, student.ports)
    student = growing.with_inputs(student, lesson.columns, rng.permutation(unused)[: rng.integers(1, 5)])
    for _ in range(0 if sketch.is_linear else rng.integers(3)):
        student = growing.with_unit(student, rng)
    student = recentred(fit(growing.fully_connected(student), targets, 10, 0.01))
    for share in (0.3, 0.6, 1.0):
        student = thinning.thin(student, lesson.columns, targets, share * price, rounds=1 + (share == 1))
        if not student.n_inputs:
            return
        yield Sketch.of(student, lesson, share * price)


def flattened(sketch: Sketch, lesson: Lesson, depth: Depth) -> Iterator[Sketch]:
    student = replace(sketch.student, depth=depth)
    student = thinning.thin(student, lesson.columns, lesson.search_targets, sketch.price)
    if student.n_inputs:
        yield Sketch.of(student, lesson, sketch.price)


def repriced(sketch: Sketch, lesson: Lesson, price: float) -> Sketch:
    student = thinning.retune(sketch.student, lesson.columns, lesson.search_targets, price)
    return Sketch.of(student, lesson, price) if student.n_inputs else sketch


def frontier(sketches: Sequence[Sketch], size_step: float) -> list[Sketch]:
    """From the largest down, those that no smaller one beats, at least `size_step` apart."""
    best: list[Sketch] = []
    for sketch in sorted(sketches, key=lambda sketch: sketch.size):
        if not best or sketch.loss < best[-1].loss:
            best.append(sketch)
    spaced = best[-1:]
    for sketch in reversed(best):
        if sketch.size * size_step < spaced[-1].size:
            spaced.append(sketch)
    return spaced


def price_at(sketches: Sequence[Sketch], size: float) -> float:
    """The price at which sketches of about this size arise."""
    distances = np.log([sketch.size / size for sketch in sketches])
    prices = np.log([sketch.price for sketch in sketches]) + distances
    return float(np.exp(np.average(prices, weights=np.exp(-6 * np.abs(distances)))))


def ranked(sketches: Sequence[Sketch], size: float) -> list[Sketch]:
    """By the loss that each could reach at this size, which worsens with the distance to go."""
    price = price_at(sketches, size)

    def reachable(sketch: Sketch) -> float:
        excess = sketch.size - size
        return sketch.loss + price * (excess + 2.5 * excess**2 / size)

    return sorted(sketches, key=reachable)
