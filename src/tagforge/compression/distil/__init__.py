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
_ROWS, _SEARCHED_ROWS = 65_536, 12_288
_MOST_INPUTS, _MOST_SCORE_WEIGHTS = (12, 40), 480
# A smaller core cannot follow the tail, and would only lose AUC by trying.
_LUTS_FOR_THE_TAIL = 800
_PROBED_ROWS = 1024
_UPSTREAM_SHARE = 0.9


def models(job: CompressionJob) -> list[Model]:
    if job.faithful and len(job.ports) > _most_inputs(job):
        return []
    # A trial step that overflows is rejected by its loss. One thread gives the same sums everywhere.
    with threadpool_limits(1), np.errstate(over="ignore", invalid="ignore"):
        most = _ROWS if job.teacher.n_scores == 1 else _ROWS // 3
        rows = TrainingSet.of(job, 2 * most // 3, most, np.random.default_rng(job.seed))
        own_luts = (job.max_luts or math.inf) - job.upstream_luts(range(len(job.ports)))
        rows = replace(rows, weighs_tail=own_luts >= _LUTS_FOR_THE_TAIL)
        if not (inputs := _useful_inputs(job, rows)):
            return []
        pruner = Pruner(inputs, rows.rows(slice(_SEARCHED_ROWS)), 1.0, 0.0, job.upstream, _upstream_room(job))
        checkpoints = _trained(job, pruner)
        return Search(job, rows, pruner, checkpoints).run() if checkpoints else []


def _upstream_room(job: CompressionJob) -> float:
    return _UPSTREAM_SHARE * job.max_luts if job.upstream and job.max_luts else math.inf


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
    useful = [
        port
        for port in np.argsort(influence)[::-1].tolist()
        if influence[port] > 0 and job.upstream_luts([port]) <= _upstream_room(job)
    ][: _most_inputs(job)]
    return [
        Input(port, job.ports[port].type.range, rows.words[:, port].copy(), _SEARCHED_ROWS, rows.is_squared)
        for port in sorted(useful)
    ]


def _trained(job: CompressionJob, pruner: Pruner) -> list[Checkpoint]:
    """Students of every size. Most budgets share them, so they are cached."""
    inputs = pruner.inputs

    def stored() -> str:
        found = []
        for checkpoint in descend(pruner, job.faithful, np.random.default_rng([job.seed, 1])):
            student = checkpoint.student
            numbers = [
                own.addresses.options.index(at) for own, at in zip(inputs, student.addresses, strict=True)
            ]
            arrays = (array.tolist() for array in (student.weights, student.knots, student.biases))
            found.append([checkpoint.price, checkpoint.haste, numbers, *arrays])
        return json.dumps(found)

    checkpoints = []
    key = job.teacher, job.ports, job.values, job.weights, job.faithful, job.seed, job.upstream
    text = remember(
        "students", (key, len(pruner.rows), pruner.rows.weighs_tail, pruner.most_upstream_luts), stored
    )
    for price, haste, numbers, *arrays in json.loads(text):
        addresses = tuple(own.addresses.options[k] for own, k in zip(inputs, numbers, strict=True))
        student = Student(addresses, pruner.positions(addresses), *map(np.array, arrays))
        checkpoints.append(Checkpoint.of(student, replace(pruner, price=price, haste=haste)))
    return checkpoints
