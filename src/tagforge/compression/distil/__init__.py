"""Distillation into the smallest cores: trained tables on the ports' own bits, and sums of their entries."""

import json
import math
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from tagforge.compression.distil.descent import Checkpoint, descend
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.search import Search
from tagforge.compression.distil.student import Input, Student
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import Model, values_on
from tagforge.system.cache import remember

# Tables are filled from all rows. The smooth student needs fewer.
_ROWS, _ROWS_FOR_THE_TAIL, _SEARCHED_ROWS = 40_000, 65_536, 12_288
_MOST_INPUTS, _MOST_SCORE_WEIGHTS = (12, 40), 480
# Tables can follow the tail in fewer LUTs than the trees or neurons that a training set expects.
_TABLE_LUTS_FOR_THE_TAIL = 400
_PROBED_ROWS = 1024


def models(job: CompressionJob) -> list[Model]:
    if job.faithful and len(job.ports) > _most_inputs(job):
        return []
    # A trial step that overflows is rejected by its loss. One thread gives the same sums in each run.
    with threadpool_limits(1), np.errstate(over="ignore", invalid="ignore"):
        rows = TrainingSet.of(job, _ROWS, _ROWS_FOR_THE_TAIL, np.random.default_rng(job.seed))
        weighs_tail = (job.max_luts or math.inf) >= _TABLE_LUTS_FOR_THE_TAIL
        rows = replace(rows if weighs_tail else rows.rows(slice(_ROWS)), weighs_tail=weighs_tail)
        if not (inputs := _useful_inputs(job, rows)):
            return []
        pruner = Pruner(inputs, rows.rows(slice(_SEARCHED_ROWS)), 1.0, upstream=job.upstream)
        checkpoints = _trained(job, pruner)
        return Search(job, rows, pruner, checkpoints).run() if checkpoints else []


def _most_inputs(job: CompressionJob) -> int:
    """A step of the fit takes time as the cube of its weights."""
    return int(np.clip(_MOST_SCORE_WEIGHTS // job.teacher.n_scores, *_MOST_INPUTS))


def _useful_inputs(job: CompressionJob, rows: TrainingSet) -> list[Input]:
    values = values_on(job.ports, rows.words[:_PROBED_ROWS])
    margins, influence = job.teacher.margins(values), []
    for port in range(len(job.ports)):
        moved = values.copy()
        moved[:, port] = np.roll(moved[:, port], 1)
        influence.append(np.mean((job.teacher.margins(moved) - margins) ** 2))
    useful = [port for port in np.argsort(influence)[::-1].tolist() if influence[port] > 0][
        : _most_inputs(job)
    ]
    return [
        Input(port, job.ports[port].type.range, rows.words[:, port].copy(), _SEARCHED_ROWS, rows.is_squared)
        for port in sorted(useful)
    ]


def _trained(job: CompressionJob, pruner: Pruner) -> list[Checkpoint]:
    """Students of every size. They do not depend on the budget, so the next build finds them cached."""
    inputs = pruner.inputs

    def stored() -> str:
        found = []
        plain = replace(pruner, rows=replace(pruner.rows, weighs_tail=False))
        for checkpoint in descend(plain, job.faithful, np.random.default_rng([job.seed, 1])):
            student = checkpoint.student
            numbers = [
                own.addresses.options.index(at) for own, at in zip(inputs, student.addresses, strict=True)
            ]
            arrays = (array.tolist() for array in (student.weights, student.knots, student.biases))
            found.append([checkpoint.price, numbers, *arrays])
        return json.dumps(found)

    checkpoints = []
    key = job.teacher, job.ports, job.values, job.weights, job.faithful, job.seed, job.upstream
    for price, numbers, *arrays in json.loads(remember("students", key, stored)):
        addresses = tuple(own.addresses.options[k] for own, k in zip(inputs, numbers, strict=True))
        student = Student(addresses, pruner.positions(addresses), *map(np.array, arrays))
        checkpoints.append(Checkpoint.of(student, replace(pruner, price=price)))
    return checkpoints
