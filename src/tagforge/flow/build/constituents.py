"""A core that takes constituents: the circuit that computes its features, and its share of the budget."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagforge.circuits.constituents.features import axis_of, feature_extractor
from tagforge.circuits.slots import slots_of
from tagforge.compiler.cost import Cost, core_cost
from tagforge.compression import CompressionJob, Upstream
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.build.task import Source, Task
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.recipes import Recipe, load_recipe
from tagforge.taggers.stages import apart, features_of, joined, narrowed, stage_of
from tagforge.target import Target

# What the features leave to the tagger and its decisions at the least.
_FEWEST_CYCLES, _FEWEST_LUTS = 5, 150
# A seed's budget includes its jet's arrival on the links, at about this many words to a frame.
_WORDS_PER_FRAME = 8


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


def with_quick_features(source: Source, extractor: Model, options: Options) -> Source:
    """A recipe that names no features learns from all that leave its tagger enough cycles."""
    if not isinstance(source, Recipe) or source.features:
        return source
    features = tuple(output.name for output in extractor.outputs if output.name != "pt")
    while (last := max(map(axis_of, features))) and _spare_cycles(
        extractor, features, options
    ) < _FEWEST_CYCLES:
        features = tuple(name for name in features if axis_of(name) < last)
    return replace(source, features=features)


def paying_for_features(job: CompressionJob, extractor: Model, options: Options) -> CompressionJob:
    """Each part of the extractor is paid once, if the student reads any feature that needs it."""
    features, shown = [port.name for port in job.ports], _outside_the_tagger(extractor, options)
    cost, readers = _cost(extractor, features, options), defaultdict[str, set[int]](set)
    for number, name in enumerate(features):
        for part in narrowed(extractor, [name]).parts:
            readers[part].add(number)
    optional = sorted((readers.keys() & cost.lut_by_part.keys()) - set(narrowed(extractor, shown).parts))
    upstream = tuple(Upstream(frozenset(readers[part]), cost.lut_by_part[part]) for part in optional)
    fixed = cost.lut - sum(cost.lut_by_part[part] for part in optional)
    luts = job.max_luts and max(job.max_luts - fixed, _FEWEST_LUTS)
    cycles = max(_spare_cycles(extractor, features, options), _FEWEST_CYCLES)
    target = replace(_within(cycles, options), max_luts=luts, ii=1)
    return replace(job, upstream=upstream, max_luts=luts, target=target)


def whole_core(tagger: Model, task: Task) -> Model:
    """Behind the features that it reads, if it takes constituents."""
    return joined(task.extractor, tagger, _shown(task.extractor)) if task.extractor else tagger


def unread_features(extractor: Model, tagger: Model) -> list[str]:
    read = {wire for node in tagger.nodes for wire in node.operands}
    built = {"pt", *_shown(extractor), *(name for k, name in enumerate(tagger.features) if k in read)}
    return [output.name for output in extractor.outputs if output.name not in built]


def _is_seed(extractor: Model) -> bool:
    return bool((slots := slots_of(extractor.inputs)) and slots.are_puppi)


def _shown(extractor: Model) -> tuple[str, ...]:
    """A seed gives the mass beside its scores."""
    return ("mass",) * _is_seed(extractor)


def _outside_the_tagger(extractor: Model, options: Options) -> tuple[str, ...]:
    return ("jet_pt", *_shown(extractor), *["mass"] * (options.flat_efficiency is not None))


def _spare_cycles(extractor: Model, features: Sequence[str], options: Options) -> int:
    """Joined, they lose the features' output registers and the tagger's input registers, but for one."""
    return _allowed_cycles(extractor, options) - _cost(extractor, features, options).latency_cycles + 1


def _allowed_cycles(extractor: Model, options: Options) -> int:
    slots = slots_of(extractor.inputs)
    frames = math.ceil((slots.size + 1) / _WORDS_PER_FRAME) if slots and slots.are_puppi else 0
    return options.latency_cycles or options.target.budget_cycles - frames


def _cost(extractor: Model, features: Sequence[str], options: Options) -> Cost:
    cycles = max(_allowed_cycles(extractor, options) - _FEWEST_CYCLES + 1, 1)
    needed = narrowed(extractor, {*features, *_outside_the_tagger(extractor, options)})
    return core_cost(needed, _within(cycles, options))


def _within(cycles: int, options: Options) -> Target:
    target = options.target
    return replace(target, budget_ns=(cycles + 0.5) * target.clock_ns, latency_cycles=None)


def _is_far_beyond(extractor: Model, target: Target) -> bool:
    """Coarse features cost about a third less, which beats giving up a third of the fine ones."""
    return target.max_luts is not None and core_cost(extractor, target).lut * 2 / 3 > target.max_luts
