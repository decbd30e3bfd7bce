"""Prints a netlist as instances of AMD's own cells."""

from collections.abc import Iterator

from tagforge.backends.verilog.module import Module, module_text
from tagforge.compiler import truth
from tagforge.compiler.netlist import FALSE, TRUE, Bundle, CarryChain, Lut, Register, Signal, WideMux

_ENABLE = "clock__enable"
_ZERO = "1'b0"


def netlist_text(module: Module) -> str:
    """NAME__core stands still while its enable is low. NAME ties that high."""
    clock, *ports = module.ports(False)
    controls = ["clk", _ENABLE]
    lanes = "".join(module.lane_text(bundle, controls, _body(module, bundle)) for bundle in module.bundles)
    body = [*module.exits(), *_body(module, None), *module.instances(controls), *module.outputs()]
    core = lanes + module_text(f"{module.top}__core", [clock, ("input wire", _ENABLE, ""), *ports], body)
    connections = [f"    .{name}({name})," for _, name, _ in (clock, *ports)]
    instance = [f"{module.top}__core the__core (", *connections, f"    .{_ENABLE}(1'b1)", ");"]
    top = module_text(module.top, module.ports(True), [*module.constants(), *instance])
    return f"{module.header()}\n// verilator lint_off DECLFILENAME\n{core}\n\n{top}\n`default_nettype wire\n"


def _body(module: Module, bundle: Bundle | None) -> Iterator[str]:
    netlist, size = module.netlist, module.netlist.device.carry_columns
    for signal, cell in module.cells(bundle):
        if isinstance(cell, CarryChain):
            name, width = module.sum_name(signal), -(-len(cell.positions) // size) * size
            yield f"wire [{width - 1}:0] {name}, {name}_carry;"
        elif isinstance(cell, Lut | WideMux | Register):
            yield f"wire {module.name(signal)};"
    halves = set(netlist.pairs.values())
    for heading, cells in module.stages(bundle):
        yield from ("", heading)
        for signal, cell in cells:
            if isinstance(cell, CarryChain):
                yield from _carry_cells(module, module.sum_name(signal), cell)
            elif isinstance(cell, Register):
                yield _register(module, signal, cell)
            elif isinstance(cell, WideMux):
                pins = dict(zip(("I0", "I1", "S"), map(module.name, cell.inputs), strict=True))
                yield _instance(f"MUXF{6 + cell.level}", module.name(signal), **pins, O=module.name(signal))
            elif isinstance(cell, Lut) and signal not in halves:
                yield _lut(module, signal, cell)


def _instance(kind: str, name: str, **pins: str) -> str:
    return f"{kind} {name}_cell ({', '.join(f'.{pin}({net})' for pin, net in pins.items())});"


def _lut(module: Module, signal: Signal, lut: Lut) -> str:
    name, half = module.name(signal), module.netlist.pairs.get(signal)
    if half is None:
        nets = list(map(module.name, lut.inputs)) or [_ZERO]
        kind, table, outputs = f"LUT{len(nets)}", lut.table, {"O": name}
    else:
        other = module.netlist.cells[half]
        assert isinstance(other, Lut)
        inputs = list(dict.fromkeys((*lut.inputs, *other.inputs)))
        upper, lower = (
            truth.compose(own.table, tuple(truth.variable(inputs.index(s), 5) for s in own.inputs), 5)
            for own in (lut, other)
        )
        # With I5 high, O6 reads the upper half of the table. O5 always reads the lower.
        nets = [*map(module.name, inputs), *[_ZERO] * (5 - len(inputs)), "1'b1"]
        kind, table, outputs = "LUT6_2", upper << 32 | lower, {"O5": module.name(half), "O6": name}
    pins = {f"I{k}": net for k, net in enumerate(nets)}
    return _instance(f"{kind} #(.INIT({1 << len(nets)}'h{table:x}))", name, **pins, **outputs)


def _carry_cells(module: Module, name: str, chain: CarryChain) -> Iterator[str]:
    size = module.netlist.device.carry_columns
    for first in range(0, len(chain.positions), size):
        own = chain.positions[first : first + size]
        spare, span = [FALSE] * (size - len(own)), f"[{first + size - 1}:{first}]"
        carry = f"{name}_carry[{first - 1}]" if first else module.bit(int(chain.carry_in == TRUE))
        if size == 8:
            entry = {"CI": carry, "CI_TOP": _ZERO}
        else:
            entry = {"CI": carry, "CYINIT": _ZERO} if first else {"CI": _ZERO, "CYINIT": carry}
        yield _instance(
            f"CARRY{size}",
            f"{name}_{first}",
            **entry,
            DI=module.vector([*(position.direct for position in own), *spare]),
            S=module.vector([*(position.propagate for position in own), *spare]),
            O=f"{name}{span}",
            CO=f"{name}_carry{span}",
        )


def _register(module: Module, signal: Signal, register: Register) -> str:
    name, source, address = module.name(signal), module.name(register.source), register.cycles - 1
    if register.cycles == 1:
        return _instance("FDRE #(.INIT(1'b0))", name, C="clk", CE=_ENABLE, R=_ZERO, D=source, Q=name)
    if register.cycles <= 16:
        pins = {f"A{k}": module.bit(address >> k & 1) for k in range(4)}
        return _instance("SRL16E", name, CLK="clk", CE=_ENABLE, **pins, D=source, Q=name)
    return _instance("SRLC32E", name, CLK="clk", CE=_ENABLE, A=f"5'd{address}", D=source, Q=name, Q31="")
