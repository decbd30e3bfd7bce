"""The netlist as an RTL black box: its Verilog shell, its C model and the JSON that joins them (UG1399)."""

import json
import re
from collections.abc import Sequence

from tagforge.backends.hls.graph import Body
from tagforge.backends.rendering import render
from tagforge.backends.top import Top, TopPort, fields
from tagforge.backends.verilog import verilog_project
from tagforge.compiler.cost import Cost
from tagforge.compiler.device import device_for
from tagforge.compiler.lowering import lower
from tagforge.errors import InputError
from tagforge.ir.model import Model
from tagforge.target import Target

# The widest ap_uint that the tools take by default.
_MOST_BITS = 1024
_HANDSHAKE = ("idle", "start", "ready", "done", "continue")


def blackbox_sources(model: Model, top: Top, target: Target, cost: Cost | None) -> dict[str, str]:
    if fault := _fault(top, target, cost):
        raise InputError(f"--hls blackbox {fault}. Choose --hls library or flat.")
    assert cost is not None
    name, values = f"{top.name}_blackbox", _shell(top)
    verilog = blackbox_verilog(top, verilog_project(model, target).files[f"netlist/{top.name}.v"])
    description = {
        "c_function_name": name,
        "rtl_top_module_name": name,
        "c_files": [{"c_file": f"hls/{name}.cpp", "cflag": "-std=c++0x"}],
        "rtl_files": list(verilog),
        "c_parameters": [
            {"c_name": f"x{k}", "c_port_direction": "in", "rtl_ports": {"data_read_in": f"x{k}"}}
            for k in range(len(_buses(top.inputs)))
        ],
        "c_return": {"c_port_direction": "out", "rtl_ports": {"data_write_out": "y"}},
        "rtl_common_signal": {
            **{"module_clock": "ap_clk", "module_reset": "ap_rst", "module_clock_enable": "ap_ce"},
            # Empty names ask for ap_ctrl_none.
            **{f"ap_ctrl_chain_protocol_{signal}": "" for signal in _HANDSHAKE},
        },
        "rtl_performance": {"latency": str(cost.latency_cycles), "II": "1"},
        "rtl_resource_usage": {
            "FF": str(cost.ff),
            "LUT": str(cost.lut),
            "BRAM": "0",
            "URAM": "0",
            "DSP": "0",
        },
    }
    return verilog | {
        f"hls/{top.name}.cpp": render("hls/blackbox_top.cpp", target=target, **values),
        f"hls/{name}.cpp": render("hls/blackbox.cpp", body=Body(lower(model), top.namespace), **values),
        f"hls/{name}.json": json.dumps(description, indent=1) + "\n",
    }


def blackbox_verilog(top: Top, netlist: str) -> dict[str, str]:
    """The shell, and the netlist without its top module, whose name the HLS top has."""
    return {
        f"hls/{top.name}_blackbox.v": render("hls/blackbox.v", **_shell(top)),
        f"hls/{top.name}__core.v": re.sub(rf"(?ms)^module {top.name} .*?^endmodule\n", "", netlist),
    }


def _shell(top: Top) -> dict[str, object]:
    """Each argument and the result as `fields`."""
    arguments = [list(fields(ports)) for ports in _buses(top.inputs)]
    return {"top": top, "arguments": arguments, "result": list(fields(top.outputs))}


def _buses(ports: Sequence[TopPort]) -> list[list[TopPort]]:
    buses: list[list[TopPort]] = [[]]
    for port in ports:
        if sum(each.type.bits for each in [*buses[-1], port]) > _MOST_BITS:
            buses.append([])
        buses[-1].append(port)
    return buses


def _fault(top: Top, target: Target, cost: Cost | None) -> str | None:
    if device_for(target.part) is None:
        return f"needs a netlist, and tagforge does not know the cells of {target.part}"
    if cost is None:
        return "needs a netlist, and the model is too large for one"
    if cost.lanes > 1:
        return "cannot hold a core that --ii has folded, since it has no valid signal"
    if len(_buses(top.outputs)) > 1:
        return f"returns at most {_MOST_BITS:,} bits, and the outputs have more"
    return None
