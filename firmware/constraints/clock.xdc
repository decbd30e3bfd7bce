# For tagforge_links or tagforge_axis on its own (read_xdc -mode out_of_context).
# Inside a board's design, that design's clock applies and this file is not needed.

# The period that the core was built for, rounded down. `tagforge board` sets it.
set period_ns 2.777
create_clock -name tagger_clock -period $period_ns [get_ports *clk]

# Without these, the paths from and to the ports go untimed. They stand for a register just outside.
set_input_delay -clock tagger_clock -max 0.3 [get_ports -filter {DIRECTION == IN && NAME !~ *clk}]
set_output_delay -clock tagger_clock -max 0.3 [get_ports -filter {DIRECTION == OUT}]
