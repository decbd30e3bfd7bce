{% from "hls/signature.h" import signature %}
// Written by tagforge.
{% block before %}
// Wires carry integers, each in the narrowest type that holds its worst case.
#include "{{ top.name }}_operations.h"
{% if body.layers %}
#include "hls4ml/layers.h"
{% endif %}
{% if body.forests %}
#include "conifer/forests.h"
{% endif %}
#include "{{ top.name }}.h"
{% include "hls/lanes.h" %}
{% endblock %}

{# Without noexcept, g++'s time grows with the square of this function's length. #}
{{ signature(top.namespace + "::evaluate", top) }} noexcept {
    #pragma HLS INLINE
{% block evaluate %}
{% for port in top.inputs %}
    const {{ port.word_type }} _w{{ loop.index0 }} = op::word_of<{{ port.word_type }}>({{ port.name }});
{% endfor %}
{{ body.text }}
{% for port in top.outputs %}
    {{ port.type }} _y{{ loop.index0 }} = 0;
    _y{{ loop.index0 }}.range() = {{ body.results[loop.index0] }};
    {{ port.name }} = _y{{ loop.index0 }};
{% endfor %}
{% endblock %}
}

{{ signature(top.name, top) }} {
    #pragma HLS PIPELINE II={{ target.ii }}
{% if target.latency_cycles %}
    #pragma HLS LATENCY min={{ target.latency_cycles }} max={{ target.latency_cycles }}
{% else %}
    #pragma HLS LATENCY min=1
{% endif %}
{% for port in top.inputs %}
    #pragma HLS INTERFACE ap_none port={{ port.name }}
{% endfor %}
{% for port in top.outputs %}
    #pragma HLS INTERFACE ap_vld port={{ port.name }}
{% endfor %}
    {{ top.namespace }}::evaluate({{ (top.inputs + top.outputs) | join(", ", "name") }});
}
