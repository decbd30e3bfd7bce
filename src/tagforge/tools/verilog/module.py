"""A Verilog module as numbered one-bit nets, each with the gate or the register that drives it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tagforge.errors import CheckError
from tagforge.tools.verilog import truth

Net = int
LOW, HIGH = 0, 1
CLOCK, ENABLE = "clk", "clock__enable"


class Function(NamedTuple):
    inputs: Sequence[Net]
    table: int


class Register(NamedTuple):
    inputs: tuple[Net]


class Vector(NamedTuple):
    """What a name stands for. `first` is the index of its lowest bit."""

    nets: Sequence[Net]
    first: int = 0
    signed: bool = False


@dataclass
class Module:
    name: str = ""
    inputs: dict[str, Vector] = field(default_factory=dict)
    outputs: dict[str, Vector] = field(default_factory=dict)
    names: dict[str, Vector] = field(default_factory=dict)
    drivers: list[Function | Register | None] = field(
        default_factory=lambda: [Function((), 0), Function((), 1)]
    )
    # The registers that are 0 at power-up.
    cleared: set[Net] = field(default_factory=set)
    # For the sum bit of each column of an adder: the parity of the column's two bits, and its carry in.
    columns: dict[Net, tuple[Net, Net]] = field(default_factory=dict)

    def new_nets(self, count: int) -> range:
        self.drivers += [None] * count
        return range(len(self.drivers) - count, len(self.drivers))

    def add(self, driver: Function | Register) -> Net:
        self.drivers.append(driver)
        return len(self.drivers) - 1

    def drive(self, net: Net, driver: Function | Register) -> None:
        if self.drivers[net] is not None:
            raise CheckError(f"{self.name_of(net)} has two drivers")
        self.drivers[net] = driver

    def add_column(self, total: Net, parity: Net, carry: Net, direct: Net) -> Function:
        """Drives a column's sum bit, and gives its carry out."""
        self.drive(total, Function((parity, carry), truth.XOR))
        self.columns[total] = parity, carry
        return Function((direct, carry, parity), truth.CHOICE)

    def name_of(self, net: Net) -> str:
        for name, (nets, first, _) in self.names.items():
            if net in nets:
                return name if len(nets) == 1 else f"{name}[{first + nets.index(net)}]"
        return "a net without a name"

    def in_order(self) -> Iterator[tuple[Net, Function | Register]]:
        """The nets that the outputs depend on, each after those that it reads."""
        unseen, open_, done = range(3)
        states = bytearray(len(self.drivers))
        for name, port in self.inputs.items():
            for net in port.nets if name not in (CLOCK, ENABLE) else ():
                if self.drivers[net] is not None:
                    raise CheckError(f"the input {name} is driven from inside")
                states[net] = done
        pending = [net for port in self.outputs.values() for net in port.nets]
        while pending:
            net = pending[-1]
            if states[net] == done:
                pending.pop()
            elif (driver := self.drivers[net]) is None:
                raise CheckError(f"{self.name_of(net)} is read as data, and no logic drives it")
            elif states[net] == open_:
                states[net] = done
                yield net, driver
            else:
                states[net] = open_
                for source in driver.inputs:
                    if states[source] == open_:
                        raise CheckError(f"{self.name_of(net)} lies on a loop")
                    if states[source] == unseen:
                        pending.append(source)
