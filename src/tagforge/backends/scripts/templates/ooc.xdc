# Written by tagforge. The IP core's clock while it is synthesised out of context.
# Inside a design, that design's clock applies.
create_clock -name clk -period {{ period }} [get_ports clk]
