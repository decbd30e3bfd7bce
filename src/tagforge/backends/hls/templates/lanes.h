{% if body.functions %}

// Equal lanes share a function, whose results are its last arguments.
namespace {{ top.namespace }} {
{% for function in body.functions %}

{{ function }}
{% endfor %}

} // namespace {{ top.namespace }}
{% endif %}
