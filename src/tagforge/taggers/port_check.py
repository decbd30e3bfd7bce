"""What saturation and rounding at the ports do to a float model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.model import Port
from tagforge.results import Check
from tagforge.taggers.ports import beyond_range, mended, on_ports, port_faults, sampled, type_from_data
from tagforge.taggers.quantized import Tagger
from tagforge.taggers.selection import with_columns

_SIGMAS = 2
_MOST_NAMED = 24


@dataclass(frozen=True)
class PortMisfit:
    """Rows beyond a port's range, and rows that are not 0 but reach it as 0."""

    name: str
    saturated: int
    underflowed: int


def count_misfits(ports: Sequence[Port], dataset: Dataset) -> tuple[PortMisfit, ...]:
    """One entry per port."""
    return tuple(
        PortMisfit(port.name, *(int(rows.sum()) for rows in _misfits(port, dataset))) for port in ports
    )


def port_check(tagger: Tagger, ports: Sequence[Port], rows: Dataset) -> Check:
    """Whether the model behind its ports is faithful to itself on unquantized inputs. No label is read."""
    ports = tuple(ports[: len(tagger.features)])
    rows = sampled(with_columns(rows, [port.name for port in ports]))
    changed = np.flatnonzero((on_ports(ports, rows.values) != rows.values).any(axis=0)).tolist()
    if not changed:
        return Check.of("port_range", True, "the ports carry every value exactly")
    saturated = np.array([_misfits(port, rows)[0] for port in ports])
    counted = f"{saturated.any(axis=0).sum():,} of {len(rows):,} rows exceed a port's range"
    faults_of = port_faults(tagger, rows, _SIGMAS)
    if not (faults := faults_of(ports)):
        return Check.of("port_range", True, f"the float model is faithful behind its ports; {counted}")

    bases = tuple(
        replace(port, type=type_from_data(port.name, rows.values[:, k].astype(np.float64)))
        if k in changed
        else port
        for k, port in enumerate(ports)
    )
    strict_faults_of = port_faults(tagger, rows, 0)
    better, will_do = mended(ports, changed, bases, lambda trial: not strict_faults_of(trial))
    options = [
        f"--input-type '{new.name}={str(new.type).removesuffix(',AP_TRN,AP_SAT>')}>'"
        for old, new in zip(ports, better, strict=True)
        if old != new
    ]
    remedy = f"These types would do: {' '.join(options)}"
    if not will_do or len(options) > _MOST_NAMED:
        names = [ports[k].name for k in changed]
        remedy = f"Give finer types to {', '.join(names[:_MOST_NAMED])}, or leave out --input-type"
    return Check.of(
        "port_range", False, f"the ports change the float model: {faults[0]}; {counted}. {remedy}"
    )


def _misfits(port: Port, dataset: Dataset) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    values = dataset.values[:, dataset.features.index(port.name)]
    beyond = beyond_range(port.type, values)
    return beyond, (values != 0) & (port.type.to_words(values) == 0) & ~beyond
