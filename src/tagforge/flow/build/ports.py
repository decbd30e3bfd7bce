"""The input ports of a build: the tagger's, and those that only its decisions read."""

from collections.abc import Sequence

from tagforge.circuits.slots import slots_of
from tagforge.flow.build.task import Rows
from tagforge.frontends import Tagger
from tagforge.ir.model import Model, Port
from tagforge.options import Options
from tagforge.tables.source import spelling
from tagforge.taggers.ports import Ports, choose_ports
from tagforge.taggers.selection import KINEMATICS


def needed_by_decisions(options: Options) -> tuple[str, ...]:
    if options.flat_efficiency is not None:
        return KINEMATICS
    return ("pt",) * (options.pt_threshold is not None or bool(options.rate_khz and options.cuts))


def input_ports(
    tagger: Tagger | Model, extractor: Model | None, rows: Rows, options: Options, is_only_a_teacher: bool
) -> tuple[Ports, Ports]:
    """A type for all ports is meant for the tagger's.

    A tagger that was trained only to be compressed does not make the usual ports finer.
    """
    # A rate is known only above the pT at which its sample begins, so the bit holds that threshold too.
    holds_pt = (
        rows.events and options.minimum_bias_events is None and spelling("pt", rows.events.jets.features)
    )
    wanted = dict.fromkeys((*needed_by_decisions(options), *["pt"] * bool(holds_pt)))
    has_jet_pt = extractor is None and isinstance(tagger, Model) and slots_of(tagger.inputs)
    names = [name for name in wanted if not (spelling(name, tagger.features) or has_jet_pt)]
    if extractor:
        ports = {out.name: Port(out.name, extractor.output_type(out)) for out in extractor.outputs}
        return tuple(ports[name] for name in tagger.features), tuple(ports[name] for name in names)
    of_cut = _types_of(names, options)
    cut_ports = choose_ports(names, rows.table, of_cut)
    if isinstance(tagger, Model):
        return tagger.inputs, cut_ports
    types = [option for option in options.input_types if option not in of_cut]
    return choose_ports(tagger.features, rows.table, types, None if is_only_a_teacher else tagger), cut_ports


def _types_of(names: Sequence[str], options: Options) -> list[str]:
    return [option for option in options.input_types if option.rpartition("=")[0].strip() in names]
