"""Shares a budget between the feature stage of a core that takes constituents and its tagger."""

from dataclasses import replace
from typing import NamedTuple

from tagforge.compiler.cost import Cost, estimate
from tagforge.errors import InputError
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.taggers.constituents import Grade, feature_stage, grades
from tagforge.taggers.recipes import Recipe

_FEWEST_CYCLES = 5
# Of the tagger. Below the second, a smaller stage is the better trade; beyond the third, it gains nothing.
_FEWEST_LUTS, _FAIR_LUTS, _MOST_LUTS = 150, 350, 2400
# Joined, some features wait longer for the others than they do alone.
_SPARE_LUTS = 50


class SharedBudget(NamedTuple):
    """`options` are the tagger's, with what the stage leaves of the budget."""

    stage: Model
    options: Options
    notes: tuple[str, ...]


def share_budget(recipe: Recipe, options: Options) -> SharedBudget:
    """The strongest stage that leaves room for a tagger, or else the smallest."""
    if options.input_types:
        raise InputError("Constituents come in the Level-1 formats, which are fixed. Leave out --input-type.")
    assert recipe.constituents is not None
    if recipe.features:
        _require_computed(recipe.name, recipe.features, feature_stage(recipe.constituents))
    target = options.target
    for grade in grades(recipe.constituents, recipe.features):
        cost = estimate(grade.stage, target.clock_ns, target.ii, target.budget_cycles - _FEWEST_CYCLES + 2)
        # Joined, they lose the stage's output registers and the tagger's input registers, but for one.
        cycles = target.budget_cycles - cost.latency_cycles + 1
        luts = target.max_luts and target.max_luts - cost.lut - _SPARE_LUTS
        if cycles >= _FEWEST_CYCLES and (luts is None or luts >= _FAIR_LUTS):
            break
    left = replace(
        options,
        budget_ns=(max(cycles, _FEWEST_CYCLES) + 0.5) * target.clock_ns,
        max_luts=None if luts is None else min(max(luts, _FEWEST_LUTS), _MOST_LUTS),
        ii=1,
    )
    return SharedBudget(grade.stage, left, _notes(grade, cost))


def _require_computed(recipe: str, features: tuple[str, ...], stage: Model) -> None:
    computed = [output.name for output in stage.outputs]
    if unknown := [feature for feature in features if feature not in computed]:
        raise InputError(
            f"Recipe {recipe} names the feature {unknown[0]}, which its feature stage does not compute. "
            f"Choose from: {', '.join(computed)}."
        )


def _notes(grade: Grade, cost: Cost) -> tuple[str, ...]:
    savings = ["is coarse"] if grade.is_coarse else []
    if grade.left_out:
        savings.append(f"leaves out {', '.join(grade.left_out)}")
    given_up = [f"To fit the budget, the feature stage {' and '.join(savings)}."] if savings else []
    return (
        *given_up,
        f"The feature stage takes about {cost.lut:,} LUTs and {cost.latency_cycles} cycles (estimate). "
        "The float model and the candidates of the search start from its features, and do not count it.",
    )
