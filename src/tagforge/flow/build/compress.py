"""The candidates for a core: the tagger as it is, and what each compression method makes of it."""

import json
from dataclasses import replace
from importlib import import_module

import numpy as np

from tagforge.compression import projection
from tagforge.compression.job import Candidate, CompressionJob
from tagforge.decisions import prongs
from tagforge.errors import InputError
from tagforge.flow.build.decisions import decision_luts
from tagforge.flow.build.problem import Problem
from tagforge.frontends import QuantizedTagger, Tagger
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.system.cache import remember
from tagforge.system.extras import has_extra, require_extra
from tagforge.taggers import as_is
from tagforge.taggers.constituents import joined
from tagforge.taggers.floats import FloatForest, FloatModel, FloatNetwork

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


def _choose_methods(is_forest: bool, options: Options, preferred: tuple[str, ...]) -> tuple[str, ...]:
    """Those of --method; else the recipe's `preferred`, unless --max-luts opens the field to all."""
    applying = ("prune" if is_forest else "qat", "distil")
    if wrong := [method for method in options.methods if method not in applying]:
        kind = "forest" if is_forest else "network"
        raise InputError(f"--method {wrong[0]} does not compress a {kind}. Choose {' or '.join(applying)}.")
    named = options.methods or (preferred if options.max_luts is None else ())
    if "qat" in named:
        require_extra("networks", "Quantization-aware training")
    return tuple(dict.fromkeys(named)) or tuple(
        method for method in applying if method != "qat" or has_extra("networks")
    )


def compressed(problem: Problem, options: Options) -> list[Candidate]:
    problem, luts = problem.without_extra_ports(), options.max_luts
    assert problem.train is not None and problem.validation is not None
    teacher = _teacher(problem)
    job = CompressionJob(
        name="candidate",
        teacher=teacher,
        ports=problem.ports,
        train=problem.train,
        validation=problem.validation,
        max_luts=luts and max(luts - decision_luts(problem, options), (luts + 1) // 2),
        max_auc_loss=options.allowed_loss,
        max_cycles=options.target.budget_cycles,
        seed=options.seed,
        clock_ns=options.target.clock_ns,
    )
    methods = _choose_methods(isinstance(teacher, FloatForest), options, problem.preferred_methods)
    if isinstance(teacher, FloatNetwork) and teacher.decorrelation:
        found = _decorrelated_candidates(methods, job)
    else:
        found = [candidate for method in methods for candidate in _candidates(method, job)]
    return [Candidate(candidate.method, replace(candidate.model, name=problem.name)) for candidate in found]


def _decorrelated_candidates(methods: tuple[str, ...], job: CompressionJob) -> list[Candidate]:
    stage, rest = projection.split(job)
    found = [candidate for method in methods for candidate in _candidates(method, rest)]
    return [Candidate(kept.method, joined(stage, kept.model)) for kept in projection.shortlist(found, rest)]


def _candidates(method: str, job: CompressionJob) -> list[Candidate]:
    def stored() -> str:
        found = import_module(f"tagforge.compression.{method}").candidates(job)
        return json.dumps([(candidate.method, storage.dumps(candidate.model)) for candidate in found])

    kept = json.loads(remember(method, job, stored))
    return [Candidate(label, storage.loads(text)) for label, text in kept]
