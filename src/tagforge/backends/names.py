"""Identifiers for a core and its ports that are legal and distinct in C++, Verilog, VHDL and Tcl."""

import re
from dataclasses import dataclass

from tagforge.ir.model import Model

_CPP = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class
compl concept const const_cast consteval constexpr constinit continue co_await co_return co_yield decltype
default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline
int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template
this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void volatile
wchar_t while xor xor_eq main std nnet hls conifer NULL EOF NAN INFINITY errno stdin stdout stderr linux unix
"""
# SystemVerilog's too: several tools read every source as that language.
_VERILOG = """
accept_on alias always always_comb always_ff always_latch assert assign assume automatic before begin bind
bins binsof bit buf bufif0 bufif1 byte casex casez cell chandle checker clocking cmos config constraint
context cover covergroup coverpoint cross deassign defparam design disable dist edge end endcase endchecker
endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage endprimitive
endprogram endproperty endsequence endspecify endtable endtask event eventually expect extends final
first_match force foreach forever fork forkjoin function generate genvar global highz0 highz1 iff ifnone
ignore_bins illegal_bins implements implies import incdir include initial inout input inside instance integer
interconnect interface intersect join join_any join_none large let liblist library local localparam logic
longint macromodule mailbox matches medium modport module nand negedge nettype nexttime nmos nor
noshowcancelled notif0 notif1 null output package packed parameter pmos posedge primitive priority process
program property pull0 pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase
randsequence rcmos real realtime ref reg reject_on release repeat restrict rnmos rpmos rtran rtranif0 rtranif1
s_always s_eventually s_nexttime s_until s_until_with scalared semaphore sequence shortint shortreal
showcancelled small soft solve specify specparam string strong strong0 strong1 super supply0 supply1
sync_accept_on sync_reject_on table tagged task throughout time timeprecision timeunit tran tranif0 tranif1
tri tri0 tri1 triand trior trireg type unique unique0 until until_with untyped use uwire var vectored wait
wait_order wand weak weak0 weak1 wildcard wire with within wor xnor
"""
# Through VHDL-2019, with the libraries and types that a component's declaration names. VHDL ignores case.
_VHDL = """
abs access after alias all and architecture array assert assume assume_guarantee attribute begin block body
buffer bus case component configuration constant context cover default disconnect downto else elsif end entity
exit fairness file for force function generate generic group guarded if impure in inertial inherit inout is
label library linkage literal loop map mod nand new next nor not null of on open or others out package
parameter port postponed private procedure process property protected pure range record register reject
release rem report restrict restrict_guarantee return rol ror select sequence severity shared signal sla sll
sra srl strong subtype then to transport type unaffected units until use variable view vmode vpkg vprop vunit
wait when while with xnor xor ieee std work std_logic std_logic_vector
"""
_RESERVED = frozenset(f"{_CPP} {_VERILOG}".split())
_RESERVED_IN_ANY_CASE = frozenset(f"{_VHDL} clk in_valid out_valid latency_cycles model_hash".split())
_LONGEST = 64
# A port may have these names, but no global function or module: they are the C library's types, variables
# and macros, the ap_fixed headers', the FPGA's cells and our wrappers.
_TAKEN_GLOBALLY = re.compile(
    r"\w+_t|u_?(char|short|int|long)|FILE|va_list|fd_(set|mask)|timezone|daylight|tzname|signgam|environ"
    r"|alloca|offsetof|fpclassify|signbit|is(finite|inf|nan|(sub)?normal|x?digit|unordered|less\w*|greater\w*)"
    r"|retval|valtype|evaluate|(af|ssdm|AESL|PTHREAD|pthread|tagforge)_\w+"
    r"|LUT\d\w*|FD[CPRS]E\w*|LD[CP]E|CARRY\d|MUX(F\d|CY)|XORCY|SRLC?\d+E?|INV|VCC|GND|[IO]?BUF[GHT]?"
    r"|DSP\d+\w*|U?RAM\w?\d+\w*|glbl"
)


@dataclass(frozen=True)
class Interface:
    """No identifier starts with an underscore or holds two in a row: back ends may use those inside."""

    top: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def identifier(name: str) -> str:
    """The name itself wherever it is legal."""
    legal = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:_LONGEST].rstrip("_")
    is_reserved = legal in _RESERVED or legal.lower() in _RESERVED_IN_ANY_CASE
    if not legal[:1].isalpha() or is_reserved or legal.lower().startswith("ap_"):
        legal = f"x_{legal}".rstrip("_")
    # HLS gives each output a port NAME_ap_vld.
    return f"{legal}_x" if legal.lower().endswith("_ap_vld") else legal


def interface(model: Model) -> Interface:
    core = f"x_{model.name}" if _TAKEN_GLOBALLY.fullmatch(identifier(model.name)) else model.name
    names = [output.name for output in model.outputs] + [core, *model.features]
    chosen = [""] * len(names)
    taken: set[str] = set()
    # Legal names choose first. Case does not tell names apart, since Vitis also writes VHDL.
    for k in sorted(range(len(names)), key=lambda k: identifier(names[k]) != names[k]):
        stem = candidate = identifier(names[k])
        copy = 1
        while candidate.lower() in taken:
            copy += 1
            candidate = f"{stem}_{copy}"
        taken.add(candidate.lower())
        chosen[k] = candidate
    top = len(model.outputs)
    return Interface(chosen[top], tuple(chosen[top + 1 :]), tuple(chosen[:top]))
