{% extends "hls/top.cpp" %}
{% block before %}
{% from "hls/signature.h" import blackbox_signature %}
// The netlist does the work. From the build folder, add it to a project with
//   add_files -blackbox hls/{{ top.name }}_blackbox.json
#include <ap_int.h>

#ifdef __SYNTHESIS__
{{ blackbox_signature(top, arguments, result) }} noexcept;
#else
// So that this file is enough for a C++ compiler. An HLS tool links the model a second time.
__attribute__((weak)) {{ blackbox_signature(top, arguments, result) }} noexcept;
#include "{{ top.name }}_blackbox.cpp"
#endif
#include "{{ top.name }}.h"
{% endblock %}
{% block evaluate %}
{% for argument in arguments %}
{% set bus = loop.index0 %}
    ap_uint<{{ argument[-1][1] + 1 }}> _x{{ bus }} = 0;
{% for port, high, low in argument %}
    _x{{ bus }}.range({{ high }}, {{ low }}) = ap_uint<{{ port.type.bits }}>({{ port.name }}.range());
{% endfor %}
{% endfor %}
    ap_uint<{{ result[-1][1] + 1 }}> _y = ::{{ top.name }}_blackbox({% for _ in arguments %}_x{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %});
{% for port, high, low in result %}
    {{ port.type }} _y{{ loop.index0 }} = 0;
    _y{{ loop.index0 }}.range() = ap_uint<{{ port.type.bits }}>(_y.range({{ high }}, {{ low }}));
    {{ port.name }} = _y{{ loop.index0 }};
{% endfor %}
{% endblock %}
