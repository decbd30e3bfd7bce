{% macro signature(name, top) %}
void {{ name }}(
{% for port in top.inputs %}
    {{ port.type }} {{ port.name }},
{% endfor %}
{% for port in top.outputs %}
    {{ port.type }} &{{ port.name }}{{ ",\n" if not loop.last else ")" }}
{%- endfor %}
{% endmacro %}
