"""Shares a budget between the feature stage of a core that takes constituents and its tagger."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tagforge.errors import InputError
from tagforge.flow.options import Options
from tagforge.ir.cost import Cost, estimate
from tagforge.ir.model import Model
from tagforge.taggers.constituents import feature_stage, narrowed
from tagforge.taggers.recipes import Recipe

_FEWEST_CYCLES = 5
# On the stage's 20 or so features, a larger tagger gains nothing.
_FEWEST_LUTS, _MOST_LUTS = 150, 2400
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
    target = options.target
    for stage, given_up in _stages(recipe):  # noqa: B007
        cost = estimate(stage, target.clock_ns, target.ii, target.budget_cycles - _FEWEST_CYCLES + 2)
        # Joined, they lose the stage's output registers and the tagger's input registers, but for one.
        cycles = target.budget_cycles - cost.latency_cycles + 1
        luts = target.max_luts and target.max_luts - cost.lut - _SPARE_LUTS
        if cycles >= _FEWEST_CYCLES and (luts is None or luts >= _FEWEST_LUTS):
            break
    left = replace(
        options,
        budget_ns=(max(cycles, _FEWEST_CYCLES) + 0.5) * target.clock_ns,
        max_luts=None if luts is None else min(max(luts, _FEWEST_LUTS), _MOST_LUTS),
        ii=1,
    )
    return SharedBudget(stage, left, (*given_up, _size_note(cost)))


def _stages(recipe: Recipe) -> Iterator[tuple[Model, tuple[str, ...]]]:
    """Those that compute the recipe's features, the strongest first, each with notes on what it gives up."""
    settings, wanted = recipe.constituents, recipe.features
    assert settings is not None
    # A fine stage of one axis is both larger and weaker than a coarse one of two.
    grades = [(True, axes) for axes in range(settings.axes, min(settings.axes, 2) - 1, -1)]
    grades += [(False, axes) for axes in range(settings.axes, 0, -1)]
    for fine, axes in grades:
        stage = feature_stage(replace(settings, axes=axes), fine)
        computed = [output.name for output in stage.outputs]
        if unknown := [feature for feature in wanted or () if feature not in computed]:
            if (fine, axes) == grades[0]:
                raise InputError(
                    f"Recipe {recipe.name} names the feature {unknown[0]}, which its feature stage does not "
                    f"compute. Choose from: {', '.join(computed)}."
                )
            continue
        fewer = f"The budget leaves room for {axes} of the recipe's {settings.axes} axes."
        coarse = "The budget leaves room only for the coarse feature stage."
        yield narrowed(stage, wanted or computed), (fewer,) * (axes < settings.axes) + (coarse,) * (not fine)


def _size_note(cost: Cost) -> str:
    return (
        f"The feature stage takes about {cost.lut:,} LUTs and {cost.latency_cycles} cycles (estimate). "
        "The float model and the candidates of the search start from its features, and do not count it."
    )
