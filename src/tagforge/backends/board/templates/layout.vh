{% set prefix = top.name | upper %}
// Written by tagforge for {{ top.name }}. The counts of links are per core.
`ifndef {{ prefix }}_LAYOUT
`define {{ prefix }}_LAYOUT
`define {{ prefix }}_MODEL_HASH 256'h{{ top.model_hash }}
{% for name, value in values.items() %}
`define {{ prefix }}_{{ name }} {{ value }}
{% endfor %}
`endif
