"""One delay, in picoseconds, per kind of cell and net of an UltraScale+ device at speed grade -2."""

CLOCK_TO_Q = 80
LUT = 100
WIDE_MUX = 70
CARRY_FROM_DATA = 180
CARRY4_FROM_CARRY = 50
GENERAL_NET = 550
DEDICATED_NET = 30
