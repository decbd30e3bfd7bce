"""The interpreter's instruction set."""

(FILL, ADD, SUBTRACT, MULTIPLY, LESS, SELECT, JOIN, ROUND, FIELD, CLIP, ZERO_OUTSIDE, TABLE) = range(12)
(ACCUMULATE, TWO_LEVELS, BRANCH, LEAF_IF_LESS, LEAF_UNLESS_LESS, WALK) = range(12, 18)
# An instruction is its opcode, the register that it writes, the registers that it reads, and constants.
OPERANDS, CONSTANTS = 4, 7
# How a port fits a value into its word. The first is also for ports that are given words.
PORT_TRUNCATE, PORT_CLIP, PORT_WRAP, PORT_ZERO = range(4)
PORT_FIELDS = 11
# What the rows hold.
GIVEN_WORDS, GIVEN_SINGLE, GIVEN_DOUBLE = range(3)
BLOCK = 256
WALKED_TOGETHER = 256
