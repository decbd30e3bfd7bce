"""Copies the module of a lane into the module that has an instance of it."""

from collections.abc import Container

from tagforge.errors import CheckError
from tagforge.tools.verilog import truth
from tagforge.tools.verilog.cells import Pins
from tagforge.tools.verilog.expressions import Unreadable
from tagforge.tools.verilog.module import CLOCK, ENABLE, HIGH, LOW, Function, Module, Net, Register

# Ten times those of a core that fills the largest device. A short text could otherwise ask for any memory.
_MOST_NETS = 100_000_000


def add_lane(module: Module, lane: Module, name: str, pins: Pins, registers: Container[Net]) -> None:
    """Its nets are then named INSTANCE.NET. No output may drive one of the module's `registers`."""
    ports = lane.inputs | lane.outputs
    if (
        not lane.inputs.keys() <= pins.keys() <= ports.keys()
        or any(len(nets) != len(ports[pin].nets) for pin, nets in pins.items())
        or any(lane.drivers[net] for port in lane.inputs.values() for net in port.nets)
        or len(module.drivers) + len(lane.drivers) > _MOST_NETS
    ):
        raise Unreadable
    for control in (CLOCK, ENABLE):
        given = list(pins[control]) if control in lane.inputs else None
        if given != (list(module.inputs[control].nets) if control in module.inputs else None):
            raise CheckError(f"{name} has a clock or an enable of its own")
    moved = [LOW, HIGH, *module.new_nets(len(lane.drivers) - 2)]
    for pin, port in lane.inputs.items():
        for net, outer in zip(port.nets, pins[pin], strict=True):
            moved[net] = outer
    for net, driver in enumerate(lane.drivers[2:], 2):
        if isinstance(driver, Function):
            module.drivers[moved[net]] = Function([moved[own] for own in driver.inputs], driver.table)
        elif driver:
            module.drivers[moved[net]] = Register((moved[driver.inputs[0]],))
    module.cleared.update(moved[net] for net in lane.cleared)
    module.columns.update((moved[net], (moved[a], moved[b])) for net, (a, b) in lane.columns.items())
    for own, vector in lane.names.items():
        if own not in lane.inputs:
            module.names[f"{name}.{own}"] = vector._replace(nets=[moved[net] for net in vector.nets])
    for pin in pins.keys() & lane.outputs.keys():
        for net, outer in zip(lane.outputs[pin].nets, pins[pin], strict=True):
            if outer in registers:
                raise Unreadable
            module.drive(outer, Function((moved[net],), truth.BUFFER))
