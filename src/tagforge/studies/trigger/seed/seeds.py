"""The plain single-jet seed, and the tagged seed that is proposed beside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.studies.cuts import Cut
from tagforge.studies.findings import Role
from tagforge.studies.jets import JetSet
from tagforge.studies.trigger.rates import rates

PLAIN, TAGGED, EITHER, ADDED = "plain seed", "tagged seed", "either", "added to the plain seed"
LOOKS: dict[str, dict[str, Any]] = {
    PLAIN: {"role": Role.PLAIN},
    TAGGED: {"role": Role.CORE, "colour": TAGGED},
    EITHER: {"colour": "both seeds", "dashed": True},
    ADDED: {"colour": "both seeds", "dashed": True},
}


@dataclass(frozen=True)
class Seeds:
    """Both fire on one jet: the plain seed on its pT, and the tagged one on the core's decision too."""

    cut: Cut
    plain_pt: float
    tag_pt: float
    luminosity: float

    def tagged(self, jets: JetSet) -> NDArray[np.bool_]:
        return self.cut.passes(jets) & (jets.pt >= self.tag_pt)

    def rates(self, qcd: JetSet, thresholds: NDArray) -> dict[str, NDArray]:
        tagged, is_taken = self.cut.passes(qcd), np.isin(qcd.event, qcd.event[qcd.pt >= self.plain_pt])
        passing = {PLAIN: np.ones(len(qcd), bool), TAGGED: tagged, ADDED: tagged & ~is_taken}
        return {name: rates(qcd, passes, thresholds, self.luminosity) for name, passes in passing.items()}

    def events(self, jets: JetSet) -> tuple[JetSet, dict[str, NDArray[np.bool_]]]:
        """Each event's hardest jet, and whether each seed fires on any jet of the event."""
        ranked = jets[np.argsort(-jets.pt, kind="stable")]
        events = ranked[np.unique(ranked.event, return_index=True)[1]]
        plain, tagged = events.pt >= self.plain_pt, np.isin(events.event, jets.event[self.tagged(jets)])
        return events, {PLAIN: plain, TAGGED: tagged, EITHER: plain | tagged}
