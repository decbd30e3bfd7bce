"""The input ports of a build: the tagger's, and those that only a flat cut reads."""

from collections.abc import Sequence

from tagforge.dataset import Dataset
from tagforge.frontends import Tagger
from tagforge.ir.model import Model, Port
from tagforge.options import Options
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.selection import KINEMATICS

Ports = tuple[Port, ...]


def with_cut_columns(features: tuple[str, ...], options: Options) -> tuple[str, ...]:
    return features if options.flat_efficiency is None else tuple(dict.fromkeys((*features, *KINEMATICS)))


def input_ports(tagger: Tagger | Model, table: Dataset | None, options: Options) -> tuple[Ports, Ports]:
    """A type for all ports is meant for the tagger's."""
    names = with_cut_columns(tagger.features, options)[len(tagger.features) :]
    of_cut = _types_of(names, options)
    cut_ports = choose_ports(names, table, of_cut)
    if isinstance(tagger, Model):
        return tagger.inputs, cut_ports
    types = [option for option in options.input_types if option not in of_cut]
    return choose_ports(tagger.features, table, types, tagger), cut_ports


def _types_of(names: Sequence[str], options: Options) -> list[str]:
    return [option for option in options.input_types if option.rpartition("=")[0].strip() in names]
