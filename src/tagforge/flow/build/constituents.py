"""A core that takes constituents: the circuit that computes its features, and its share of the budget."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagforge.compiler.cost import Cost, core_cost
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.build.choice import Core, choose_core, cost_of
from tagforge.flow.build.task import Rows, Task
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.taggers.constituents import Grade, feature_stage, features_of, grades, joined
from tagforge.taggers.recipes import Recipe
from tagforge.target import Target

_FEWEST_CYCLES = 5
# Of the tagger. Below the second, fewer features are the better trade; beyond the third, it gains nothing.
_FEWEST_LUTS, _FAIR_LUTS, _MOST_LUTS = 150, 350, 2400
# Joined, some features wait longer for the others than they do alone.
_SPARE_LUTS = 50
_MOST_JOININGS = 3


def share_budget(recipe: Recipe, options: Options, notes: list[str]) -> tuple[Model, Options]:
    """The strongest features that leave room for a tagger, or else the smallest, and the tagger's options."""
    if options.input_types:
        raise InputError("Constituents come in the Level-1 formats, which are fixed. Leave out --input-type.")
    assert recipe.constituents is not None
    if recipe.features:
        _require_computed(recipe.name, recipe.features, feature_stage(recipe.constituents))
    target = options.target
    allowed = target.latency_cycles or target.budget_cycles
    left_to_features = max(allowed - _FEWEST_CYCLES + 2.5, 1) * target.clock_ns
    for grade in grades(recipe.constituents, recipe.features):
        cost = core_cost(grade.stage, replace(target, budget_ns=left_to_features, latency_cycles=None))
        # Joined, they lose the features' output registers and the tagger's input registers, but for one.
        cycles = allowed - cost.latency_cycles + 1
        luts = target.max_luts and target.max_luts - cost.lut - _SPARE_LUTS
        if cycles >= _FEWEST_CYCLES and (luts is None or luts >= _FAIR_LUTS):
            break
    notes += _notes(grade, cost)
    return grade.stage, replace(
        options,
        budget_ns=(max(cycles, _FEWEST_CYCLES) + 0.5) * target.clock_ns,
        latency_cycles=None,
        max_luts=None if luts is None else min(max(luts, _FEWEST_LUTS), _MOST_LUTS),
        ii=1,
        input_types=tuple(f"{out.name}={grade.stage.output_type(out)}" for out in grade.stage.outputs),
    )


def with_features(extractor: Model, rows: Rows) -> Rows:
    """The features become further columns. One that is also a port is that port's own word."""

    def extended(slots: Dataset | None) -> Dataset | None:
        if slots is None:
            return None
        features = features_of(extractor, slots)
        others = [name for name in slots.features if name not in features.features]
        values = np.hstack([features.values, slots.columns(others)])
        return replace(slots, features=(*features.features, *others), values=values)

    return Rows(extended(rows.table), test=extended(rows.test), is_test_apart=rows.is_test_apart)


def joined_core(
    extractor: Model, core: Core, cores: Sequence[Core], task: Task, target: Target
) -> tuple[Model, Core]:
    """Joined, features wait for each other in LUTs. Where those break the limit, the tagger shrinks."""
    for _ in range(_MOST_JOININGS):
        cost = cost_of(joined(extractor, core.model), target) if target.max_luts and core.cost else None
        if not (cost and target.max_luts and 0 < cost.lut - target.max_luts < core.lut):
            break
        fewer = replace(task.options, max_luts=int(core.lut) - (cost.lut - target.max_luts))
        core = choose_core(cores, replace(task, options=fewer), [])
    return joined(extractor, core.model), core


def _require_computed(recipe: str, features: tuple[str, ...], extractor: Model) -> None:
    computed = [output.name for output in extractor.outputs]
    if unknown := [feature for feature in features if feature not in computed]:
        raise InputError(
            f"Recipe {recipe} names the feature {unknown[0]}, which the core does not compute. "
            f"Choose from: {', '.join(computed)}."
        )


def _notes(grade: Grade, cost: Cost) -> list[str]:
    savings = ["are coarse"] if grade.is_coarse else []
    if grade.left_out:
        savings.append(f"leave out {', '.join(grade.left_out)}")
    given_up = [f"To fit the budget, the features {' and '.join(savings)}."] if savings else []
    return [
        *given_up,
        f"Computing the features takes about {cost.lut:,} LUTs and {cost.latency_cycles} cycles. "
        "The float model and the candidates of the search start from them, and do not count that.",
    ]
