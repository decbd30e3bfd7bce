"""Reads the part of Verilog that tagforge writes. Whatever a tool might read differently is refused."""

import re
from collections.abc import Iterator, Sequence

from tagforge.errors import CheckError
from tagforge.tools.verilog import truth
from tagforge.tools.verilog.cells import KINDS, add_cell
from tagforge.tools.verilog.expressions import WIDEST, Expressions, Unreadable
from tagforge.tools.verilog.lanes import add_lane
from tagforge.tools.verilog.module import CLOCK, ENABLE, HIGH, LOW, Function, Module, Net, Register, Vector


def _pattern(text: str) -> re.Pattern[str]:
    """A space stands for any white space or none, and NAME for an identifier."""
    return re.compile(text.replace(" ", r"\s*").replace("NAME", r"\b[A-Za-z_]\w*\b"), re.ASCII | re.DOTALL)


_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_PRAGMA = re.compile(
    r"\w\s+translate_o|(?:synopsys|synthesis|pragma)\s+(?:attribute|\w+_\w)|\r(?!\n|\Z)", re.IGNORECASE
)
# Directives and attributes that cannot change a value.
_HINT = r'(?i:keep|dont_touch|keep_hierarchy|shreg_extract|srl_style|use_dsp|max_fanout)(?: = (?:"\w*"|\d+))?'
_HARMLESS = _pattern(
    r"`default_nettype\s+(?:none|wire)\b|`timescale\s+\d+ [munpf]?s / \d+ [munpf]?s\b"
    rf"|\(\* {_HINT}(?: , {_HINT})* \*\)"
)
_TYPE = r"(signed\b)? (?:\[(\d+):(\d+)\])?"
_HEADER = _pattern(r"module\s+(NAME) \((.*)\)")
_PORT = _pattern(rf"(input|output)\s+(wire|reg)\b {_TYPE} (NAME)")
_DECLARATION = _pattern(rf"(wire|reg|localparam)\b {_TYPE} (NAME(?: , NAME)*) (?:= (.*))?")
_STATED_NUMBER = _pattern(r"localparam\s+(NAME) = \d+")
_ASSIGNMENT = _pattern(r"(assign|initial)\b ([^=]*)= (.*)")
_ALWAYS = rf"always @ \( posedge\s+{CLOCK} \)"
_CLOCKED = _pattern(rf"({_ALWAYS})? ([^<=]*)<= (.*)")
_BEGIN = _pattern(rf"{_ALWAYS} begin\b ")
_END = _pattern(r"end\b ")
_CONNECTION = _pattern(r"\.(\w+) \(([^()]*)\)")
_CONNECTIONS = r" \.\w+ \([^()]*\)(?: , \.\w+ \([^()]*\))* "
_INSTANCE = _pattern(rf"(NAME) (?:# \(({_CONNECTIONS})\))? (NAME) \(({_CONNECTIONS})\)")


def read_module(text: str, top: str) -> Module:
    """The module `top` or, if that only passes its ports on to `top__core`, the latter.

    The modules of its lanes come first in the text, and are copied in wherever it has them.
    """
    *sources, rest = re.split(r"\bendmodule\b", _HARMLESS.sub(" ", _COMMENT.sub(_skipped, text)))
    lanes: dict[str, Module] = {}
    while sources and (lane := re.match(rf"\s*module\s+({top}__lane\d+)\b", sources[0])):
        if lane[1] in lanes:
            raise CheckError(f"it defines {lane[1]} twice")
        lanes[lane[1]] = _Reader({}).read(sources.pop(0))
    if rest.strip() or len(sources) not in (1, 2):
        raise CheckError(f"it does not hold just the module {top}")
    module = _Reader(lanes).read(sources[0])
    if len(sources) == 2:
        _check_wrapper(sources[1], module, top)
    elif module.name != top or ENABLE in module.inputs:
        raise CheckError(f"it does not hold just the module {top}")
    return module


def redefined_module(text: str, top: str) -> str | None:
    """A cell, or a module of the core, that some other file defines."""
    names = re.findall(r"\b(?:module|macromodule|primitive)\s+\\?(\w+)", _COMMENT.sub(" ", text))
    own = re.compile(rf"{top}(__core|__lane\d+)?")
    return next((name for name in names if name in KINDS or own.fullmatch(name)), None)


def _skipped(comment: re.Match[str]) -> str:
    if _PRAGMA.search(comment[0]):
        raise CheckError(f"tools may obey the comment {_quoted(comment[0])}")
    return " "


def _quoted(text: str) -> str:
    words = " ".join(text[:200].split())
    return ascii(words if len(words) <= 70 else f"{words[:67]}...")


def _connections(text: str | None) -> dict[str, str]:
    pairs = _CONNECTION.findall(text or "")
    connections = {pin: value.strip() for pin, value in pairs}
    if len(connections) < len(pairs):
        raise Unreadable
    return connections


def _check_wrapper(source: str, core: Module, top: str) -> None:
    """The core's ports then take the wrapper's signs."""
    declarations, _, last = source.strip().removesuffix(";").rpartition(";")
    wrapper, instance = _Reader({}).read(f"{declarations};"), _INSTANCE.fullmatch(last.strip())
    ports = wrapper.inputs | wrapper.outputs

    def widths(module: Module) -> list[dict[str, int]]:
        sides = module.inputs, module.outputs
        return [{name: len(port.nets) for name, port in side.items() if name != ENABLE} for side in sides]

    wiring = sorted([*zip(ports, ports, strict=True), (ENABLE, "1'b1")])
    if (
        not instance
        or (wrapper.name, core.name, instance[1], instance[2]) != (top, f"{top}__core", core.name, None)
        or widths(wrapper) != widths(core)
        or (ENABLE in core.inputs, ENABLE in ports) != (True, False)
        or any(wrapper.drivers[HIGH + 1 :])
        or sorted((pin, net.strip()) for pin, net in _CONNECTION.findall(instance[4])) != wiring
    ):
        raise CheckError(f"the module {top} does more than pass its ports on to {top}__core")
    for side in (core.inputs, core.outputs):
        side.update({name: side[name]._replace(signed=ports[name].signed) for name in side.keys() & ports})


