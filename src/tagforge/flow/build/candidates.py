"""The candidates for a core: the tagger as it is, with shorter words, and compressed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tagforge import compression
from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.errors import InputError
from tagforge.fidelity import Reference, varies
from tagforge.flow.build.constituents import paying_for_features
from tagforge.flow.build.outputs import decision_luts, p_min_of, with_score_types
from tagforge.flow.build.size import is_far_too_large
from tagforge.flow.build.task import Goal, Task, as_on_chip, core_margins, float_margins, random_rows
from tagforge.frontends import QuantizedTagger
from tagforge.ir.model import Model
from tagforge.taggers import as_is
from tagforge.taggers.as_is.ties import keep_ties
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.quantized import teacher_of

AS_IS, KEPT, STORED, ROUNDED = "as-is", "kept", "stored", "rounding"
# Steps of an eighth in a logit cost no AUC to speak of, and keep the prongs' tables of exponentials short.
_LOSSY_PRONG_FRAC = 3
# Tolerances to round to, as shares of the margins' spread.
_COARSER = 2.0 ** np.arange(-6, 2)
_SPREAD_ROWS, _JUDGED_ROWS = 2000, 50_000
_SHARE_OF_LARGE_SPREAD = 1e-4
# An absolute tolerance means little to a model whose scores lie close together.
_MOST_SHARE_OF_SPREAD, _FINER = 0.01, (1, 1 / 4, 1 / 16, 1 / 64)


@dataclass(frozen=True)
class Candidate:
    """An uncompressed one has a `tolerance`: how far from the tagger it may be on quantized inputs.

    It `may_round_otherwise` in some rows if it has float parts between quantizers, or a coarser output type.
    """

    method: str
    model: Model
    tolerance: float | None = None
    notes: tuple[str, ...] = ()
    may_round_otherwise: bool = False


def uncompressed(task: Task) -> Candidate:
    tagger = task.tagger
    if isinstance(tagger, Model):
        return _candidate(task, STORED, tagger, 0.0)
    if isinstance(tagger, QuantizedTagger):
        model, inexact = tagger.convert(task.ports, _name(task), all_inputs(task))
        return _candidate(task, KEPT, model, as_is.TOLERANCE if inexact else 0.0, inexact)
    if p_min_of(task) is not None:
        # Deciding the prongs rounds the scores once more.
        allowed = as_is.TOLERANCE - 2.0 ** -(prongs.MOST_FRAC + 1)
        return _candidate(task, AS_IS, _converted(task, tagger, allowed), as_is.TOLERANCE)
    return _candidate(task, AS_IS, *_faithfully_converted(task, tagger))


def _faithfully_converted(task: Task, tagger: FloatModel) -> tuple[Model, float]:
    """With its tolerance, which is lowered where the model's scores crowd about a threshold."""
    spreads, table = _spreads(task), task.rows.table
    usual = _usual_tolerance(spreads[0])

    def nearest(tolerance: float) -> tuple[Model, float]:
        """No wire is wide enough to hold very large scores to within a small tolerance."""
        try:
            return _converted(task, tagger, tolerance), tolerance
        except InputError:
            if 4 * tolerance > max(usual, _SHARE_OF_LARGE_SPREAD * spreads[-1]):
                raise
        return nearest(4 * tolerance)

    if table is None or is_far_too_large(tagger):
        return nearest(usual)
    # Behind the ports, as no tolerance mends what those do.
    ported = partial(float_margins, keep_ties(tagger, task.ports, all_inputs(task)))
    reference = Reference(ported, as_on_chip(_sample(table, _JUDGED_ROWS), task.ports), tagger.is_classifier)
    for wanted in (usual * share for share in _FINER):
        model, tolerance = nearest(wanted)
        scorer = partial(core_margins, model)
        holds = task.options.as_is or reference.holds_near_thresholds(scorer)
        if tolerance > wanted or (holds and not reference.agreement(scorer).faults(0)):
            break
    return model, tolerance


