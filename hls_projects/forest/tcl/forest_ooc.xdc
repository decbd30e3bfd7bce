# Written by tagforge. The IP core's clock while it is synthesised out of context.
# Inside a design, that design's clock applies.
create_clock -name clk -period 2.777 [get_ports clk]
