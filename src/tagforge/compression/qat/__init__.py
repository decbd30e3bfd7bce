"""Quantization-aware training in QKeras, with every weight, neuron and bit priced in LUTs."""

from collections.abc import Iterator
from dataclasses import replace

from tagforge.compression.job import CompressionJob
from tagforge.compression.qat.course import Course, Stage
from tagforge.compression.qat.student import Student
from tagforge.compression.qat.thinning import rough_luts
from tagforge.ir.model import Model
from tagforge.system.progress import progress
from tagforge.taggers.floats import chain_view

# The most neurons to a layer. The second is tried if the first falls short.
_WIDTHS = (32, 96)
_MOST_FINISHED = 12
_JUDGED_ROWS = 20_000
# In shares of the allowed loss: where thinning ends, and where a candidate is safely within it.
_HOPELESS, _SAFE = 1.5, 0.5
_DEARER_DIGITS = (2, 4)


def models(job: CompressionJob) -> list[Model]:
    network = chain_view(job.teacher)
    assert network is not None
    widest = max((len(layer.biases) for layer in network.layers[:-1]), default=0)
    found = []
    with progress("Quantization-aware training") as bar:
        for width in _WIDTHS:
            course, is_enough = Course(job, width, bar), False
            for model, is_enough in (_near_size if job.max_luts else _near_loss)(job, course):
                found.append(model)
                if is_enough:
                    break
            if is_enough or widest <= width:
                break
    return found


def _near_loss(job: CompressionJob, course: Course) -> Iterator[tuple[Model, bool]]:
    """Ever larger models, each with whether the job needs no larger one."""
    rows = course.rows.rows(slice(_JUDGED_ROWS))

    def shortfall(student: Student) -> float:
        return rows.shortfall(student.margins(student.inputs(rows.words)).T, job.max_auc_loss)

    stages = []
    for stage in course.stages():
        stages.append(stage)
        if shortfall(stage.student) > _HOPELESS:
            break
    for stage in _growing(stages):
        student = course.finish(stage)
        yield student.to_model(job, course.rows), shortfall(student) <= _SAFE


def _near_size(job: CompressionJob, course: Course) -> Iterator[tuple[Model, bool]]:
    assert job.max_luts
    stages = []
    for stage in course.stages():
        stages.append(stage)
        # A finished network takes about four fifths of this count.
        if rough_luts(stage.student) < 0.9 * job.max_luts:
            break
    for stage in _growing(stages):
        model = course.finish(stage).to_model(job, course.rows)
        is_over = job.cost_of(model).lut > job.max_luts
        if is_over:
            for factor in _DEARER_DIGITS:
                yield (
                    course.finish(replace(stage, lut_worth=factor * stage.lut_worth)).to_model(
                        job, course.rows
                    ),
                    False,
                )
        yield model, is_over


def _growing(stages: list[Stage]) -> list[Stage]:
    """From the last stage to the first, in ever longer strides if they are many."""
    stages = stages[::-1]
    if len(stages) <= _MOST_FINISHED:
        return stages
    last, spare = _MOST_FINISHED - 1, len(stages) - _MOST_FINISHED
    return [stages[k + round(spare * (k / last) ** 4)] for k in range(_MOST_FINISHED)]
