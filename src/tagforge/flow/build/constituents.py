"""A core that takes constituents: the circuit that computes its features, and its share of the budget."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagforge.circuits.constituents.features import axis_of, feature_extractor
from tagforge.compiler.cost import Cost, core_cost
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.build.choice import Core, choose_core, cost_of
from tagforge.flow.build.task import Rows, Source, Task
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.recipes import Recipe, load_recipe
from tagforge.taggers.stages import apart, features_of, joined, narrowed, stage_of
from tagforge.target import Target

# What the features leave to the tagger and its decisions. Beyond the most, a tagger gains nothing.
_FEWEST_CYCLES = 5
_FEWEST_LUTS, _FAIR_LUTS, _FAIR_SHARE, _MOST_LUTS = 150, 350, 0.12, 2400
# Joined, some features wait longer for the others than they do alone.
_SPARE_LUTS = 50
_MOST_JOININGS = 3


def extractor_for(source: Source, options: Options) -> tuple[Source, Model | None]:
    """With all the features that a recipe could choose, if the source takes any from the chip."""
    source, extractor = _with_stage(source, options)
    if extractor is None:
        return source, None
    if options.input_types:
        raise InputError("Constituents come in the Level-1 formats, which are fixed. Leave out --input-type.")
    computed = tuple(output.name for output in extractor.outputs)
    if unknown := [name for name in source.features or () if name not in computed]:
        raise InputError(
            f"The tagger reads the feature {unknown[0]}, which the core does not compute. "
            f"Choose from: {', '.join(computed)}."
        )
    if "pt" in computed or "jet_pt" not in computed:
        return source, extractor
    # Decisions read the jet's pT under the name that feature tables give it.
    (jet_pt,) = (output for output in extractor.outputs if output.name == "jet_pt")
    return source, replace(extractor, outputs=(*extractor.outputs, replace(jet_pt, name="pt")))


def _with_stage(source: Source, options: Options) -> tuple[Source, Model | None]:
    """A trained tagger brings its own stage. Otherwise a recipe says which."""
    stage = stage_of(source)
    if options.features_of is not None:
        settings = load_recipe(options.features_of).constituents
        if settings is None or stage or isinstance(source, Recipe | Model):
            raise InputError(
                "--features-of puts a model file that reads features behind a recipe that takes "
                "constituents. Check both."
            )
        return source, feature_extractor(settings)
    if stage and isinstance(source, FloatNetwork):
        return apart(source), stage
    if not (isinstance(source, Recipe) and (settings := source.constituents)):
        return source, None
    extractor = feature_extractor(settings)
    if settings.precision is None and _is_far_beyond(extractor, options.target):
        extractor = feature_extractor(replace(settings, precision="coarse"))
    return source, extractor


def with_features(extractor: Model, slots: Dataset) -> Dataset:
    """The features become further columns. One that is also a port is that port's own word."""
    features = features_of(extractor, slots)
    others = [name for name in slots.features if name not in features.features]
    values = np.hstack([features.values, slots.columns(others)])
    return replace(slots, features=(*features.features, *others), values=values)


def own_features(extractor: Model) -> tuple[str, ...]:
    return tuple(output.name for output in extractor.outputs if output.name != "pt")


def share_budget(
    source: Source, extractor: Model, rows: Rows, options: Options, notes: list[str]
) -> tuple[Source, Options]:
    """The source with the features that are worth their LUTs, and the options that are left to its tagger."""
    target, features = options.target, source.features or own_features(extractor)
    shown = ("mass",) * (options.flat_efficiency is not None) + shown_features(extractor)
    allowed = target.latency_cycles or target.budget_cycles
    # Joined, they lose the features' output registers and the tagger's input registers, but for one.
    alone = replace(
        target, budget_ns=max(allowed - _FEWEST_CYCLES + 1.5, 1) * target.clock_ns, latency_cycles=None
    )

    def cost(names: Sequence[str]) -> Cost:
        return core_cost(narrowed(extractor, {*names, *shown}), alone)

    if isinstance(source, Recipe) and not source.features:
        while cost(features).latency_cycles > alone.budget_cycles and (last := max(map(axis_of, features))):
            features = tuple(name for name in features if axis_of(name) < last)
        if target.max_luts and rows.training:
            from tagforge.training.feature_selection import select_features

            most = target.max_luts - max(_FAIR_LUTS, _FAIR_SHARE * target.max_luts) - _SPARE_LUTS
            parts = {name: frozenset(narrowed(extractor, [name]).parts) for name in features}
            features = select_features(rows.training, parts, cost(features).lut_by_part, most, shown)
        if left_out := [name for name in own_features(extractor) if name not in features]:
            notes.append(f"To fit the budget, the features leave out {', '.join(left_out)}.")
        source = replace(source, features=features)
    spent = cost(features)
    notes.append(
        f"Computing the features takes about {spent.lut:,} LUTs and {spent.latency_cycles} cycles. "
        "The float model and the candidates of the search start from them, and do not count that."
    )
    luts = target.max_luts and target.max_luts - spent.lut - _SPARE_LUTS
    return source, replace(
        options,
        budget_ns=(max(allowed - spent.latency_cycles + 1, _FEWEST_CYCLES) + 0.5) * target.clock_ns,
        latency_cycles=None,
        max_luts=None if luts is None else min(max(luts, _FEWEST_LUTS), _MOST_LUTS),
        ii=1,
    )


def shown_features(extractor: Model) -> tuple[str, ...]:
    """A core on PUPPI words is a whole seed, so it gives the mass beside its scores."""
    return ("mass",) * ("jet_phi" in extractor.features)


def joined_core(
    extractor: Model, core: Core, cores: Sequence[Core], task: Task, target: Target
) -> tuple[Model, Core]:
    """Joined, features wait for each other in LUTs. Where those break the limit, the tagger shrinks."""
    for _ in range(_MOST_JOININGS):
        whole = joined(extractor, core.model, shown_features(extractor))
        cost = cost_of(whole, target) if target.max_luts and core.cost else None
        if not (cost and target.max_luts and 0 < cost.lut - target.max_luts < core.lut):
            return whole, core
        fewer = replace(task.options, max_luts=int(core.lut) - (cost.lut - target.max_luts))
        core = choose_core(cores, replace(task, options=fewer), [])
    return joined(extractor, core.model, shown_features(extractor)), core


def _is_far_beyond(extractor: Model, target: Target) -> bool:
    """Coarse features cost about a third less, which beats giving up a third of the fine ones."""
    return target.max_luts is not None and core_cost(extractor, target).lut * 2 / 3 > target.max_luts
