// Written by tagforge. The netlist with the ports of an HLS black box, and no handshake.
// It needs no reset, and stands still while ap_ce is low.
`timescale 1ns / 1ps

module {{ top.name }}_blackbox (
    input ap_clk,
    input ap_rst,
    input ap_ce,
{% for argument in arguments %}
    input [{{ argument[-1][1] }}:0] x{{ loop.index0 }},
{% endfor %}
    output [{{ result[-1][1] }}:0] y
);
    {{ top.name }}__core core (
{% for argument in arguments %}
{% set bus = loop.index0 %}
{% for port, high, low in argument %}
        .{{ port.name }}(x{{ bus }}[{{ high }}:{{ low }}]),
{% endfor %}
{% endfor %}
{% for port, high, low in result %}
        .{{ port.name }}(y[{{ high }}:{{ low }}]),
{% endfor %}
        .clk(ap_clk), .clock__enable(ap_ce), .in_valid(1'b1), .out_valid()
    );
endmodule
