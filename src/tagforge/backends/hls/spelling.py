"""How C++ spells the types of the integer model."""

from tagforge.ir.fixed import Overflow, Range, Rounding


def union(*ranges: Range) -> Range:
    return Range(min(each.low for each in ranges), max(each.high for each in ranges))


def integer_type(bounds: Range) -> str:
    return f"ap_{'' if bounds.signed else 'u'}int<{bounds.bits}>"


def fixed_type(
    signed: bool, bits: int, frac: int, rounding: Rounding = Rounding.TRN, overflow: Overflow = Overflow.SAT
) -> str:
    """Unlike a port's type, it may have any width."""
    return f"ap_{'' if signed else 'u'}fixed<{bits},{bits - frac},{rounding},{overflow}>"


def native_type(bounds: Range) -> str:
    """Arrays of built-in types compile at once, while each `ap_int` element costs a constructor call."""
    kinds = {"signed char": 8, "short": 16, "int": 32, "long long": 64}
    return next(kind for kind, bits in kinds.items() if Range.of_word(True, bits).covers(bounds))
