"""The slowest path of an alkaid design under the compiler's delays, from its operations alone.

Whatever is left open goes to the peer. An adder is a LUT and a carry chain, with one pin for each bit.
Adding a constant takes no LUT. Gates that follow each other merge. The input registers are copied freely.
"""

import math
from collections import Counter

from tagforge.compiler.device import DEFAULT_DEVICE
from tagforge.compiler.scheduling import LEAST_FANOUT

DELAYS = DEFAULT_DEVICE.delays
NEGATE, INPUT, ADD, SUBTRACT, RELU, QUANTIZE, ADD_CONSTANT, CONSTANT, MUX = range(-2, 7)
TABLE, UNARY, BINARY = 8, 9, 10
GATES = (RELU, MUX, UNARY, BINARY)


def slowest_path_ns(logic):
    ops = logic.ops
    drivers, pins = [], Counter()
    for number, op in enumerate(ops):
        is_wire = op.opcode == QUANTIZE or (op.opcode == RELU and ops[op.addr[0]].qint.min >= 0)
        drivers.append(drivers[op.addr[0]] if is_wire else number)
        if not is_wire:
            pins.update({drivers[own]: max(op.cost, 1) if op.opcode == TABLE else 1 for own in op.addr})
    # For each operation, the arrival of its bits by their powers of two.
    arrivals = []

    def at_pins(number, shift=0):
        driver = drivers[number]
        fanout = min(pins[driver], LEAST_FANOUT) if ops[driver].opcode == INPUT else pins[driver]
        return {place + shift: time + DELAYS.general_net(fanout) for place, time in arrivals[number].items()}

    for number, op in enumerate(ops):
        signed, whole, fractional = map(int, op.qint.kif)
        places = range(-fractional, whole + signed)
        if op.opcode == CONSTANT or not places:
            arrivals.append({})
        elif op.opcode == INPUT:
            arrivals.append(dict.fromkeys(places, DELAYS.clock_to_q))
        elif drivers[number] != number:
            bits, shift = arrivals[op.addr[0]], op.data[0] if op.opcode == QUANTIZE else 0
            arrivals.append({k: bits[k - shift] for k in places if k - shift in bits})
        elif op.opcode in (ADD, SUBTRACT):
            a, b = op.addr
            shifted = {place + op.data[0]: time for place, time in arrivals[b].items()}
            first = max(min(bits, default=places[0]) for bits in (arrivals[a], shifted))
            below = {place: time for place, time in (arrivals[a] | shifted).items() if place < first}
            lut = DELAYS.lut + DELAYS.dedicated_net
            arrivals.append(below | _chain([at_pins(a), at_pins(b, op.data[0])], first, places.stop, lut))
        elif op.opcode in (ADD_CONSTANT, NEGATE):
            arrivals.append(_chain([at_pins(op.addr[0])], places.start, places.stop, 0))
        elif op.opcode in GATES:
            merged = (
                max(arrivals[own].values())
                if ops[drivers[own]].opcode in GATES
                else max(at_pins(own).values()) + DELAYS.lut
                for own in op.addr
                if arrivals[own]
            )
            arrivals.append(dict.fromkeys(places, max(merged, default=0)))
        elif op.opcode == TABLE:
            index = at_pins(op.addr[0])
            muxes = min(max(len(index) - 6, 0), DEFAULT_DEVICE.mux_levels)
            # The last bits of the index may choose in the multiplexers.
            first = sorted(index.values())[:6]
            ready = max(first, default=0) + DELAYS.lut + muxes * (DELAYS.dedicated_net + DELAYS.wide_mux)
            arrivals.append(dict.fromkeys(places, max([ready, *index.values()])))
        else:
            raise ValueError(f"alkaid's operation {op.opcode} has no delay here.")
    last = max(time for number in logic.out_idxs if number >= 0 for time in arrivals[number].values())
    return (last + DELAYS.dedicated_net + DELAYS.setup + DELAYS.detour) / 1000


def _chain(operands, first, end, lut):
    carry, sums = -math.inf, {}
    for place in range(first, end):
        if (place - first) % DEFAULT_DEVICE.carry_columns == 0:
            carry += DELAYS.dedicated_net + DELAYS.carry_from_carry
        ready = max(bits.get(place, -math.inf) for bits in operands)
        carry = max(carry, ready + lut + DELAYS.carry_from_data)
        if carry > 0:
            sums[place] = carry
    return sums
