"""Finished students, and which of them the job wants."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tagforge.compression.distil.fitting import fit, loss
from tagforge.compression.distil.growing import with_all_rows
from tagforge.compression.distil.lesson import Lesson
from tagforge.compression.distil.probe import Probe
from tagforge.compression.distil.rounding import rounded
from tagforge.compression.distil.sketches import Sketch
from tagforge.compression.distil.tabulating import tabulate
from tagforge.compression.job import CompressionJob
from tagforge.ir.model import Model
from tagforge.metrics import KEPT_TAIL_EFFICIENCY, Power

SURVEY_STEP = 1.3
# Real signals are narrower than the probe's kinds, so on those nothing may be lost.
_LEAST_KEPT = 1.0
_KEPT_SCATTER = 0.02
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
    auc: float
    tail: float
    least_kept: float

    def beats(self, other: "Core") -> bool:
        costs_no_more = self.luts <= other.luts and self.cycles <= other.cycles
        keeps_as_much = self.tail >= other.tail and self.least_kept >= min(other.least_kept, _LEAST_KEPT)
        return costs_no_more and keeps_as_much and self.auc > other.auc


class Judge:
    def __init__(self, job: CompressionJob, lesson: Lesson, rng: np.random.Generator) -> None:
        self._job, self._lesson = job, lesson
        self._probe = None if job.max_luts else Probe(job, lesson, rng)
        self._teacher = Power(job.teacher.margins(job.validation.values), job.validation)

    def finish(self, sketch: Sketch, rng: np.random.Generator) -> Iterator[Core]:
        job, lesson = self._job, self._lesson
        student = rounded(sketch.student, lesson.search_targets, sketch.price, rng)
        student = student and with_all_rows(student, lesson.columns)
        if student and loss(student, lesson.targets) < sketch.loss + _RUINOUS_LOSS:
            student = fit(student, lesson.targets, 2)
            model = tabulate(student, lesson.columns, lesson.targets, sketch.price).to_model(job)
            cost, power = job.cost_of(model), Power(model.predict(job.validation.values), job.validation)
            least_kept = self._probe.least_kept(model) if self._probe else 1.0
            yield Core(
                sketch,
                model,
                max(cost.lut, 1),
                cost.latency_cycles,
                power.auc,
                power.tail_efficiency,
                least_kept,
            )

    def in_time(self, cores: list[Core]) -> list[Core]:
        """Failing any, the fastest."""
        most_cycles = max(self._job.max_cycles, min(core.cycles for core in cores))
        return [core for core in cores if core.cycles <= most_cycles]

    def focus(self, cores: list[Core]) -> tuple[Core, float]:
        """The core that comes nearest to what the job wants, and the LUTs to aim for."""
        if most_luts := self._job.max_luts:
            room = max(most_luts * SURVEY_STEP, min(core.luts for core in cores))
            best = max((core for core in cores if core.luts <= room), key=lambda core: core.auc)
            largest = max(core.luts for core in cores if core.sketch.family == best.sketch.family)
            return best, min(most_luts, largest * SURVEY_STEP)
        if smallest := self._smallest_enough(cores):
            return smallest, smallest.luts
        best = max(cores, key=lambda core: core.auc)
        return best, best.luts * SURVEY_STEP

    def offered(self, cores: list[Core]) -> list[Core]:
        """Where the smallest will be built, none that would be chosen for having given up a kind of jet."""
        if not self._job.max_luts and (smallest := self._smallest_enough(self.in_time(cores))):
            least_auc = self._teacher.auc - self._job.max_auc_loss
            least_kept = min(smallest.least_kept, _LEAST_KEPT)
            cores = [
                core
                for core in cores
                if core.luts > smallest.luts or core.auc < least_auc or core.least_kept >= least_kept
            ]
        return [core for core in cores if not any(other.beats(core) for other in cores)]

    def _smallest_enough(self, cores: list[Core]) -> Core | None:
        """With the teacher's power, also on each kind of jet or as nearly as any core has."""
        least_auc = self._teacher.auc - _SAFE_SHARE_OF_LOSS * self._job.max_auc_loss
        least_tail = KEPT_TAIL_EFFICIENCY * self._teacher.tail_efficiency
        strong = [core for core in cores if core.auc >= least_auc and core.tail >= least_tail]
        least_kept = min(_LEAST_KEPT, max((core.least_kept for core in strong), default=0) - _KEPT_SCATTER)
        generic = [core for core in strong if core.least_kept >= least_kept]
        return min(generic, key=lambda core: core.luts, default=None)
