"""The ports of a build: the tagger's, then those that only a flat cut reads."""

from collections.abc import Sequence

from tagforge.dataset import Dataset
from tagforge.frontends import Tagger
from tagforge.ir.model import Port
from tagforge.options import Options
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.selection import KINEMATICS


def with_cut_columns(features: tuple[str, ...], options: Options) -> tuple[str, ...]:
    return features if options.flat_efficiency is None else tuple(dict.fromkeys((*features, *KINEMATICS)))


def cut_ports(features: tuple[str, ...], table: Dataset | None, options: Options) -> tuple[Port, ...]:
    """Those that only a flat cut reads. A type for all ports is meant for the tagger's."""
    names = with_cut_columns(features, options)[len(features) :]
    return choose_ports(names, table, _types_of(names, options))


def all_ports(
    features: tuple[str, ...], table: Dataset | None, options: Options, tagger: Tagger | None = None
) -> tuple[Port, ...]:
    extra = cut_ports(features, table, options)
    taken = _types_of([port.name for port in extra], options)
    types = [option for option in options.input_types if option not in taken]
    return choose_ports(features, table, types, tagger) + extra


def _types_of(names: Sequence[str], options: Options) -> list[str]:
    return [option for option in options.input_types if option.rpartition("=")[0].strip() in names]
