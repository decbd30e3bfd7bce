"""The AK8 jets of CMS NanoAOD and PFNano, from their particle-flow candidates."""

from collections.abc import Sequence

import numpy as np

from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.readers.layout import JetLayout, Unusable, flattened
from tagforge.jets.readers.stores import Columns
from tagforge.jets.table import Jets

_RADIUS = 0.8
_CHUNK_EVENTS = 1000
_EVENT_BRANCHES = ("run", "luminosityBlock", "event", "genWeight")
# The candidates' prefix, and the jet and candidate indices of the table that joins them.
_FORMS = (
    ("PFCands", "FatJetPFCands_jetIdx", "FatJetPFCands_pFCandsIdx"),
    ("PFCand", "FatJetPFCand_jetIdx", "FatJetPFCand_pfCandIdx"),
)


def nanoaod_layout(names: Sequence[str]) -> JetLayout | None:
    if "FatJet_pt" not in names:
        return None
    for prefix, *links in _FORMS:
        kinematics = [f"{prefix}_{name}" for name in ("pt", "eta", "phi", "mass")]
        if {*kinematics, *links} <= set(names):
            break
    else:
        raise Unusable(
            "is NanoAOD without the jets' constituents, and CMS's stored FatJet_tau is another quantity, "
            "which cannot stand in for these τ. Use PFNano, or NanoAOD v15 or later"
        )
    # NanoAOD v15 has no such branch: its momenta are stored with the weight applied.
    puppi = [name for name in (f"{prefix}_puppiWeight",) if name in names]
    of_jets = [name for name in names if name.startswith("FatJet_")]
    of_events = [name for name in _EVENT_BRANCHES if name in names]

    def convert(columns: Columns) -> Jets:
        jet_offsets, _ = flattened(columns, ["FatJet_pt"])
        offsets, values = flattened(columns, [*kinematics, *puppi])
        link_offsets, (jet, candidate) = flattened(columns, links)
        events = np.arange(len(offsets) - 1)
        event = np.repeat(events, np.diff(link_offsets))
        for name, index, bounds in zip(links, (jet, candidate), (jet_offsets, offsets), strict=True):
            if ((index < 0) | (index >= np.diff(bounds)[event])).any():
                raise Unusable(
                    f"{name} points outside its event, as after a skim that drops jets or candidates. "
                    "Use the file from before the skim"
                )
        jet, candidate = jet + jet_offsets[event], candidate + offsets[event]
        chosen = [column[candidate[np.argsort(jet, kind="stable")]] for column in values]
        momenta = from_pt_eta_phi_mass(*chosen[:4]) * (chosen[4][:, None] if puppi else 1)
        particles = Particles(offsets_of(np.bincount(jet, minlength=jet_offsets[-1])), momenta)
        event_of_jet = np.repeat(events, np.diff(jet_offsets))
        passed = {name: columns[name].take(event_of_jet) for name in of_events}
        passed |= {name: columns[name].flatten() for name in of_jets}
        return Jets(particles.where(momenta[:, 3] != 0), passed)

    return JetLayout([*kinematics, *puppi, *links, *of_jets, *of_events], convert, _CHUNK_EVENTS, _RADIUS)
