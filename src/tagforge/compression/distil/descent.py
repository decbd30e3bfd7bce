"""One training gives every size: a dense student is pruned at ever higher prices."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tagforge.compression.distil.fitting import fit, recentred
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.student import KNOTS, Input, Student
from tagforge.compression.prices import Array
from tagforge.compression.training_set import TrainingSet
from tagforge.training.scaling import input_scaling

# Each further score has a weight on every source, so fewer units keep the fit as quick.
_UNITS, _UNITS_FOR_CLASSES = 16, 11
_FIRST_PRICE, _PRICE_STEP, _LAST_PRICE = 2.5e-6, 1.7, 0.05
_SQUARED_PRICE_SHARE = 0.01
_MOST_WEIGHTS_TO_PERTURB = 70
_FEWEST_LUTS = 12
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
    luts: float
    loss: float

    @staticmethod
    def of(student: Student, pruner: Pruner) -> "Checkpoint":
        loss, size = pruner.measure(student)
        noise = _NOISE_SHARE * size
        luts = max(size - noise, 1) + pruner.upstream_luts(student.is_read)
        return Checkpoint(student, pruner.price, pruner.haste, luts, loss + pruner.price * noise)

    @cached_property
    def depth(self) -> float:
        """The slowest path, roughly in levels of LUTs."""
        student, n = self.student, self.student.n_inputs
        arrivals = np.array([address.levels + 1 for address in student.addresses] + [0.0] * student.n_units)
        depths = []
        for row, weights in enumerate(student.weights):
            # Each level of adders takes about as long as one LUT more, and halves the terms.
            depths.append(np.log2(np.exp2(arrivals[weights != 0]).sum() + 1))
            if row < student.n_units:
                arrivals[n + row] = depths[-1] + 3
        return float(max(depths))

    def resembles(self, other: "Checkpoint") -> bool:
        pairs = zip(self.student.addresses, other.student.addresses, self.student.is_read, strict=False)
        same_sums = np.array_equal(self.student.weights != 0, other.student.weights != 0)
        # Where no latency binds, other addresses are for polishing to try.
        same_addresses = all(own == theirs for own, theirs, is_read in pairs if is_read)
        return same_sums and (same_addresses or not (self.haste or other.haste))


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


def perturbed(student: Student, pruner: Pruner, may_bend: bool, rng: np.random.Generator) -> Student:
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
    if may_bend and rng.random() < 0.7:
        directions = _bent_directions(student, rows, rng)
        mixture = rng.normal(size=len(directions)) * 0.5 ** np.arange(len(directions))
        student = _with_unit(student, mixture @ directions / np.linalg.norm(mixture), rng)
    student = recentred(fit(student, rows, 6, 0.01))
    student = replace(pruner, price=pruner.price * 0.4).choose_weights(student)
    return pruner.prune(pruner.prune(student))


def trimmed(student: Student, pruner: Pruner, count: int) -> Iterator[Student]:
    """The student without each of its weakest sources, whether that pays at this price or not."""
    for _, sources, smaller in pruner.removals(student)[:count]:
        smaller = fit(smaller.without_dead_units(), pruner.rows, 2)
        yield pruner.choose_weights(pruner.choose_addresses(smaller), sources)


def descend(pruner: Pruner, is_faithful: bool, rng: np.random.Generator) -> Iterator[Checkpoint]:
    """Ever smaller students, with units and without. None, if not even a dense one could be faithful."""
    rows = pruner.rows
    units = _UNITS if len(rows.margins) == 1 else _UNITS_FOR_CLASSES
    for count in (min(units, 2 * len(pruner.inputs) - 2), 0):
        student = _dense_student(pruner.inputs, rows, count, rng)
        # With more classes, or without units, the first prices would keep nearly every weight.
        price = _FIRST_PRICE * len(rows.margins) * (1 if count else 4)
        price *= _SQUARED_PRICE_SHARE if rows.is_squared else 1
        while price < _LAST_PRICE:
            if is_faithful and rows.shortfall(student.forward().margins, 0) > _HOPELESS:
                break
            pruner = replace(pruner, price=price)
            student = pruner.prune(student)
            if (
                student.n_units
                and np.count_nonzero(student.weights) <= _MOST_WEIGHTS_TO_PERTURB
                and not rows.is_squared
            ):
                student = min(student, perturbed(student, pruner, True, rng), key=pruner.objective)
            yield (checkpoint := Checkpoint.of(student, pruner))
            if checkpoint.luts < _FEWEST_LUTS:
                break
            price *= _PRICE_STEP
