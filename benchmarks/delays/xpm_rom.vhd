-- Stands in for AMD's xpm_memory_sprom: a table from a file of 32-bit hexadecimal words, and a register.
library ieee;
use ieee.std_logic_1164.all;

package vcomponents is
  component xpm_memory_sprom
    generic (
      ADDR_WIDTH_A, READ_DATA_WIDTH_A, READ_LATENCY_A, MEMORY_SIZE, AUTO_SLEEP_TIME, USE_MEM_INIT : integer;
      MEMORY_INIT_FILE, MEMORY_INIT_PARAM, MEMORY_OPTIMIZATION, MEMORY_PRIMITIVE, READ_RESET_VALUE_A : string);
    port (
      clka, ena, regcea, rsta, sleep, injectdbiterra, injectsbiterra : in std_logic;
      addra : in std_logic_vector(ADDR_WIDTH_A - 1 downto 0);
      douta : out std_logic_vector(READ_DATA_WIDTH_A - 1 downto 0);
      dbiterra, sbiterra : out std_logic);
  end component;
end package;

library ieee;
use ieee.std_logic_1164.all;
use ieee.numeric_std.all;
use std.textio.all;

entity xpm_memory_sprom is
  generic (
    ADDR_WIDTH_A, READ_DATA_WIDTH_A, READ_LATENCY_A, MEMORY_SIZE, AUTO_SLEEP_TIME, USE_MEM_INIT : integer;
    MEMORY_INIT_FILE, MEMORY_INIT_PARAM, MEMORY_OPTIMIZATION, MEMORY_PRIMITIVE, READ_RESET_VALUE_A : string);
  port (
    clka, ena, regcea, rsta, sleep, injectdbiterra, injectsbiterra : in std_logic;
    addra : in std_logic_vector(ADDR_WIDTH_A - 1 downto 0);
    douta : out std_logic_vector(READ_DATA_WIDTH_A - 1 downto 0);
    dbiterra, sbiterra : out std_logic);
end entity;

architecture table of xpm_memory_sprom is
  -- Each bit of the words is one constant, so that no tool takes the table for a memory.
  type columns is array (douta'range) of std_logic_vector(2 ** ADDR_WIDTH_A - 1 downto 0);

  impure function load return columns is
    file source : text open read_mode is MEMORY_INIT_FILE;
    variable row : line;
    variable word : std_logic_vector(31 downto 0);
    variable bits : columns;
  begin
    for address in 0 to 2 ** ADDR_WIDTH_A - 1 loop
      readline(source, row);
      hread(row, word);
      for place in bits'range loop
        bits(place)(address) := word(place);
      end loop;
    end loop;
    return bits;
  end function;

  constant CONTENT : columns := load;
begin
  assert READ_LATENCY_A = 1 severity failure;
  each_bit : for place in douta'range generate
    constant COLUMN : std_logic_vector(2 ** ADDR_WIDTH_A - 1 downto 0) := CONTENT(place);
  begin
    douta(place) <= COLUMN(to_integer(unsigned(addra))) when rising_edge(clka);
  end generate;
end architecture;
