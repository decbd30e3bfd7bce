"""The types of a core's input ports: wide enough for the table, and fine enough for the model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import JET_FEATURES, TAU_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.fidelity import Reference
from tagforge.ir.fixed import MAX_FRAC, FixedType, parse_port_types, word_range
from tagforge.ir.model import Port, values_on, words_on
from tagforge.taggers.as_is import TOLERANCE
from tagforge.taggers.as_is.ties import keep_ties, keeps_branches, thresholds_by_feature
from tagforge.taggers.floats import FloatForest, FloatNetwork
from tagforge.taggers.quantized import QuantizedTagger, Tagger
from tagforge.taggers.selection import with_columns

Ports = tuple[Port, ...]

DEFAULT_TYPES = {
    **dict.fromkeys(TAU_FEATURES, FixedType.parse("ap_ufixed<16,0>")),
    **dict.fromkeys(("mass", "pt"), FixedType.parse("ap_ufixed<14,12>")),
}
_USUAL_BITS = 16
_MOST_EXACT_BITS = 20
_MOST_BITS = 32
_HEADROOM = 1.25
_EXTRA_BITS = (0, 2, 4, 6, 8, 12, 16, 24)
_MOST_NARROWINGS = 16
_MOST_ROWS = 50_000
# Libraries put a split that only parts missing values from all others beyond this.
_FARTHEST_THRESHOLD = 1e30
# What a network's own rounding leaves of the tolerance.
_PORTS_SHARE = 0.3


def choose_ports(
    features: Sequence[str],
    dataset: Dataset | None,
    input_types: Sequence[str] = (),
    tagger: Tagger | None = None,
) -> Ports:
    """In order of precedence: `input_types`, the tagger's own type, the defaults, the data.

    The last two are made finer where the tagger's scores on the table depend on it.
    """
    by_name, for_all = parse_port_types("--input-type", input_types, features)
    if for_all is None and isinstance(tagger, QuantizedTagger):
        by_name = {name: own for name, own in zip(features, tagger.input_types, strict=True) if own} | by_name
    only_jet_features = set(features) <= set(JET_FEATURES)
    ports, untyped, from_data = [], [], []
    cuts = thresholds_by_feature(tagger) if isinstance(tagger, FloatForest) else []
    thresholds = [each[np.abs(each) < _FARTHEST_THRESHOLD] for each in cuts]
    for k, name in enumerate(features):
        given, default = by_name.get(name, for_all), DEFAULT_TYPES.get(name)
        # A table in other units is a mistake, unless the model's thresholds are in those too.
        has_own_units = default and thresholds and not _reaches(default, thresholds[k])
        if given is None and dataset and (has_own_units or not only_jet_features):
            values = np.asarray(dataset.values[:, dataset.features.index(name)], dtype=np.float64)
            if default is None or not _suits(default, values):
                given = type_from_data(name, values)
                if thresholds and not _spans(given, values, thresholds[k]):
                    given = type_from_data(name, np.append(values, thresholds[k]))
                from_data.append(k)
        if chosen := given or default:
            ports.append(Port(name, chosen))
        else:
            untyped.append(name)
    if untyped:
        listed = ", ".join(untyped[:5]) + (f" and {len(untyped) - 5} more" if len(untyped) > 5 else "")
        raise InputError(
            f"Nothing gives a type to the ports of {listed}. "
            "Give a table with --data, or a type such as --input-type 'ap_fixed<16,6>'."
        )
    free = [k for k, name in enumerate(features) if by_name.get(name, for_all) is None]
    if tagger is None or not dataset or not free:
        return tuple(ports)
    rows = with_columns(dataset, features)
    chosen_ports = _keeping_every_score(tagger, tuple(ports), from_data, rows)
    return _keeping_faith(tagger, chosen_ports, free, sampled(rows))


def sampled(rows: Dataset) -> Dataset:
    """Enough rows to judge ports by, without their labels."""
    return replace(rows.rows(slice(None, None, -(-len(rows) // _MOST_ROWS))), labels=None)


def port_faults(tagger: Tagger, rows: Dataset, sigmas: float) -> Callable[[Ports], list[str]]:
    """A function that tells how the float model behind given ports is unfaithful to itself on `rows`."""
    reference = Reference(lambda some: tagger.margins(some.values), rows, tagger.is_classifier)

    def faults(ports: Ports) -> list[str]:
        ported = keep_ties(tagger, ports, rows)
        return reference.agreement(lambda some: ported.margins(on_ports(ports, some.values))).faults(sigmas)

    return faults


def on_ports(ports: Sequence[Port], values: NDArray[np.floating]) -> NDArray[np.float64]:
    return values_on(ports, words_on(ports, values))


def mended(
    ports: Ports, free: Sequence[int], bases: Ports, will_do: Callable[[Ports], bool]
) -> tuple[Ports, bool]:
    """`ports`, with few of the `free` ones replaced by finer forms of `bases`, and whether those do."""

    def with_finer(chosen: set[int], extra: int) -> Ports:
        return tuple(
            replace(port, type=_finer(bases[k].type, extra)) if k in chosen else port
            for k, port in enumerate(ports)
        )

    needed, groups = set(free), [list(free)]
    if not will_do(finest := with_finer(needed, _EXTRA_BITS[-1])):
        return finest, False
    for trial, group in enumerate(islice(groups, _MOST_NARROWINGS)):
        if trial and will_do(with_finer(needed - set(group), _EXTRA_BITS[-1])):
            needed -= set(group)
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return next(filter(will_do, (with_finer(needed, extra) for extra in _EXTRA_BITS))), True


def _keeping_every_score(tagger: Tagger, ports: Ports, free: list[int], rows: Dataset) -> Ports:
    free = [k for k in free if (on_ports([ports[k]], rows.values[:, [k]])[:, 0] != rows.values[:, k]).any()]
    if isinstance(tagger, FloatForest):
        thresholds, changed = thresholds_by_feature(tagger), list(ports)
        for k in free:
            finer = (_finer(ports[k].type, extra, _MOST_BITS + 8) for extra in _EXTRA_BITS)
            fine = (
                kind
                for kind in finer
                if keeps_branches(kind, thresholds[k], rows.values[:, k], tagger.precision)
            )
            changed[k] = replace(ports[k], type=next(fine, ports[k].type))
        return tuple(changed)
    if not free or not isinstance(tagger, FloatNetwork | QuantizedTagger):
        return ports
    values = sampled(rows).values
    expected = tagger.margins(values)

    def will_do(trial: Ports) -> bool:
        seen = np.array(values, np.float64)
        seen[:, free] = on_ports([trial[k] for k in free], values[:, free])
        return bool(np.abs(tagger.margins(seen) - expected).max() <= _PORTS_SHARE * TOLERANCE)

    return ports if will_do(ports) else mended(ports, free, ports, will_do)[0]


def _keeping_faith(tagger: Tagger, ports: Ports, free: list[int], rows: Dataset) -> Ports:
    """Faults that no finer port mends, as from saturation, are left for `port_check` to report."""
    if np.array_equal(on_ports(ports, rows.values), rows.values):
        return ports
    faults = port_faults(tagger, rows, 0)
    if not faults(ports):
        return ports
    finer, will_do = mended(ports, free, ports, lambda trial: not faults(trial))
    return finer if will_do else ports


def _finer(kind: FixedType, extra: int, most_bits: int = _MOST_BITS) -> FixedType:
    extra = max(min(extra, most_bits - kind.bits, MAX_FRAC - kind.frac), 0)
    return replace(kind, bits=kind.bits + extra, frac=kind.frac + extra)


def beyond_range(port: FixedType, values: NDArray[np.floating]) -> NDArray[np.bool_]:
    low, high = word_range(port.signed, port.bits, port.overflow)
    wider = FixedType(True, min(port.bits + 2, 53), port.frac, port.rounding)
    words = wider.to_words(values)
    return (words < low) | (words > high)


def _suits(default: FixedType, values: NDArray[np.float64]) -> bool:
    """In someone else's model, `mass` may be scaled or in other units."""
    return bool(beyond_range(default, values).mean() <= 0.001 and values.max() >= 128 * default.step)


