{% set prefix = top.name | upper %}
-- Written by tagforge for {{ top.name }}. The counts of links are per core.
package {{ top.name }}_layout is
{% for name, value in values.items() %}
    constant {{ prefix }}_{{ name }} : natural := {{ value }};
{% endfor %}

    -- The board's links that it reads and writes.
    subtype {{ top.name }}_rx_links is natural range {{ layout.input_links[-1] }} downto {{ layout.input_links[0] }};
    subtype {{ top.name }}_tx_links is natural range {{ layout.output_links[-1] }} downto {{ layout.output_links[0] }};
end package;
