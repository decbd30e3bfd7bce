"""Finished students, and which of them the job wants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tagforge.compression.distil.fitting import fit, loss
from tagforge.compression.distil.growing import with_all_rows
from tagforge.compression.distil.lesson import Lesson
from tagforge.compression.distil.rounding import rounded
from tagforge.compression.distil.sketches import Sketch
from tagforge.compression.distil.tabulating import tabulate
from tagforge.compression.job import CompressionJob
from tagforge.ir.model import Model

SURVEY_STEP = 1.3
# In nats. Rounding at a high price can throw a student so far off that its sums overflow.
_RUINOUS_LOSS = 1.0
# The final choice must pass the allowed loss by a margin.
_SAFE_SHARE_OF_LOSS = 0.7


@dataclass(frozen=True, eq=False)
class Core:
    sketch: Sketch
    model: Model
    luts: int
    cycles: int
    loss: float
    shortfall: float

    def beats(self, other: "Core") -> bool:
        return self.luts <= other.luts and self.cycles <= other.cycles and self.loss < other.loss


class Judge:
    def __init__(self, job: CompressionJob, lesson: Lesson) -> None:
        self._job, self._lesson = job, lesson

    def finish(self, sketch: Sketch, rng: np.random.Generator) -> Iterator[Core]:
        job, lesson, rows = self._job, self._lesson, self._lesson.targets
        gain = lesson.search_targets.gain(sketch.student.forward().margins)
        sharp, few = rows.sharpened(gain), lesson.search_targets.sharpened(gain)
        student = rounded(fit(sketch.student, few, 2), few, sketch.price, rng)
        student = student and with_all_rows(student, lesson.columns)
        if student and loss(student, rows) < sketch.loss + _RUINOUS_LOSS:
            circuit = tabulate(fit(student, sharp, 2), lesson.columns, sharp, sketch.price)
            model = circuit.to_model(job, rows)
            margins = (np.ldexp(model.to_values(model.evaluate(rows.words)), -rows.exponent) - rows.centre).T
            model = replace(circuit, biases=circuit.biases + rows.offsets(margins)).to_model(job, rows)
            cost, shortfall = job.cost_of(model), rows.shortfall(margins, job.max_auc_loss)
            yield Core(
                sketch, model, max(cost.lut, 1), cost.latency_cycles, rows.loss(margins / gain), shortfall
            )

    def in_time(self, cores: list[Core]) -> list[Core]:
        """Failing any, the fastest."""
        most_cycles = max(self._job.max_cycles, min(core.cycles for core in cores))
        return [core for core in cores if core.cycles <= most_cycles]

    def focus(self, cores: list[Core]) -> tuple[Core, float]:
        """The core that comes nearest to what the job wants, and the LUTs to aim for."""
        if most_luts := self._job.max_luts:
            room = max(most_luts * SURVEY_STEP, min(core.luts for core in cores))
            best = max((core for core in cores if core.luts <= room), key=lambda core: -core.loss)
            largest = max(core.luts for core in cores if core.sketch.family == best.sketch.family)
            return best, min(most_luts, largest * SURVEY_STEP)
        if smallest := self._smallest_enough(cores):
            return smallest, smallest.luts
        best = max(cores, key=lambda core: -core.loss)
        return best, best.luts * SURVEY_STEP

    def offered(self, cores: list[Core]) -> list[Core]:
        return [core for core in cores if not any(other.beats(core) for other in cores)]

    def _smallest_enough(self, cores: list[Core]) -> Core | None:
        strong = [core for core in cores if core.shortfall <= _SAFE_SHARE_OF_LOSS]
        return min(strong, key=lambda core: core.luts, default=None)
