"""Quantization-aware training in QKeras, with every weight, neuron and bit priced in LUTs."""

from collections.abc import Iterator
from dataclasses import replace

from tagforge.compression.job import CompressionJob
from tagforge.compression.qat.pruning import rough_luts
from tagforge.compression.qat.student import Student
from tagforge.compression.qat.trainer import Checkpoint, Trainer
from tagforge.ir.model import Model
from tagforge.system.progress import progress
from tagforge.taggers.floats import chain_view

# The most neurons to a layer. The second is tried if the first falls short.
_WIDTHS = (32, 96)
_MOST_FINISHED = 12
_JUDGED_ROWS = 20_000
# In shares of the allowed loss: where pruning ends, and where a candidate is safely within it.
_HOPELESS, _SAFE = 1.5, 0.5
_DEARER_DIGITS = (2, 4)


def models(job: CompressionJob) -> list[Model]:
    network = chain_view(job.teacher)
    widest = max((len(layer.biases) for layer in network.layers[:-1]), default=0) if network else _WIDTHS[-1]
    found = []
    with progress("Quantization-aware training") as bar:
        for width in _WIDTHS:
            trainer, is_enough = Trainer(job, width, bar), False
            for model, is_enough in (_near_size if job.max_luts else _near_loss)(job, trainer):
                found.append(model)
                if is_enough:
                    break
            if is_enough or widest <= width:
                break
    return found


def _near_loss(job: CompressionJob, trainer: Trainer) -> Iterator[tuple[Model, bool]]:
    """Ever larger models, each with whether the job needs no larger one."""
    rows = trainer.rows.rows(slice(_JUDGED_ROWS))

    def shortfall(student: Student) -> float:
        return rows.shortfall(student.margins(student.inputs(rows.words)).T, job.max_auc_loss)

    checkpoints = []
    for checkpoint in trainer.checkpoints():
        checkpoints.append(checkpoint)
        if shortfall(checkpoint.student) > _HOPELESS:
            break
    for checkpoint in _growing(checkpoints):
        student = trainer.finish(checkpoint)
        yield student.to_model(job, trainer.rows), shortfall(student) <= _SAFE


def _near_size(job: CompressionJob, trainer: Trainer) -> Iterator[tuple[Model, bool]]:
    assert job.max_luts
    checkpoints = []
    for checkpoint in trainer.checkpoints():
        checkpoints.append(checkpoint)
        # A finished network takes about four fifths of this count.
        if rough_luts(checkpoint.student) < 0.9 * job.max_luts:
            break
    for checkpoint in _growing(checkpoints):
        model = trainer.finish(checkpoint).to_model(job, trainer.rows)
        is_over = job.cost_of(model).lut > job.max_luts
        if is_over:
            for factor in _DEARER_DIGITS:
                leaner = trainer.finish(replace(checkpoint, price=factor * checkpoint.price))
                yield leaner.to_model(job, trainer.rows), False
        yield model, is_over


def _growing(checkpoints: list[Checkpoint]) -> list[Checkpoint]:
    """From the last checkpoint to the first, in ever longer strides if they are many."""
    checkpoints = checkpoints[::-1]
    if len(checkpoints) <= _MOST_FINISHED:
        return checkpoints
    last, spare = _MOST_FINISHED - 1, len(checkpoints) - _MOST_FINISHED
    return [checkpoints[k + round(spare * (k / last) ** 4)] for k in range(_MOST_FINISHED)]
