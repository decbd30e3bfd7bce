// Written by tagforge: the ports of {{ top.name }} as two buses.
`timescale 1ns / 1ps

module {{ top.name }}_core (
    input  wire clk,
    input  wire jet_valid,
    input  wire [{{ values.JET_BITS - 1 }}:0] jet,
    output wire result_valid,
    output wire [{{ values.RESULT_BITS - 1 }}:0] result
);
    {{ top.name }} core__0 (
{% for bus, ports in (("jet", top.inputs), ("result", top.outputs)) %}
{% for port, high, low in fields(ports) %}
        .{{ port.name }}({{ bus }}[{{ high }}:{{ low }}]),  // {{ port.type }}
{% endfor %}
{% endfor %}
        .clk(clk), .in_valid(jet_valid), .out_valid(result_valid)
    );
endmodule
