"""Reads the Verilog that tagforge writes into single gates, sharing nothing with the code that wrote it."""
