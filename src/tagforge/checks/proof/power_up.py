"""Shows that a jet in the very first cycle does not depend on what the registers held at power-up.

A later jet finds the registers no worse. Sets of cycles are integers, whose bit t stands for cycle t.
"""

from functools import lru_cache

from tagforge.tools.verilog import truth
from tagforge.tools.verilog.module import HIGH, LOW, Function, Module, Net, Register

_ALWAYS = -1


class PowerUp:
    def __init__(self, module: Module, interval: int) -> None:
        (valid,), self._interval = module.inputs["in_valid"].nets, interval
        self._cleared = module.cleared
        # The nets that are in_valid behind registers which start at 0, with the number of those.
        self.valid_line = {valid: 0}
        # When each net is what it would be in a core that had always been running without jets.
        self._settled = [_ALWAYS] * len(module.drivers)
        # When the nets that steer a folded core are known to be 0, and when 1.
        self._known = {valid: ((1 << interval) - 2, 1)}

    def is_settled(self, net: Net, cycle: int) -> bool:
        return bool(self._settled[net] >> cycle & 1)

    def follow(self, net: Net, driver: Function | Register) -> None:
        if isinstance(driver, Register):
            self._follow_register(net, driver)
            return
        if driver.table == truth.BUFFER and len(driver.inputs) == 1 and driver.inputs[0] in self.valid_line:
            self.valid_line[net] = self.valid_line[driver.inputs[0]]
        settled = _ALWAYS
        for source in driver.inputs:
            settled &= self._settled[source]
        self._settled[net] = settled
        if not self._known.keys().isdisjoint(driver.inputs):
            self._follow_steered(net, driver)

    def _follow_register(self, net: Net, register: Register) -> None:
        (source,) = register.inputs
        is_clear = net in self._cleared and source in self.valid_line
        if is_clear:
            self.valid_line[net] = self.valid_line[source] + 1
        self._settled[net] = self._settled[source] << 1 | is_clear
        if source in self._known:
            low, high = self._known[source]
            self._known[net] = low << 1 | (is_clear and self.valid_line[net] < self._interval), high << 1

    def _follow_steered(self, net: Net, gate: Function) -> None:
        """An input does not matter in a cycle in which a multiplexer passes another."""
        known = [self._known.get(source, (0, 0)) for source in gate.inputs]
        cycles, results = 0, [0, 0]
        for low, high in known:
            cycles |= low | high
        while cycle := cycles & -cycles:
            cycles ^= cycle
            values = tuple(
                LOW if low & cycle or source == LOW else HIGH if high & cycle or source == HIGH else None
                for source, (low, high) in zip(gate.inputs, known, strict=True)
            )
            read, first_row = _read(gate.table, values)
            if all(self._settled[gate.inputs[place]] & cycle for place in read):
                self._settled[net] |= cycle
            if not read:
                results[first_row] |= cycle
        if any(results):
            self._known[net] = results[0], results[1]


@lru_cache(maxsize=1 << 12)
def _read(table: int, values: tuple[int | None, ...]) -> tuple[list[int], int]:
    """The inputs that still matter when some have these values, and the output if the others are 0."""
    for place, value in enumerate(values):
        if value is not None:
            table = truth.cofactor(table, len(values), place, value)
    return truth.support(table, len(values)), table & 1
