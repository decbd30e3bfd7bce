{% from "hls/signature.h" import blackbox_signature %}
{% set wires = namespace(count=0) %}
// Written by tagforge. The black box's C model, which only simulations run.
#include "{{ top.name }}_operations.h"
{% include "hls/lanes.h" %}

{{ blackbox_signature(top, arguments, result) }} noexcept {
    #pragma HLS INLINE off
    using {{ top.namespace }}::op;
{% for argument in arguments %}
{% set bus = loop.index0 %}
{% for port, high, low in argument %}
    const {{ port.word_type }} _w{{ wires.count }} = x{{ bus }}.range({{ high }}, {{ low }});
{% set wires.count = wires.count + 1 %}
{% endfor %}
{% endfor %}
{{ body.text }}
    ap_uint<{{ result[-1][1] + 1 }}> y = 0;
{% for port, high, low in result %}
    y.range({{ high }}, {{ low }}) = ap_uint<{{ port.type.bits }}>({{ body.results[loop.index0] }});
{% endfor %}
    return y;
}
