"""Quantization-aware training in QKeras, with every weight, neuron and bit priced in LUTs."""

from collections.abc import Iterator
from dataclasses import replace

from tagforge.compression.aim import Aim
from tagforge.compression.job import Candidate, CompressionJob
from tagforge.compression.qat.course import Course, Stage
from tagforge.compression.qat.student import Student
from tagforge.compression.qat.thinning import rough_luts
from tagforge.ir.model import Model
from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatNetwork
from tagforge.training.examples import Examples

# The most neurons to a layer. The second is tried if the first falls short.
_WIDTHS = (32, 96)
_MOST_FINISHED = 12
# In shares of the allowed loss: where thinning ends, and where a candidate is safely within it.
_HOPELESS, _SAFE = 1.0, 0.6
_DEARER_DIGITS = (2, 4)


def candidates(job: CompressionJob) -> list[Candidate]:
    assert isinstance(job.teacher, FloatNetwork)
    widest = max((len(layer.biases) for layer in job.teacher.layers[:-1]), default=0)
    found = []
    with progress("Quantization-aware training") as bar:
        for width in _WIDTHS:
            course, is_enough = Course(job, width, bar), False
            for model, is_enough in (_near_size if job.max_luts else _near_loss)(job, course):
                found.append(Candidate("qat", model))
                if is_enough:
                    break
            if is_enough or widest <= width:
                break
    return found


def _near_loss(job: CompressionJob, course: Course) -> Iterator[tuple[Model, bool]]:
    """Ever larger models, each with whether the job needs no larger one."""
    aim, words = Aim(job), Examples.of(job.validation, job.teacher.n_scores).words(job.ports)

    def shortfall(student: Student) -> float:
        return aim.shortfall(student.margins(student.inputs(words)))

    stages, misses = [], 0
    for stage in course.stages():
        stages.append(stage)
        # The tail is measured on few rows, so one miss may be chance.
        misses = misses + 1 if shortfall(stage.student) > _HOPELESS else 0
        if misses == 3:
            break
    for stage in _growing(stages[: len(stages) - misses + 1]):
        student = course.finish(stage)
        yield student.to_model(job), shortfall(student) <= _SAFE


def _near_size(job: CompressionJob, course: Course) -> Iterator[tuple[Model, bool]]:
    assert job.max_luts
    stages = []
    for stage in course.stages():
        stages.append(stage)
        # A finished network takes about four fifths of this count.
        if rough_luts(stage.student) < 0.9 * job.max_luts:
            break
    for stage in _growing(stages):
        model = course.finish(stage).to_model(job)
        is_over = job.cost_of(model).lut > job.max_luts
        if is_over:
            for factor in _DEARER_DIGITS:
                yield course.finish(replace(stage, lut_worth=factor * stage.lut_worth)).to_model(job), False
        yield model, is_over


def _growing(stages: list[Stage]) -> list[Stage]:
    """From the last stage to the first, in ever longer strides if they are many."""
    stages = stages[::-1]
    if len(stages) <= _MOST_FINISHED:
        return stages
    last, spare = _MOST_FINISHED - 1, len(stages) - _MOST_FINISHED
    return [stages[k + round(spare * (k / last) ** 4)] for k in range(_MOST_FINISHED)]
