"""Fits small integer models to a float tagger, which they imitate without ever seeing a label."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module

import numpy as np

from tagforge.compression.job import Candidate, CompressionJob, Upstream
from tagforge.errors import InputError
from tagforge.ir import storage
from tagforge.system.cache import remember
from tagforge.system.extras import has_extra, require_extra
from tagforge.taggers.floats import FloatForest, FloatModel, FloatNetwork, members_of
from tagforge.taggers.stages import joined

__all__ = ["Candidate", "CompressionJob", "Upstream", "candidates", "choose_methods"]

_MOST_LUTS_FOR_TABLES = 2000
_JUDGED_ROWS = 20_000


def choose_methods(teacher: FloatModel, named: Sequence[str] = ()) -> tuple[str, ...]:
    """Those named, or else all that apply. An ensemble is pruned or retrained from its first member."""
    is_forest = isinstance(members_of(teacher)[0], FloatForest)
    applying = ("prune" if is_forest else "qat", "distil")
    if wrong := [method for method in named if method not in applying]:
        kind = "a forest" if is_forest else "a network"
        raise InputError(f"--method {wrong[0]} does not compress {kind}. Choose {' or '.join(applying)}.")
    if "qat" in named:
        require_extra("networks", "Quantization-aware training")
    return tuple(dict.fromkeys(named)) or tuple(
        method for method in applying if method != "qat" or has_extra("networks")
    )


def candidates(job: CompressionJob, methods: Sequence[str] = ()) -> list[Candidate]:
    """Integer models on the teacher's scale, for the caller to judge. There may be none."""
    if isinstance(job.teacher, FloatNetwork) and job.teacher.graph.decorrelation:
        if job.faithful:
            return []
        from tagforge.compression import projection

        stage, rest = projection.split(job)
        found = projection.shortlist(candidates(rest, methods), rest)
        return [Candidate(kept.method, joined(stage, kept.model)) for kept in found]
    chosen = choose_methods(job.teacher, methods)
    if methods:
        return [candidate for method in chosen for candidate in _made_by(method, job)]
    if isinstance(job.teacher, FloatForest):
        # Only a forest's own trees follow all its steps.
        return candidates(job, ["prune"] if job.faithful else chosen)
    found = _made_by("distil", job)
    # Training takes a minute, and pays only where tables fall short.
    if "qat" in chosen and not job.faithful and not _suffice(found, job):
        found += _made_by("qat", job)
    return found


def _suffice(found: list[Candidate], job: CompressionJob) -> bool:
    from tagforge.compression.training_set import TrainingSet

    if not found or (job.max_luts and job.max_luts <= _MOST_LUTS_FOR_TABLES):
        return bool(found)
    rows = TrainingSet.of(job, 0, _JUDGED_ROWS, np.random.default_rng(job.seed))
    return not job.max_luts and rows.shortfall(rows.margins_of(found[-1].model), job.max_auc_loss) <= 1


def _made_by(method: str, job: CompressionJob) -> list[Candidate]:
    unnamed = replace(job, name="candidate")
    if job.upstream and job.max_luts and method != "distil":
        # The other methods do not choose their ports by price, so they get what all of them leave.
        left = job.max_luts - round(job.upstream_luts(range(len(job.ports))))
        unnamed = replace(unnamed, upstream=(), max_luts=max(left, job.max_luts // 10, 1))

    def stored() -> str:
        models = import_module(f"tagforge.compression.{method}").models(unnamed)
        return json.dumps([storage.dumps(model) for model in models])

    models = map(storage.loads, json.loads(remember(method, unnamed, stored)))
    return [Candidate(method, replace(model, name=job.name)) for model in models]
