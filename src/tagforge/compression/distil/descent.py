"""One training gives every size: a dense student is pruned at ever higher prices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tagforge.compression.distil.fitting import fit, recentred
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.student import KNOTS, Input, Student
from tagforge.compression.distil.timing import Timing
from tagforge.compression.prices import Array
from tagforge.compression.training_set import TrainingSet
from tagforge.training.scaling import input_scaling

# Each further score has a weight on every source, so fewer units keep the fit as quick.
_UNITS, _UNITS_FOR_CLASSES = 16, 11
_FIRST_PRICE, _PRICE_STEP, _LAST_PRICE = 2.5e-6, 1.7, 0.05
_SQUARED_PRICE_SHARE = 0.01
_MOST_WEIGHTS_TO_PERTURB = 70
_FEWEST_LUTS, _FEWEST_QUICK_LUTS = 12, 110
_HASTE, _QUICK_TRIES = 3.0, 3
# In shares of a faithful regressor's error.
_HOPELESS = 4.0
_SPAN = 3.0
# Of a student's size, this share is rounding noise at its worth in LUTs.
_NOISE_SHARE = 0.18


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A student, with estimates of the core that it would become at a price."""

    student: Student
    price: float
    haste: float
    own_luts: float
    upstream_luts: float
    loss: float

    @staticmethod
    def of(student: Student, pruner: Pruner) -> "Checkpoint":
        loss, size = pruner.measure(student)
        noise = _NOISE_SHARE * size
        luts = max(size - noise, 1), pruner.upstream_luts(student.is_read)
        return Checkpoint(student, pruner.price, pruner.haste, *luts, loss + pruner.price * noise)

    @property
    def luts(self) -> float:
        return self.own_luts + self.upstream_luts

    def cycles(self, timing: Timing) -> float:
        student = self.student
        ready = [
            timing.looked_up(timing.addressed(0, own.levels), own.width, 2 ** (own.width - 4), readers)
            for own, readers in zip(
                student.addresses, np.count_nonzero(student.weights, axis=0), strict=False
            )
        ]
        ends = []
        for weights in student.weights:
            ends.append(timing.added([ready[source] for source in np.flatnonzero(weights)]))
            ready.append(timing.through_unit(ends[-1]))
        return timing.cycles(max(ends[student.n_units :]))

    def resembles(self, other: "Checkpoint") -> bool:
        return np.array_equal(self.student.weights != 0, other.student.weights != 0)


def _dense_student(inputs: list[Input], rows: TrainingSet, units: int, rng: np.random.Generator) -> Student:
    """Its inputs start as straight lines, and its units as soft ReLUs."""
    positions = np.array([column.positions[: len(rows)] for column in inputs])
    knots = (np.arange(KNOTS) - positions.mean(axis=1)[:, None]) / (positions.std(axis=1)[:, None] + 1e-3)
    addresses = tuple(column.addresses.options[-1] for column in inputs)
    biases = (rows.margins @ rows.weights).astype(float)
    student = Student(addresses, positions, np.full((len(biases), len(inputs)), 1e-9), knots, biases)
    student = fit(student, rows, 4, 0.01, curves=np.zeros(len(inputs), bool))
    for count in np.diff(np.linspace(0, units, 3).astype(int)):
        for direction in _bent_directions(student, rows, rng)[:count]:
            student = _with_unit(student, direction, rng)
        student = recentred(fit(student, rows, 8, 0.03, curves=np.arange(len(student.knots)) >= len(inputs)))
    return recentred(fit(student, rows, 25 if units and len(rows.margins) == 1 else 4, 0.01))


