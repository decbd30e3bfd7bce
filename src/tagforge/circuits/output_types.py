"""Gives a model's outputs declared types, so that a core's ports stay the same when it is trained again."""

from collections.abc import Sequence
from dataclasses import replace

from tagforge.errors import InputError
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import (
    MAX_BITS,
    FixedType,
    Overflow,
    Range,
    common_type,
    drop_bits,
    parse_port_types,
    word_range,
)
from tagforge.ir.model import Model, Output
from tagforge.ir.ops import Wire


def with_output_types(model: Model, options: Sequence[str] = (), declared: FixedType | None = None) -> Model:
    """`options` are `[NAME=]TYPE`, where a type without a name is that of every score.

    A score without one takes the type that its model's file `declared`, or keeps the one that it has, or
    shares the narrowest that holds all such scores exactly. `changed_results` says what a type costs.
    """
    by_name, for_scores = parse_port_types("--output-type", options, [out.name for out in model.outputs])
    scores = model.outputs[: model.n_scores]
    types = {out.name: for_scores or declared or out.type for out in scores} | by_name
    if untyped := [out for out in scores if types[out.name] is None]:
        shared = common_type([(model.ranges[out.wire], out.frac) for out in untyped])
        if shared[1] <= MAX_BITS:
            types |= dict.fromkeys((out.name for out in untyped), FixedType(*shared))
    if all(types.get(out.name) in (None, model.output_type(out)) for out in model.outputs):
        return model

    builder = Builder(model.inputs)
    outputs = []
    for output, wire in zip(model.outputs, builder.include(model, builder.inputs), strict=True):
        kind = types.get(output.name)
        if kind and kind != model.output_type(output):
            if output not in scores and _changes(model, output, kind):
                raise InputError(
                    f"--output-type: {kind} cannot hold every value of {output.name}. "
                    f"Give a type that covers {model.output_type(output)}."
                )
            with builder.part("outputs"):
                wire = _converted(builder, wire, output.frac, kind)
            output = Output(output.name, wire, kind.frac, kind)
        outputs.append(replace(output, wire=wire))
    return builder.finish(model.name, outputs, model.jet_definition)


def changed_results(model: Model, typed: Model) -> list[str]:
    """A sentence for each type in `typed` that can change a result of `model`."""
    changed: dict[FixedType, list[Output]] = {}
    for before, after in zip(model.outputs, typed.outputs, strict=True):
        if after.type and _changes(model, before, after.type):
            changed.setdefault(after.type, []).append(before)
    sentences = []
    for kind, outputs in changed.items():
        changes = dict.fromkeys(change for output in outputs for change in _changes(model, output, kind))
        signed, bits, frac = common_type([(model.ranges[out.wire], out.frac) for out in outputs])
        sentences.append(
            f"The output type {kind} {' and '.join(changes)} for {', '.join(out.name for out in outputs)}. "
            f"ap_{'' if signed else 'u'}fixed<{bits},{bits - frac}> would change no result."
        )
    return sentences


def _converted(builder: Builder, wire: Wire, frac: int, kind: FixedType) -> Wire:
    """Rounds by the type's mode. A score never wraps, which would turn the best jets into the worst."""
    drop = frac - kind.frac
    if drop <= 0 and _holds(kind, builder.ranges[wire], frac):
        return builder.shift(wire, -drop)
    overflow = Overflow.SAT if kind.overflow is Overflow.WRAP else kind.overflow
    return builder.requantize(wire, drop, kind.signed, kind.bits, kind.rounding, overflow)


def _holds(kind: FixedType, bounds: Range, frac: int) -> bool:
    drop = frac - kind.frac
    rounded = Range(*(drop_bits(end << max(-drop, 0), max(drop, 0), kind.rounding) for end in bounds))
    return word_range(kind.signed, kind.bits, kind.overflow).covers(rounded)


def _changes(model: Model, output: Output, kind: FixedType) -> list[str]:
    changes = [f"rounds to steps of {kind.step:g}"] * (kind.frac < output.frac)
    if not _holds(kind, model.ranges[output.wire], output.frac):
        low, high = kind.to_values(word_range(kind.signed, kind.bits, kind.overflow))
        changes.append(f"saturates outside {low:g} to {high:g}")
    return changes
