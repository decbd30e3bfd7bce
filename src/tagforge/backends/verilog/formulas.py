"""Small truth tables as Boolean formulas."""

from functools import lru_cache

from tagforge.compiler import truth


def formula(table: int, names: list[str]) -> str:
    return _formula(table, len(names))[1].format(*names)


def _joined(operator: str, *operands: tuple[str, str]) -> tuple[str, str]:
    """Operands and the result are a formula's outermost operator, if any, and its text."""
    return operator, f" {operator} ".join(
        text if op in ("", operator) else f"({text})" for op, text in operands
    )


@lru_cache(maxsize=1 << 14)
def _formula(table: int, count: int) -> tuple[str, str]:
    """No arm of a conditional is constant: tools would turn that into a register's slow reset pin."""
    true = truth.ones(count)
    places = truth.support(table, count)
    if not places:
        return "", f"1'b{table & 1}"
    halves = {place: truth.cofactors(table, place, count) for place in reversed(places)}
    for place, (low, high) in halves.items():
        plain, inverted = ("", f"{{{place}}}"), ("", f"~{{{place}}}")
        if len(places) == 1:
            return plain if high else inverted
        for applies, operator, name, rest in (
            (low == 0, "&", plain, high),
            (high == 0, "&", inverted, low),
            (high == true, "|", plain, low),
            (low == true, "|", inverted, high),
            (low ^ high == true, "^", plain, low),
        ):
            if applies:
                return _joined(operator, name, _formula(rest, count))
    place = min(halves, key=lambda k: sum(len(truth.support(half, count)) for half in halves[k]))
    arms = (_formula(half, count) for half in reversed(halves[place]))
    if_set, if_clear = (f"({text})" if operator else text for operator, text in arms)
    return "?", f"{{{place}}} ? {if_set} : {if_clear}"