def _with_unit(student: Student, direction: Array, rng: np.random.Generator) -> Student:
    """One more unit, which the scores barely read. `direction` weighs the inputs to unit variance."""
    row = student.n_units
    weights = np.pad(np.insert(student.weights, row, 0, axis=0), ((0, 0), (0, 1)))
    weights[row, : student.n_inputs] = direction * KNOTS / (2 * _SPAN)
    weights[row + 1 :, -1] = rng.normal(0, 0.05, len(weights) - row - 1)
    curve = np.logaddexp(0, 2 * (np.linspace(-_SPAN, _SPAN, KNOTS) - rng.normal(0, 0.5))) / 2
    knots = np.vstack([student.knots, curve - curve[KNOTS // 2]])
    biases = np.insert(student.biases, row, (KNOTS - 1) / 2)
    return recentred(replace(student, weights=weights, knots=knots, biases=biases))


def _bent_directions(student: Student, rows: TrainingSet, rng: np.random.Generator) -> Array:
    """Mixtures of the inputs in use, first those along which the student's error bends most."""
    trace, read = student.forward(), np.flatnonzero(student.is_read[: student.n_inputs])
    mean, whitening = input_scaling(trace.sources[read].T, True)
    white = np.clip((trace.sources[read].T - mean) @ whitening, -_SPAN, _SPAN)
    errors = rng.normal(size=len(trace.margins)) @ rows.derivatives(trace.margins)[0]
    bends, axes = np.linalg.eigh(white.T @ (white * errors[:, None]))
    directions = np.zeros((len(read), student.n_inputs))
    directions[:, read] = (whitening @ axes[:, np.argsort(-np.abs(bends))]).T
    return directions


def _perturbed(student: Student, pruner: Pruner, rng: np.random.Generator) -> Student:
    """Leave a local optimum: lose a source, offer others, free every weight, and prune again."""
    rows, gone = pruner.rows, tuple[int, ...]()
    if rng.random() < 0.6 and (removals := pruner.removals(student)):
        _, gone, student = removals[min(rng.geometric(0.3), len(removals)) - 1]
        student = student.without_dead_units()
    offered = student.is_read
    dormant = [k for k in np.flatnonzero(~offered) if k not in gone]
    offered[rng.permutation(dormant).astype(int)[: rng.integers(1, 4)]] = True
    weights = np.where(student.allowed & offered & (student.weights == 0), 1e-9, student.weights)
    student = replace(student, weights=weights)
    if rng.random() < 0.7:
        directions = _bent_directions(student, rows, rng)
        mixture = rng.normal(size=len(directions)) * 0.5 ** np.arange(len(directions))
        student = _with_unit(student, mixture @ directions / np.linalg.norm(mixture), rng)
    student = recentred(fit(student, rows, 6, 0.01))
    student = replace(pruner, price=pruner.price * 0.4).choose_weights(student)
    return pruner.prune(pruner.prune(student))


def descend(pruner: Pruner, is_faithful: bool, rng: np.random.Generator) -> Iterator[Checkpoint]:
    """Ever smaller students: with units, without, and with the few short ones that take no further cycle.

    None, if not even a dense one could be faithful.
    """
    rows, scores = pruner.rows, len(pruner.rows.margins)
    units = min(_UNITS if scores == 1 else _UNITS_FOR_CLASSES, 2 * len(pruner.inputs) - 2)
    # With more classes, or without units, the first prices would keep nearly every weight.
    price = _FIRST_PRICE * scores * (_SQUARED_PRICE_SHARE if rows.is_squared else 1)

    def pruned(student: Student, pruner: Pruner, tries: int) -> Iterator[Checkpoint]:
        while pruner.price < _LAST_PRICE:
            if is_faithful and rows.shortfall(student.forward().margins, 0) > _HOPELESS:
                return
            student = pruner.prune(student)
            is_small = np.count_nonzero(student.weights) <= _MOST_WEIGHTS_TO_PERTURB
            for _ in range(
                tries if is_small and not rows.is_squared and (student.n_units or pruner.haste) else 0
            ):
                student = min(student, _perturbed(student, pruner, rng), key=pruner.objective)
            yield (checkpoint := Checkpoint.of(student, pruner))
            if checkpoint.luts < (_FEWEST_QUICK_LUTS if pruner.haste else _FEWEST_LUTS):
                return
            pruner = replace(pruner, price=pruner.price * _PRICE_STEP)

    if units:
        yield from pruned(_dense_student(pruner.inputs, rows, units, rng), replace(pruner, price=price), 1)
    plain = list(pruned(_dense_student(pruner.inputs, rows, 0, rng), replace(pruner, price=4 * price), 0))
    yield from plain
    if units and scores == 1 and not (rows.is_squared or rows.weighs_tail) and len(plain) > 1:
        yield from pruned(plain[1].student, replace(pruner, price=plain[1].price, haste=_HASTE), _QUICK_TRIES)
