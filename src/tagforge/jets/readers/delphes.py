"""The particle-flow objects of a Delphes ROOT file."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.readers.layout import JetLayout, Unusable, flattened
from tagforge.jets.readers.stores import Columns
from tagforge.jets.table import Jets

_CHUNK_EVENTS = 200
_OBJECTS = (
    ("EFlowTrack.PT", "EFlowTrack.Eta", "EFlowTrack.Phi"),
    ("EFlowPhoton.ET", "EFlowPhoton.Eta", "EFlowPhoton.Phi"),
    ("EFlowNeutralHadron.ET", "EFlowNeutralHadron.Eta", "EFlowNeutralHadron.Phi"),
)
_TRACK_MASS = "EFlowTrack.Mass"
_EVENT_BRANCHES = {"Event.Number": "event", "Event.Weight": "event_weight"}


def delphes_layout(names: Sequence[str]) -> JetLayout | None:
    needed = [name for branches in _OBJECTS for name in branches]
    if not set(needed) <= set(names):
        if "Event.Number" in names or set(needed) & set(names):
            raise Unusable(
                "is a Delphes file without EFlowTrack, EFlowPhoton and EFlowNeutralHadron. "
                "Add those branches to the card's TreeWriter"
            )
        return None
    optional = [name for name in (_TRACK_MASS, *_EVENT_BRANCHES) if name in names]

    def convert(columns: Columns) -> Jets:
        kinds = []
        for branches in _OBJECTS:
            offsets, (pt, eta, phi) = flattened(columns, branches)
            massive = branches is _OBJECTS[0] and _TRACK_MASS in columns
            mass = flattened(columns, [_TRACK_MASS])[1][0] if massive else 0.0
            kinds.append(Particles(offsets, from_pt_eta_phi_mass(pt, eta, phi, mass)))
        order = np.argsort(np.concatenate([kind.groups for kind in kinds]), kind="stable")
        momenta = np.concatenate([kind.momenta for kind in kinds])[order]
        events = Particles(offsets_of(np.sum([kind.counts for kind in kinds], axis=0)), momenta)
        passed = {
            name: pc.list_element(columns[branch], 0)
            for branch, name in _EVENT_BRANCHES.items()
            if branch in columns
        }
        return Jets(events, passed)

    return JetLayout([*needed, *optional], convert, _CHUNK_EVENTS, whole_events=True)
