"""The training set, with the codes that could read each of its ports."""

from dataclasses import dataclass

import numpy as np

from tagforge.compression.distil.codes import Column
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import values_on

SEARCH_ROWS = 16_384
_MOST_ROWS = 65_536
_MOST_INPUTS = 40


@dataclass(frozen=True)
class Lesson:
    columns: list[Column]
    useful_ports: list[int]
    targets: TrainingSet
    search_targets: TrainingSet  # the leading rows


def prepare(job: CompressionJob, rng: np.random.Generator) -> Lesson:
    rows = TrainingSet.of(job, 2 * SEARCH_ROWS, _MOST_ROWS, rng)
    values = values_on(job.ports, rows.words[:1024])
    margins, influence = job.teacher.margins(values), []
    for port in range(len(job.ports)):
        moved = values.copy()
        moved[:, port] = np.roll(moved[:, port], 1)
        influence.append(np.mean((job.teacher.margins(moved) - margins) ** 2))
    useful = [port for port in np.argsort(influence)[::-1].tolist() if influence[port] > 0][:_MOST_INPUTS]
    columns = [Column(port.type, row) for port, row in zip(job.ports, rows.words.T.copy(), strict=True)]
    return Lesson(columns, sorted(useful), rows, rows.rows(slice(SEARCH_ROWS)))