class _Reader:
    def __init__(self, lanes: dict[str, Module]) -> None:
        self._module, self._lanes = Module(), lanes
        self._expressions = Expressions(self._module)
        self._registers: set[Net] = set()
        self._initialised: set[Net] = set()
        self._in_block = False

    def read(self, source: str) -> Module:
        statement = ""
        try:
            for statement in self._statements(source):
                (self._statement if self._module.name else self._header)(statement)
            if self._in_block or not self._module.name:
                raise Unreadable
        except (Unreadable, LookupError, ValueError, RecursionError):
            raise CheckError(
                f"{_quoted(statement)} is not Verilog of the kind that tagforge writes"
            ) from None
        module = self._module
        for name in (CLOCK, ENABLE):
            if name in module.inputs and any(module.drivers[net] for net in module.inputs[name].nets):
                raise CheckError(f"the input {name} is driven from inside")
        return module

    def _statements(self, source: str) -> Iterator[str]:
        *statements, last = map(str.strip, source.split(";"))
        yield from map(self._without_blocks, statements)
        if self._without_blocks(last):
            # With the word that follows it in place of a semicolon, it is refused.
            yield f"{last} endmodule"

    def _without_blocks(self, statement: str) -> str:
        while edge := (_END if self._in_block else _BEGIN).match(statement):
            self._in_block, statement = not self._in_block, statement[edge.end() :]
        return statement

    def _header(self, statement: str) -> None:
        header, module = _HEADER.fullmatch(statement), self._module
        if not header:
            raise Unreadable
        module.name = header[1]
        for text in header[2].split(","):
            port = _PORT.fullmatch(text.strip())
            if not port:
                raise Unreadable
            direction, kind, signed, high, low, name = port.groups()
            self._declare(kind, bool(signed), high, low, name, None)
            (module.inputs if direction == "input" else module.outputs)[name] = module.names[name]

    def _statement(self, statement: str) -> None:
        if self._in_block or "<=" in statement:
            self._clocked(statement)
        elif match := _STATED_NUMBER.fullmatch(statement):
            # Nothing drives this, so no logic may read it.
            self._declare("wire", False, None, None, match[1], None)
        elif match := _DECLARATION.fullmatch(statement):
            kind, signed, high, low, names, value = match.groups()
            *others, last = map(str.strip, names.split(","))
            for name in others:
                self._declare(kind, bool(signed), high, low, name, None)
            self._declare(kind, bool(signed), high, low, last, value)
        elif match := _ASSIGNMENT.fullmatch(statement):
            for net, source in self._assigned(match[2], match[3], to_registers=match[1] == "initial"):
                if match[1] == "initial":
                    self._initialise(net, source)
                else:
                    self._module.drive(net, Function((source,), truth.BUFFER))
        elif match := _INSTANCE.fullmatch(statement):
            pins = {
                pin: self._expressions.wiring(text) for pin, text in _connections(match[4]).items() if text
            }
            if match[1] in self._lanes and not match[2]:
                add_lane(self._module, self._lanes[match[1]], match[3], pins, self._registers)
            else:
                add_cell(self._module, match[1], match[3], _connections(match[2]), pins)
        else:
            raise Unreadable

    def _clocked(self, statement: str) -> None:
        match = _CLOCKED.fullmatch(statement)
        if not match or bool(match[1]) == self._in_block:
            raise Unreadable
        for net, source in self._assigned(match[2], match[3], to_registers=True):
            self._module.drive(net, Register((source,)))

    def _assigned(self, target: str, value: str, to_registers: bool) -> Iterator[tuple[Net, Net]]:
        nets = self._expressions.wiring(target.strip())
        if any((net in self._registers) != to_registers for net in nets):
            raise Unreadable
        return zip(nets, self._expressions.nets(value, len(nets)), strict=True)

    def _initialise(self, net: Net, source: Net) -> None:
        if source > HIGH or net in self._initialised:
            raise Unreadable
        self._initialised.add(net)
        if source == LOW:
            self._module.cleared.add(net)

    def _declare(
        self, kind: str, signed: bool, high: str | None, low: str | None, name: str, value: str | None
    ) -> None:
        first = int(low or 0)
        width = int(high or 0) + 1 - first
        # A constant without a range would take the width of its value.
        if name in self._module.names or not 0 < width <= WIDEST or (kind == "localparam" and not high):
            raise Unreadable
        given: Sequence[Net] = () if value is None else self._expressions.nets(value, width)
        if kind == "localparam" and max(given) > HIGH:
            raise Unreadable
        module = self._module
        if given and kind != "reg":
            # Driving such a wire again must not count as driving what it reads.
            nets = [
                net if module.drivers[net] else module.add(Function((net,), truth.BUFFER)) for net in given
            ]
        else:
            nets = list(module.new_nets(width))
        if kind == "reg":
            self._registers.update(nets)
            for net, source in zip(nets, given, strict=False):
                self._initialise(net, source)
        self._module.names[name] = Vector(nets, first, signed)
