"""From the integer model to a pipelined netlist of cells."""