def _usual_tolerance(spread: float) -> float:
    return min(as_is.TOLERANCE, _MOST_SHARE_OF_SPREAD * spread) or as_is.TOLERANCE


def rounded(task: Task, is_faithful: Callable[[Candidate], bool]) -> Iterator[Candidate]:
    """The tagger's own structure, in a search for the shortest words that are still faithful."""
    assert isinstance(task.tagger, FloatModel)
    spread = _spreads(task)[0]
    tolerances = [tolerance for tolerance in _COARSER * spread if tolerance > 1.5 * _usual_tolerance(spread)]
    while tolerances:
        middle = len(tolerances) // 2
        try:
            candidate = _candidate(task, ROUNDED, _converted(task, task.tagger, tolerances[middle]))
        except InputError:
            # Its words are too long. Whether the tagger can be built at all is for `uncompressed` to say.
            return
        if is_faithful(candidate):
            yield candidate
            tolerances = tolerances[middle + 1 :]
        else:
            tolerances = tolerances[:middle]


def compressed(task: Task) -> list[Candidate]:
    """Compression is given no labels, so it can only imitate."""
    options, training, luts = task.options, task.rows.training, task.options.max_luts
    assert training is not None and not isinstance(task.tagger, Model)
    job = compression.CompressionJob(
        name=_name(task),
        teacher=teacher_of(task.tagger),
        ports=task.ports,
        values=training.columns(task.tagger.features),
        weights=np.abs(training.weights),
        faithful=task.goal is Goal.FAITHFUL,
        max_luts=luts and max(luts - decision_luts(task), (luts + 1) // 2),
        max_auc_loss=options.allowed_loss,
        target=options.target,
        seed=options.seed,
    )
    if task.extractor:
        job = paying_for_features(job, task.extractor, options)
    return [
        _candidate(task, made.method, made.model) for made in compression.candidates(job, options.methods)
    ]


def _candidate(
    task: Task, method: str, model: Model, tolerance: float | None = None, notes: tuple[str, ...] = ()
) -> Candidate:
    """With its scores as they will leave the core, so that what is judged is what is built."""
    stated = task.rows.table.jet_definition if task.rows.table else {}
    model = replace(model, name=_name(task), jet_definition={**stated, **task.tagger.jet_definition})
    if p_min_of(task) is not None and method not in (KEPT, STORED):
        is_lossy = tolerance is None and task.goal is not Goal.FAITHFUL
        model = prongs.with_coarser_scores(model, _LOSSY_PRONG_FRAC if is_lossy else prongs.MOST_FRAC)
    typed, changes = with_score_types(model, task)
    return Candidate(method, typed, tolerance, (*notes, *changes), bool(notes or changes))


def _name(task: Task) -> str:
    assert task.options.name is not None
    return task.options.name


def _converted(task: Task, tagger: FloatModel, tolerance: float) -> Model:
    return as_is.convert(tagger, task.ports, _name(task), all_inputs(task), tolerance)


def _spreads(task: Task) -> list[float]:
    """Of the scores that vary, in rising order."""
    table = task.rows.table
    margins = task.margins(_sample(table, _SPREAD_ROWS) if table else random_rows(task.ports, _SPREAD_ROWS))
    spreads = margins.std(axis=0)
    return sorted(spreads[varies(spreads, margins)].tolist()) or [0.0]


def _sample(rows: Dataset, most: int) -> Dataset:
    """Weighted rows only, since they alone are judged."""
    weighted = np.flatnonzero(rows.weights)
    return rows.rows(weighted[:: -(-len(weighted) // most)])


def all_inputs(task: Task) -> Dataset | None:
    """Word lengths are measured on inputs, and must hold on those of --test-data too."""
    rows = task.rows
    if rows.table is None:
        return None
    parts = (rows.table, rows.test) if rows.test and rows.is_test_apart else (rows.table,)
    values = np.concatenate([part.columns(task.tagger.features) for part in parts])
    return Dataset(task.tagger.features, values, None, np.ones(len(values)))
