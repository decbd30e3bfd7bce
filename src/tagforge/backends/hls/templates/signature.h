{% macro signature(name, top) %}
void {{ name }}(
{% for port in top.inputs %}
    {{ port.type }} {{ port.name }},
{% endfor %}
{% for port in top.outputs %}
    {{ port.type }} &{{ port.name }}{{ ",\n" if not loop.last else ")" }}
{%- endfor %}
{% endmacro %}

{% macro blackbox_signature(top, arguments, result) %}
ap_uint<{{ result[-1][1] + 1 }}> {{ top.name }}_blackbox(
{%- for argument in arguments %}ap_uint<{{ argument[-1][1] + 1 }}> x{{ loop.index0 }}{{ ", " if not loop.last }}{% endfor %})
{%- endmacro %}
