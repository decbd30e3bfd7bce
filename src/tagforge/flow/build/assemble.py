"""Fills a new build folder: the model, both designs, and the report of their checks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from tagforge.flow.build.core import make_core
from tagforge.flow.build.describe import describe
from tagforge.flow.build.problem import Problem
from tagforge.flow.build.size import MOST_TERMS, count_terms
from tagforge.flow.check import check_firmware
from tagforge.flow.firmware import write_firmware
from tagforge.options import Options
from tagforge.reports.float_file import save_float_tagger
from tagforge.reports.report import Report
from tagforge.tools.csim import require_compiler

_ROWS_FOR_A_REFUSAL = 4000


def assemble(stage: Path, problem: Problem, options: Options) -> Report:
    # Before the minutes of compression, not after.
    require_compiler()
    core = make_core(problem, options)
    if count_terms(core.model) > MOST_TERMS:
        problem = _with_few_test_rows(problem)
    report = describe(core, problem, options)
    report.given_budget = [name for name in ("budget_ns", "max_luts") if getattr(options, name) is not None]
    save_float_tagger(problem.tagger, stage)
    jets = None if problem.test is None else core.model.to_words(problem.test.values)
    check_firmware(stage, report, write_firmware(stage, core.model, jets, report))
    return report


def _with_few_test_rows(problem: Problem) -> Problem:
    """A model too large to build is also slow to evaluate, and its refusal should not wait for that."""
    test = problem.test
    if test is None or len(test) <= _ROWS_FOR_A_REFUSAL:
        return problem
    rows = np.random.default_rng(0).choice(len(test), _ROWS_FOR_A_REFUSAL, replace=False)
    if test.labels is not None:
        weighted = np.flatnonzero(test.weights > 0)
        rows = np.union1d(rows, weighted[np.unique(test.labels[weighted], return_index=True)[1]])
    note = f"The figures are from a sample of {len(rows):,} of the {len(test):,} test rows."
    return replace(problem, test=test.rows(rows), notes=(*problem.notes, note))
