"""The candidates for a core: the tagger as it is, and what each compression method makes of it."""

from dataclasses import replace

import numpy as np

from tagforge.compression import candidates
from tagforge.compression.job import Candidate, CompressionJob
from tagforge.decisions import prongs
from tagforge.flow.build.decisions import decision_luts
from tagforge.flow.build.problem import Problem
from tagforge.frontends import QuantizedTagger, Tagger
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatModel

AS_IS, KEPT, STORED = "as-is", "kept", "stored"


def uncompressed(problem: Problem, options: Options) -> tuple[Candidate, tuple[str, ...]]:
    """With notes on whatever of a quantized tagger is not kept bit for bit."""
    problem = problem.without_extra_ports()
    if isinstance(problem.tagger, Model):
        return Candidate(STORED, replace(problem.tagger, name=problem.name)), ()
    assert isinstance(problem.tagger, Tagger)
    rows = problem.table
    if rows is not None and problem.test is not None and problem.test is not rows:
        # Word lengths are measured on inputs, and must hold on those of --test-data too.
        values = np.concatenate([rows.values, problem.test.values])
        rows = replace(rows, values=values, labels=None, weights=np.ones(len(values)))
    if isinstance(problem.tagger, QuantizedTagger):
        model, notes = problem.tagger.convert(problem.ports, problem.name, rows)
        return Candidate(KEPT, model), notes
    # Deciding the prongs rounds the scores once more.
    tolerance = as_is.TOLERANCE - (problem.p_min(options) is not None) * 2.0 ** -(prongs.MOST_FRAC + 1)
    return Candidate(AS_IS, as_is.convert(problem.tagger, problem.ports, problem.name, rows, tolerance)), ()


def _teacher(problem: Problem) -> FloatModel:
    assert isinstance(problem.tagger, Tagger)
    return problem.tagger.float_model if isinstance(problem.tagger, QuantizedTagger) else problem.tagger


def compressed(problem: Problem, options: Options) -> list[Candidate]:
    problem, luts = problem.without_extra_ports(), options.max_luts
    assert problem.train is not None and problem.validation is not None
    teacher = _teacher(problem)
    job = CompressionJob(
        name=problem.name,
        teacher=teacher,
        ports=problem.ports,
        values=problem.train.values,
        weights=problem.train.weights,
        faithful=False,
        max_luts=luts and max(luts - decision_luts(problem, options), (luts + 1) // 2),
        max_auc_loss=options.allowed_loss,
        max_cycles=options.target.budget_cycles,
        seed=options.seed,
        clock_ns=options.target.clock_ns,
    )
    return candidates(job, options.methods or (problem.preferred_methods if luts is None else ()))
