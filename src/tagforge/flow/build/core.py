"""From a problem to the one integer model that is built."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tagforge.checks.twin import Twin, fit_twin
from tagforge.compiler.cost import Cost, estimate
from tagforge.compression.job import Candidate
from tagforge.errors import InputError
from tagforge.flow.build.compress import compressed, uncompressed
from tagforge.flow.build.decisions import core_margins, with_decisions
from tagforge.flow.build.problem import Problem
from tagforge.flow.build.search import Point, acceptable, decide, why_uncompressed
from tagforge.flow.build.size import is_far_too_large, suits_a_twin
from tagforge.flow.build.stage_budget import SharedBudget
from tagforge.ir.model import Model
from tagforge.metrics import Power
from tagforge.options import Options
from tagforge.system.progress import progress
from tagforge.taggers.constituents import joined
from tagforge.target import Target

_MOST_JOININGS = 3


@dataclass(frozen=True)
class Core:
    """`cost` is None for a model too large for a twin, and `twin` until Yosys has seen it."""

    method: str
    model: Model
    cost: Cost | None
    is_compressed: bool = False
    notes: tuple[str, ...] = ()
    twin: Twin | None = None
    search: dict[str, Any] = field(default_factory=dict)


def make_core(problem: Problem, options: Options) -> Core:
    if problem.behind_stage:
        return _staged_core(*problem.behind_stage, options.target)
    return _compressed_core(problem, options) if problem.compress else _uncompressed_core(problem, options)


def _staged_core(inner: Problem, budget: SharedBudget, target: Target) -> Core:
    """Joined, features wait for each other in LUTs. Where those break the limit, the tagger must shrink."""
    options = budget.options
    for _ in range(_MOST_JOININGS):
        tagger = make_core(inner, options)
        model = joined(budget.stage, tagger.model)
        core = replace(tagger, model=model, cost=tagger.cost and _estimate(model, target), twin=None)
        if not (tagger.cost and core.cost and target.max_luts and tagger.is_compressed):
            break
        excess = core.cost.lut - target.max_luts
        if not 0 < excess < tagger.cost.lut:
            break
        options = replace(options, max_luts=tagger.cost.lut - excess)
    return core


def _compressed_core(problem: Problem, options: Options) -> Core:
    rows = problem.validation
    assert rows is not None
    reference = Power(problem.margins(rows.values), rows)
    points = [
        point
        for candidate in progress("Pricing candidates", compressed(problem, options))
        if (point := _point(_priced(candidate, True, problem, options), reference))
    ]
    plain = _plain_rival(problem, options, points)
    if plain and (point := _point(plain, reference)):
        points.append(point)

    search: dict[str, Any] = {"rows": len(rows), "float_validation_auc": round(reference.auc, 5)}
    if plain and not acceptable(points, options):
        search["frontier"] = [point.to_json() | {"chosen": False} for point in points]
        return replace(plain, notes=(*plain.notes, *why_uncompressed(points, options)), search=search)
    chosen, search["rule"], notes = decide(points, options, partial(fit_twin, target=options.target))
    search["frontier"] = [point.to_json() | {"chosen": point is chosen} for point in points]
    if plain and chosen.is_uncompressed:
        notes = (*plain.notes, *why_uncompressed(points, options), *notes)
    return Core(
        chosen.method, chosen.model, chosen.cost, not chosen.is_uncompressed, notes, chosen.twin, search
    )


def _plain_rival(problem: Problem, options: Options, points: list[Point]) -> Core | None:
    """The tagger as it is. It may be missing only where a compressed one can be built."""
    if points and is_far_too_large(problem.tagger):
        return None
    if not (sizes := [point.lut for point in acceptable(points, options)]):
        return _uncompressed_core(problem, options)
    with suppress(InputError):
        # A core has about a LUT or more per term, so a far larger rival is not worth its estimate.
        return _uncompressed_core(problem, options, 4 * (options.max_luts or min(sizes)))
    return None


def _uncompressed_core(problem: Problem, options: Options, most_terms: float = math.inf) -> Core:
    candidate, notes = uncompressed(problem, options)
    return replace(_priced(candidate, False, problem, options, most_terms), notes=notes)


def _priced(
    candidate: Candidate,
    is_compressed: bool,
    problem: Problem,
    options: Options,
    most_terms: float = math.inf,
) -> Core:
    stated = problem.table.jet_definition if problem.table else {}
    model = replace(candidate.model, jet_definition={**stated, **problem.tagger.jet_definition})
    model = with_decisions(model, is_compressed, problem, options)
    cost = _estimate(model, options.target) if suits_a_twin(model, most_terms) else None
    return Core(candidate.method, model, cost, is_compressed)


def _estimate(model: Model, target: Target) -> Cost:
    return estimate(model, target.clock_ns, target.ii, target.budget_cycles)


def _point(core: Core, reference: Power) -> Point | None:
    """None for a core that is too large, or that no longer tags and would fit any budget."""
    if core.cost is None:
        return None
    power = Power(core_margins(core.model, reference.table), reference.table)
    if core.is_compressed and power.auc - 0.5 <= 3 * power.auc_error:
        return None
    kept = power.tail_efficiency / reference.tail_efficiency if reference.tail_efficiency else 1.0
    loss, error = power.loss_from(reference)
    return Point(core.method, core.model, core.cost, power.auc, loss, error, kept, not core.is_compressed)
