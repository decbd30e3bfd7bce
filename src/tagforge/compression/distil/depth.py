"""Limits that keep a core's logic shallow, for when the latency budget binds before the LUTs do."""

from dataclasses import dataclass

from tagforge.compression.distil.codes import Code

# In nats: so much that a term beyond the limit never pays.
EXCESS_LOSS = 0.05


@dataclass(frozen=True)
class Depth:
    unit_terms: int = 1000
    score_terms: int = 1000
    table_entries: int = 1000
    quick_codes: bool = False

    def allows(self, code: Code) -> bool:
        return not self.quick_codes or code.is_quick


# One more term or entry would add a level of adders or of LUTs.
SHALLOW = (Depth(10, 5, 50, True), Depth(10, 10, 50, True), Depth(13, 13, 58, True))
SHALLOW_LINEAR = (Depth(score_terms=12, quick_codes=True),)