def _spans(kind: FixedType, values: NDArray[np.float64], thresholds: NDArray[np.float64]) -> bool:
    """Whether a table shows the range and the variety of values that a forest was trained on."""
    return _reaches(kind, thresholds) and len(thresholds) <= 2 * len(np.unique(values)) - 2


def _reaches(kind: FixedType, thresholds: NDArray[np.float64]) -> bool:
    low, high = (kind.step * word for word in (kind.range.low - 1, kind.range.high + 1))
    return bool(((low < thresholds) & (thresholds < high)).all())


def type_from_data(name: str, values: NDArray[np.float64]) -> FixedType:
    distinct = np.unique(values)
    sizes = np.abs(distinct[distinct != 0])
    if not len(sizes):
        return FixedType(False, 1, 0)
    if not 2.0 ** (_MOST_BITS - MAX_FRAC) < sizes.max() < 2.0 ** (MAX_FRAC - 1):
        raise InputError(f"Feature {name!r} reaches {sizes.max():g}, which no port holds. Rescale it.")
    signed = bool(distinct[0] < 0)
    whole_bits = math.floor(math.log2(sizes.max() * _HEADROOM)) + 1 + signed

    for frac in range(min(0, _MOST_EXACT_BITS - whole_bits), _MOST_EXACT_BITS - whole_bits + 1):
        if frac + whole_bits > 0 and not (np.ldexp(sizes, frac) % 1).any():
            return FixedType(signed, whole_bits + frac, frac)

    # Outliers must not take the resolution from the bulk, nor large values from small ones.
    low, high = np.quantile(distinct, [0.1, 0.9])
    step = min((high - low or sizes.max()) / 2048, np.quantile(sizes, 0.05) / 16)
    bits = min(max(_USUAL_BITS, whole_bits - math.floor(math.log2(step))), _MOST_BITS)
    return FixedType(signed, bits, bits - whole_bits)
