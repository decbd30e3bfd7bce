{% from "hls/signature.h" import signature %}
// Written by tagforge.
#pragma once

#include <ap_fixed.h>
{% for name in top.possible_macros %}
{% if loop.first %}

// In case a standard header made a macro of the name.
{% endif %}
#undef {{ name }}
{% endfor %}

// The top function, which sets the hardware's ports.
{{ signature(top.name, top) }};

namespace {{ top.namespace }} {

// The SHA-256 of model.json.
const char model_hash[] = "{{ top.model_hash }}";
const int n_inputs = {{ top.inputs | length }};
const int n_outputs = {{ top.outputs | length }};
const int interval = {{ target.ii }};
{% if cost %}
// The Verilog's latency.{{ "" if told_cycles else " An HLS tool schedules the C++ for itself." }}
const int rtl_latency_cycles = {{ cost.latency_cycles }};
{% endif %}
{% if told_cycles %}
// What the HLS tool is told.
const int latency_cycles = {{ told_cycles }};
{% endif %}

namespace ports {
{% for port in top.inputs + top.outputs %}
typedef {{ port.type }} {{ port.name }}_t;
{% endfor %}
} // namespace ports
{% if top.score_type %}
typedef {{ top.score_type }} score_t;
{% endif %}

// The same without interface pragmas, for a larger design to call.
{{ signature("evaluate", top) }} noexcept;

} // namespace {{ top.namespace }}
