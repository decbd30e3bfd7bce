"""Prints a netlist as portable Verilog-2001: formulas, additions and registers."""

from collections.abc import Iterator

from tagforge.backends.verilog.formulas import formula
from tagforge.backends.verilog.module import Module, module_text
from tagforge.compiler.netlist import CHOOSE, TRUE, Bundle, CarryChain, Cell, Lut, Register, Signal, WideMux


def rtl_text(module: Module) -> str:
    lanes = "".join(module.lane_text(bundle, ["clk"], _body(module, bundle)) for bundle in module.bundles)
    body = [*module.constants(), *module.exits(), *_body(module, None), *module.instances(["clk"])]
    top = module_text(module.top, module.ports(True), [*body, *module.outputs()])
    return f"{module.header()}\n{lanes}{top}\n`default_nettype wire\n"


def _body(module: Module, bundle: Bundle | None) -> Iterator[str]:
    registers = {s: cell for s, cell in module.cells(bundle) if isinstance(cell, Register)}
    # In a folded core a stage also reads the registers of later ones, so all are declared first.
    yield ""
    valid = {module.netlist.in_valid}
    for signal, register in registers.items():
        yield f"reg {', '.join(_line(module, signal, register))};"
        if register.source in valid:
            valid.add(signal)
            yield f"initial {module.name(signal)} = 1'b0;"
    for heading, cells in module.stages(bundle):
        yield from ("", heading, "always @(posedge clk) begin")
        for signal, cell in cells:
            if isinstance(cell, Register):
                line = _line(module, signal, cell)
                sources = [module.name(cell.source), *line]
                yield from (f"    {name} <= {source};" for name, source in zip(line, sources, strict=False))
        yield "end"
        yield from (_logic(module, signal, cell) for signal, cell in cells if signal not in registers)


def _line(module: Module, signal: Signal, register: Register) -> list[str]:
    return [*(f"{module.name(signal)}_{k}" for k in range(1, register.cycles)), module.name(signal)]


def _logic(module: Module, signal: Signal, cell: Cell) -> str:
    if isinstance(cell, CarryChain):
        size = len(cell.positions)
        direct = module.vector(position.direct for position in cell.positions)
        propagate = module.vector(position.propagate for position in cell.positions)
        carry = f" + {size}'d1" * (cell.carry_in == TRUE)
        return f"wire [{size - 1}:0] {module.sum_name(signal)} = {direct} + ({propagate} ^ {direct}){carry};"
    assert isinstance(cell, Lut | WideMux)
    table = cell.table if isinstance(cell, Lut) else CHOOSE
    return f"wire {module.name(signal)} = {formula(table, list(map(module.name, cell.inputs)))};"
