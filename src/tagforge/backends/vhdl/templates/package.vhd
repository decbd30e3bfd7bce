-- Written by tagforge. Declares the Verilog module {{ top.name }}, of rtl/ or netlist/, for VHDL-93 and later.
-- Every name begins with the core's, so that a design can use the packages of several cores.
library ieee;
use ieee.std_logic_1164.all;

package {{ top.name }}_pkg is
    -- The SHA-256 of model.json.
    constant {{ top.name }}_model_hash : std_logic_vector(255 downto 0) :=
        x"{{ top.model_hash }}";
    -- From in_valid to out_valid, and from one jet to the next.
    constant {{ top.name }}_latency_cycles : natural := {{ latency_cycles }};
    constant {{ top.name }}_interval : natural := {{ target.ii }};

    -- A port's value is its word times 2**(-frac). A signed word is in two's complement.
{% for port in top.inputs + top.outputs %}
    subtype {{ top.name }}_{{ port.name }}_t is std_logic_vector({{ port.type.bits - 1 }} downto 0);
    constant {{ top.name }}_{{ port.name }}_frac : integer := {{ port.type.frac }};
    constant {{ top.name }}_{{ port.name }}_signed : boolean := {{ port.type.signed | lower }};
{% endfor %}

    component {{ top.name }} is
        port (
            clk : in std_logic;
            in_valid : in std_logic;
{% for port in top.inputs %}
            {{ port.name }} : in std_logic_vector({{ port.type.bits - 1 }} downto 0);
{% endfor %}
            out_valid : out std_logic;
{% for port in top.outputs %}
            {{ port.name }} : out std_logic_vector({{ port.type.bits - 1 }} downto 0){{ ";" if not loop.last }}
{% endfor %}
        );
    end component;
end package;
