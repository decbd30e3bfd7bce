"""Surveys all sizes, then spends the search's effort where the job's limits lie."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from tagforge.compression.distil import sketches
from tagforge.compression.distil.cores import SURVEY_STEP, Core, Judge
from tagforge.compression.distil.depth import SHALLOW, SHALLOW_LINEAR
from tagforge.compression.distil.lesson import prepare
from tagforge.compression.distil.sketches import Sketch
from tagforge.compression.job import CompressionJob
from tagforge.ir.model import Model
from tagforge.system.progress import progress

Item = TypeVar("Item")
Made = TypeVar("Made")

# Fixed, not the machine's count, so that a seed gives the same core everywhere.
_WORKERS = 2
_FEWEST_UNITS, _MOST_UNITS = 9, 24
_LUTS_PER_UNIT = 100
_MOST_UNITS_FOR_CLASSES = 6
# Rounding scatters both size and latency, so cores are made for several shares of the LUTs wanted.
_SHARES = (1.0, 0.97, 0.93, 0.88, 0.80)
# Shaking takes time in proportion to the size, and gains least on large cores.
_SHAKEN_SIZE = 16_000
_MOST_SHAKES = 40


def models(job: CompressionJob) -> list[Model]:
    pool = ThreadPoolExecutor(_WORKERS)
    try:
        with threadpool_limits(1):
            return [core.model for core in _Search(job, pool).run()]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _Search:
    def __init__(self, job: CompressionJob, pool: ThreadPoolExecutor) -> None:
        self.job, self.pool = job, pool
        self.rng = np.random.default_rng(job.seed)
        self.lesson = prepare(job, self.rng)
        self.judge = Judge(job, self.lesson)

    def run(self) -> list[Core]:
        found, cores = self._survey() if self.lesson.useful_ports else ([], [])
        if not cores:
            return []
        nearest, luts = self.judge.focus(self.judge.in_time(cores))
        family = [sketch for sketch in found if sketch.family == nearest.sketch.family]
        size_per_lut = nearest.sketch.size / nearest.luts
        rounds = min(int(_SHAKEN_SIZE / (luts * size_per_lut + 100)), _MOST_SHAKES)
        for _ in progress("Distilling", range(rounds if self.job.max_luts else rounds // 5)):
            family += self._shaken(family, luts * size_per_lut)
        for share in progress("Rounding", _SHARES):
            if fitted := self._fitted(family, share * luts, size_per_lut):
                cores += fitted
                size_per_lut = sum(core.sketch.size for core in fitted) / sum(core.luts for core in fitted)
        return self.judge.offered(cores)

    def _each(
        self, work: Callable[[Item, np.random.Generator], Iterable[Made]], items: list[Item]
    ) -> list[Made]:
        """In parallel, yet in a fixed order and each with its own random numbers."""

        # A trial step that overflows is rejected by its loss.
        @np.errstate(over="ignore", invalid="ignore")
        def batch_of(item: Item, rng: np.random.Generator) -> list[Made]:
            return list(work(item, rng))

        batches = self.pool.map(batch_of, items, self.rng.spawn(len(items)))
        return [made for batch in batches for made in batch]

    def _survey(self) -> tuple[list[Sketch], list[Core]]:
        units = min(max((self.job.max_luts or 0) // _LUTS_PER_UNIT, _FEWEST_UNITS), _MOST_UNITS)
        units += min(self.job.teacher.n_scores - 1, _MOST_UNITS_FOR_CLASSES)
        found = self._each(
            lambda count, rng: sketches.descend(self.lesson, count, rng), [units, units - 2, 0]
        )
        kinds = ([sketch for sketch in found if sketch.is_linear == is_linear] for is_linear in (False, True))
        spaced = [sketch for kind in kinds for sketch in sketches.frontier(kind, SURVEY_STEP)]
        cores = self._each(self.judge.finish, spaced)
        if cores and self.judge.focus(cores)[0].cycles > self.job.max_cycles:
            shallow = self._flattened(cores)
            return found + shallow, cores + self._each(self.judge.finish, shallow)
        return found, cores

    def _flattened(self, cores: list[Core]) -> list[Sketch]:
        """Shallower forms of the largest surveyed cores that are not far beyond the LUTs wanted."""
        room = self.judge.focus(cores)[1] * SURVEY_STEP**2
        near = [core.sketch for core in sorted(cores, key=lambda core: -core.luts) if core.luts <= room]
        trials = [
            *product([sketch for sketch in near if not sketch.is_linear][:3], SHALLOW),
            *product([sketch for sketch in near if sketch.is_linear][:3], SHALLOW_LINEAR),
        ]
        return self._each(lambda trial, _: sketches.flattened(trial[0], self.lesson, trial[1]), trials)

    def _shaken(self, family: list[Sketch], size: float) -> list[Sketch]:
        order, price = sketches.ranked(family, size), sketches.price_at(family, size)

        def work(sketch: Sketch, rng: np.random.Generator) -> Iterable[Sketch]:
            wanted = price * np.clip((sketch.size / size) ** 2, 0.25, 4) * rng.lognormal(0, 0.25)
            return sketches.shake(sketch, self.lesson, wanted, rng)

        return self._each(work, [order[0], order[min(self.rng.geometric(0.3), len(order)) - 1]])

    def _fitted(self, family: list[Sketch], luts: float, size_per_lut: float) -> list[Core]:
        """The most promising sketches, each rounded at a price that brings it close to so many LUTs."""

        def work(sketch: Sketch, rng: np.random.Generator) -> Iterator[Core]:
            excess = sketch.size / size_per_lut / luts
            for _ in range(2 if self.job.max_luts else 1):
                sketch = sketches.repriced(sketch, self.lesson, sketch.price * np.clip(excess**4, 0.4, 2.5))
                for core in self.judge.finish(sketch, rng):
                    excess = core.luts / luts
                    yield core

        return self._each(work, sketches.ranked(family, luts * size_per_lut)[:_WORKERS])
