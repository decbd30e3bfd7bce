"""The types of a core's input ports, and the rows of a table that do not fit them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import JET_FEATURES, TAU_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.ir.fixed import MAX_FRAC, FixedType, Rounding, word_range
from tagforge.ir.model import Port
from tagforge.taggers.floats import FloatForest, FloatModel, members_of
from tagforge.taggers.quantized import QuantizedTagger, Tagger

DEFAULT_TYPES = {
    **dict.fromkeys(TAU_FEATURES, FixedType.parse("ap_ufixed<16,0>")),
    **dict.fromkeys(("mass", "pt"), FixedType.parse("ap_ufixed<14,12>")),
}
_USUAL_BITS = 16
_MOST_EXACT_BITS = 20
_MOST_BITS = 32
_HEADROOM = 1.25


@dataclass(frozen=True)
class PortMisfit:
    """Rows beyond a port's range, and rows that are not 0 but reach it as 0."""

    name: str
    saturated: int
    underflowed: int


def choose_ports(
    features: Sequence[str],
    dataset: Dataset | None,
    input_types: Sequence[str] = (),
    tagger: Tagger | None = None,
) -> tuple[Port, ...]:
    """In order of precedence: `input_types`, the tagger's own type, the defaults, the data."""
    by_name, for_all = _parse_input_types(input_types, features)
    if for_all is None and isinstance(tagger, QuantizedTagger):
        for_all = tagger.input_type
    only_jet_features = set(features) <= set(JET_FEATURES)
    members = members_of(tagger) if isinstance(tagger, FloatModel) else ()
    has_forest = any(isinstance(member, FloatForest) for member in members)
    ports, untyped = [], []
    for name in features:
        given, default = by_name.get(name, for_all), DEFAULT_TYPES.get(name)
        if given is None and dataset is not None and len(dataset) and not only_jet_features:
            values = np.asarray(dataset.values[:, dataset.features.index(name)], dtype=np.float64)
            if default is None or not _suits(default, values):
                given = _type_from_data(name, values, has_forest)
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
    return tuple(ports)


def count_misfits(ports: Sequence[Port], dataset: Dataset) -> tuple[PortMisfit, ...]:
    """One entry per port."""
    return tuple(
        PortMisfit(port.name, *(int(rows.sum()) for rows in _misfits(port, dataset))) for port in ports
    )


def misfit_rows(ports: Sequence[Port], dataset: Dataset) -> NDArray[np.bool_]:
    """Whether each row saturates or underflows any port."""
    return np.any([np.logical_or(*_misfits(port, dataset)) for port in ports], axis=0)


def _misfits(port: Port, dataset: Dataset) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    values = dataset.values[:, dataset.features.index(port.name)]
    beyond = _beyond(port.type, values)
    return beyond, (values != 0) & (port.type.to_words(values) == 0) & ~beyond


def _parse_input_types(
    options: Sequence[str], features: Sequence[str]
) -> tuple[dict[str, FixedType], FixedType | None]:
    types: dict[str | None, FixedType] = {}
    for option in [options] if isinstance(options, str) else options:
        name, equals, spelling = option.rpartition("=")
        key = (name if name in features else name.strip()) if equals else None
        if key is not None and key not in features:
            if "=" in key:
                raise InputError(f"--input-type {option}: give the option once for each port.")
            raise InputError(
                f"--input-type {option}: the model has no feature {key!r}. Name one of {', '.join(features)}."
            )
        parsed = FixedType.parse(spelling)
        if types.setdefault(key, parsed) != parsed:
            raise InputError(f"--input-type gives two types for {key or 'all ports'}. Keep one.")
    return {name: chosen for name, chosen in types.items() if name is not None}, types.get(None)


def _beyond(port: FixedType, values: NDArray[np.floating]) -> NDArray[np.bool_]:
    low, high = word_range(port.signed, port.bits, port.overflow)
    wider = FixedType(True, min(port.bits + 2, 53), port.frac, port.rounding)
    words = wider.to_words(values)
    return (words < low) | (words > high)


def _suits(default: FixedType, values: NDArray[np.float64]) -> bool:
    """In someone else's model, `mass` may be scaled or in other units."""
    return bool(_beyond(default, values).mean() <= 0.001 and values.max() >= 128 * default.step)


def _type_from_data(name: str, values: NDArray[np.float64], is_forest: bool) -> FixedType:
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

    # A forest's thresholds lie on values that many rows share. Such a value must reach the port as the
    # single-precision number that the forest saw, or all those rows take the other branch.
    single_frac = 23 - math.floor(math.log2(sizes.min()))
    is_discrete = len(distinct) <= min(256, len(values) / 4)
    if is_forest and is_discrete and whole_bits + single_frac <= 40 and single_frac <= MAX_FRAC:
        return FixedType(signed, whole_bits + single_frac, single_frac, Rounding.RND_CONV)

    # Outliers must not take the resolution from the bulk, nor large values from small ones.
    low, high = np.quantile(distinct, [0.1, 0.9])
    step = min((high - low or sizes.max()) / 2048, np.quantile(sizes, 0.05) / 16)
    bits = min(max(_USUAL_BITS, whole_bits - math.floor(math.log2(step))), _MOST_BITS)
    return FixedType(signed, bits, bits - whole_bits)
