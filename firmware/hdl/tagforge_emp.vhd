-- A tagger on the links of the EMP framework, whose records Verilog cannot take.
-- The flags of the first input link stand for all of them.
library ieee;
use ieee.std_logic_1164.all;

use work.emp_data_types.all;
use work.tagforge_layout.all;

entity tagforge_emp is
    port (
        clk_p : in  std_logic;
        d     : in  ldata(TAGFORGE_CORES * TAGFORGE_INPUT_LINKS - 1 downto 0);
        q     : out ldata(TAGFORGE_CORES * TAGFORGE_OUTPUT_LINKS - 1 downto 0)
    );
end entity;

architecture rtl of tagforge_emp is
    component tagforge_links is
        port (
            clk                                            : in  std_logic;
            rx_start_of_orbit, rx_start, rx_last, rx_valid : in  std_logic;
            rx_data                                        : in  std_logic_vector(64 * d'length - 1 downto 0);
            tx_start_of_orbit, tx_start, tx_last, tx_valid : out std_logic;
            tx_data                                        : out std_logic_vector(64 * q'length - 1 downto 0)
        );
    end component;

    signal rx_data                            : std_logic_vector(64 * d'length - 1 downto 0);
    signal tx_data                            : std_logic_vector(64 * q'length - 1 downto 0);
    signal start_of_orbit, start, last, valid : std_logic;
begin
    inputs : for k in d'range generate
        rx_data(64 * k + 63 downto 64 * k) <= d(k).data;
    end generate;

    links : tagforge_links
        port map (
            clk => clk_p,
            rx_start_of_orbit => d(0).start_of_orbit, rx_start => d(0).start, rx_last => d(0).last,
            rx_valid => d(0).valid, rx_data => rx_data,
            tx_start_of_orbit => start_of_orbit, tx_start => start, tx_last => last,
            tx_valid => valid, tx_data => tx_data
        );

    outputs : for k in q'range generate
        q(k).data           <= tx_data(64 * k + 63 downto 64 * k);
        q(k).start_of_orbit <= start_of_orbit;
        q(k).start          <= start;
        q(k).last           <= last;
        q(k).valid          <= valid;
        q(k).strobe         <= '1';
    end generate;
end architecture;
