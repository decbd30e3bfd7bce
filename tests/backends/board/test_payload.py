"""Two taggers in one EMP payload, against stand-ins for the framework's packages."""

import re
import shutil

import numpy as np
from mixed_language import bus, harness_from_vhdl, needs_ghdl, play

import tagforge
from tagforge.backends.board.emp import Pattern, pattern_text
from tagforge.tools.emp import read_pattern

LINKS, LINK_BITS = 12, 68
FRAMEWORK = """
library ieee; use ieee.std_logic_1164.all;
package emp_data_types is
    type lword is record
        data : std_logic_vector(63 downto 0);
        valid, start, start_of_orbit, last, strobe : std_logic;
    end record;
    type ldata is array (natural range <>) of lword;
    constant LWORD_NULL : lword := ((others => '0'), others => '0');
end;
package ipbus is
    subtype ipb_wbus is bit;
    subtype ipb_rbus is bit;
    constant IPB_RBUS_NULL : ipb_rbus := '0';
end;
package emp_device_decl is constant N_REGION : integer := 3; end;
package emp_ttc_decl is subtype ttc_stuff_array is bit; end;
package emp_slink_types is
    constant SLINK_MAX_QUADS : integer := 1;
    type slink_input_data_quad_array is array (natural range <>) of bit;
    constant SLINK_INPUT_DATA_ARRAY_NULL : bit := '0';
end;
"""
# A link is 64 bits of data under the flags of a pattern file. A word without its strobe is not valid.
HARNESS = """
library ieee; use ieee.std_logic_1164.all; use work.emp_data_types.all;
entity harness is
    port (clk : in std_logic; given : in std_logic_vector(815 downto 0);
          seen : out std_logic_vector(815 downto 0));
end;
architecture rtl of harness is
    signal d, q : ldata(11 downto 0);
begin
    links : for k in d'range generate
        d(k) <= (data => given(68 * k + 63 downto 68 * k), valid => given(68 * k + 64), strobe => '1',
                 last => given(68 * k + 65), start => given(68 * k + 66),
                 start_of_orbit => given(68 * k + 67));
        seen(68 * k + 67 downto 68 * k) <=
            q(k).start_of_orbit & q(k).start & q(k).last & (q(k).valid and q(k).strobe) & q(k).data;
    end generate;
    payload : entity work.emp_payload port map (
        clk => '0', rst => '0', ipb_in => '0', clk40 => '0', clk_payload => "000", rst_payload => "000",
        clk_p => clk, rst_loc => "000", clken_loc => "111", ctrs => '0', d => d, q => q, backpressure => "0");
end;
"""


def with_second_tagger(payload):
    """What the payload's comment tells a user to do."""
    statements = r"use work.forest_.*|signal forest_.*|forest_tagger.*\n.*|q\(forest_.*"
    payload = re.sub(statements, lambda found: f"{found[0]} {found[0].replace('forest', 'network')}", payload)
    return payload.replace("process (forest_results", "process (forest_results, network_results")


@needs_ghdl
def test_two_taggers_share_a_payload(forest_copy, network_build, tmp_path):
    builds = {"forest": forest_copy, "network": shutil.copytree(network_build, tmp_path / "network")}
    tagforge.board(builds["forest"], jets_per_crossing=2, tmux=18, first_input_link=1, first_output_link=7)
    tagforge.board(builds["network"], jets_per_crossing=2, tmux=18, links=3, first_input_link=6)
    payload = (forest_copy / "board/firmware/hdl/emp_payload.vhd").read_text()
    (tmp_path / "framework.vhd").write_text(FRAMEWORK)
    (tmp_path / "harness.vhd").write_text(with_second_tagger(payload) + HARNESS)
    vhdl, verilog = ["framework.vhd"], []
    for name, build in builds.items():
        # As IPbb reads them: relative to firmware/hdl, and dependencies last.
        for line in reversed((build / f"board/firmware/cfg/{name}_emp.dep").read_text().splitlines()[1:]):
            _, *words = line.split()
            folder, names = (words[1], words[2:]) if words[0] == "--cd" else (".", words)
            paths = [build / "board/firmware/hdl" / folder / file for file in reversed(names)]
            assert all(path.is_file() for path in paths)
            vhdl += [path for path in paths if path.suffix == ".vhd"]
            verilog += [path for path in paths if path.suffix == ".v" and path.stem != name]
        verilog.append(build / f"rtl/{name}.v")
    harness = harness_from_vhdl([*vhdl, "harness.vhd"], ["forest_links", "network_links"], tmp_path)

    frames = np.zeros((1024, LINKS), dtype=object)
    for build in builds.values():
        sent = read_pattern(build / "board/input.txt")
        frames[: len(sent.data), sent.links] = sent.flags.astype(object) << 64 | sent.data.astype(object)
    stimulus = [bus(frame, [LINK_BITS] * LINKS) for frame in frames]
    seen = play([harness, *verilog], stimulus, LINKS * LINK_BITS, LINKS * LINK_BITS, tmp_path)
    links = np.array(seen, dtype=object)[:, None] >> np.arange(LINKS).astype(object) * LINK_BITS
    capture = Pattern(
        tuple(range(LINKS)), (links >> 64 & 15).astype(np.uint8), (links % 2**64).astype(np.uint64)
    )
    (tmp_path / "captured.txt").write_text(pattern_text(capture))
    for build in builds.values():
        report = tagforge.verify_capture(build, tmp_path / "captured.txt")
        assert report["capture_offset_frames"] == report["board"]["jet_latency"]["cycles"]
    assert np.flatnonzero(capture.flags.any(axis=0)).tolist() == [0, 7]
