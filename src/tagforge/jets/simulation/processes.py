"""The backgrounds and signals of arXiv:1709.01087 and arXiv:2305.04957, by name."""

from dataclasses import dataclass

from tagforge.jets.simulation.decays import (
    BOTTOM,
    CHARGED_SCALAR,
    CHARM,
    DOWN,
    ELECTRON,
    FERMION,
    GLUON,
    HEAVY_QUARK,
    NEUTRINO,
    PHOTON,
    PSEUDOSCALAR,
    SCALAR,
    STRANGE,
    TOP,
    UP,
    W_BOSON,
    Z_BOSON,
    Particle,
    stable,
)

W_MASS, Z_MASS, TOP_MASS = 80.4, 91.19, 173.0
# The mass of a model-independent resonance comes from the run's settings.
ANY_MASS = 0.0


@dataclass(frozen=True)
class Process:
    """`label` is 0 for QCD and otherwise the number of prongs.

    `pythia` switches on the hard process. A signal without it comes from a Z' of mass `zprime`,
    or, without that too, takes the kinematics of QCD dijets. A background `for_rates` keeps every jet of
    an event, and draws its events evenly in the logarithm of pT.
    """

    description: str
    label: int
    resonance: Particle | None = None
    zprime: float | None = None
    pythia: tuple[str, ...] = ()
    flat_in_pt: bool = False
    pt_min: float | None = None
    for_rates: bool = False


def _decaying(pdg_id: int, mass: float, *products: Particle) -> Particle:
    return Particle(pdg_id, mass, (products,))


def _w(longitudinal: float) -> Particle:
    return Particle(W_BOSON, W_MASS, (stable(UP, -DOWN), stable(CHARM, -STRANGE)), longitudinal)


def _a(mass: float, quark: int) -> Particle:
    return _decaying(PSEUDOSCALAR, mass, *stable(quark, -quark))


def _scalar_to_ww(mass: float) -> Particle:
    longitudinal = (mass**2 / (2 * W_MASS**2) - 1) ** 2
    boson = _w(longitudinal / (longitudinal + 2))
    return _decaying(SCALAR, mass, boson, boson.conjugate())


def _stealth(mass: float, light_mass: float, quark: int, zprime: float) -> Process:
    resonance = _decaying(SCALAR, mass, _a(light_mass, quark), _a(light_mass, quark))
    return Process(f"H({mass}) → AA({light_mass}) → 4{'b' if quark == BOTTOM else 'u'}", 4, resonance, zprime)


def _model_independent(quarks: str, *pdg_ids: int) -> Process:
    resonance = _decaying(FERMION if len(pdg_ids) == 3 else SCALAR, ANY_MASS, *stable(*pdg_ids))
    return Process(f"colour singlet → {quarks}, flat phase space", len(pdg_ids), resonance)


_TOP = _decaying(TOP, TOP_MASS, *stable(BOTTOM), _w(TOP_MASS**2 / (TOP_MASS**2 + 2 * W_MASS**2)))
_Z = Particle(Z_BOSON, Z_MASS, tuple(stable(quark, -quark) for quark in range(DOWN, BOTTOM + 1)), 1.0)
INVISIBLE_Z = _decaying(Z_BOSON, Z_MASS, *stable(NEUTRINO, -NEUTRINO))
_Z_PLUS_JET = ("WeakZ0:gmZmode = 2", "23:mMin = 80", "23:mMax = 100")
_HEAVY_QUARK_PAIRS = (
    "Top:gg2ttbar = on",
    "Top:qqbar2ttbar = on",
    "6:m0 = 400",
    "6:mMin = 395",
    "6:mMax = 405",
)

PROCESSES = {
    "qcd": Process("pp → jj, evenly filled in pT", 0, pythia=("HardQCD:all = on",), flat_in_pt=True),
    "qcd_rate": Process(
        "pp → jj with all jets, for rates", 0, pythia=("HardQCD:all = on",), flat_in_pt=True, for_rates=True
    ),
    "zq": Process("pp → Z(νν) q", 0, pythia=("WeakBosonAndParton:qg2gmZq = on", *_Z_PLUS_JET)),
    "zg": Process("pp → Z(νν) g", 0, pythia=("WeakBosonAndParton:qqbar2gmZg = on", *_Z_PLUS_JET)),
    "mi_uu": _model_independent("uu", UP, -UP),
    "mi_bb": _model_independent("bb", BOTTOM, -BOTTOM),
    "mi_udd": _model_independent("udd", UP, DOWN, DOWN),
    "mi_udb": _model_independent("udb", UP, DOWN, BOTTOM),
    "mi_ubb": _model_independent("ubb", UP, BOTTOM, BOTTOM),
    "mi_4u": _model_independent("uuuu", UP, -UP, UP, -UP),
    "mi_4b": _model_independent("bbbb", BOTTOM, -BOTTOM, BOTTOM, -BOTTOM),
    "w": Process("W → qq", 2, _w(1.0), 2200),
    "top": Process("t → Wb → qqb", 3, _TOP, 2200),
    "a200_bb": Process("A(200) → bb", 2, _a(200, BOTTOM), 2200),
    "h80_gg": Process("H(80) → gg", 2, _decaying(SCALAR, 80, *stable(GLUON, GLUON)), 2200),
    "h400_gg": Process("H(400) → gg", 2, _decaying(SCALAR, 400, *stable(GLUON, GLUON)), 3300),
    "h80_aa30_4b": _stealth(80, 30, BOTTOM, 2200),
    "h80_aa15_4b": _stealth(80, 15, BOTTOM, 2200),
    "h80_aa30_4u": _stealth(80, 30, UP, 2200),
    "h100_aa40_4b": _stealth(100, 40, BOTTOM, 2200),
    "h400_aa80_4b": _stealth(400, 80, BOTTOM, 3300),
    "h400_aa160_4b": _stealth(400, 160, BOTTOM, 3300),
    "h400_aa160_4u": _stealth(400, 160, UP, 3300),
    "h200_ww": Process("H(200) → WW → 4q", 4, _scalar_to_ww(200), 2200),
    "h400_ww": Process("H(400) → WW → 4q", 4, _scalar_to_ww(400), 3300),
    "h400_za160": Process("H(400) → ZA(160) → qqbb", 4, _decaying(SCALAR, 400, _Z, _a(160, BOTTOM)), 3300),
    "h400_tt": Process("H(400) → tt → 4q 2b", 6, _decaying(SCALAR, 400, _TOP, _TOP.conjugate()), 3300),
    "hpm400_tb": Process(
        "H±(400) → tb → qqbb", 4, _decaying(CHARGED_SCALAR, 400, _TOP, *stable(-BOTTOM)), 3300
    ),
    "n80_eqq": Process(
        "N(80) → eqq",
        3,
        Particle(FERMION, 80, (stable(ELECTRON, UP, -DOWN), stable(ELECTRON, CHARM, -STRANGE))),
        2200,
    ),
    "h200_aa80_bbyy": Process(
        "H(200) → AA(80) → bbγγ",
        4,
        _decaying(SCALAR, 200, _a(80, BOTTOM), _decaying(PSEUDOSCALAR, 80, *stable(PHOTON, PHOTON))),
        2200,
    ),
    "t400_ccc": Process(
        "coloured T(400) → ccc, made in pairs by QCD",
        3,
        _decaying(HEAVY_QUARK, 400, *stable(CHARM, CHARM, -CHARM)),
        pythia=_HEAVY_QUARK_PAIRS,
        pt_min=1500,
    ),
}
# The second paper's names for signals that the first has too.
ALIASES = {
    "s80_aa30_4b": "h80_aa30_4b",
    "s200_ww": "h200_ww",
    "a400_tt": "h400_tt",
    "s200_aa80_bbyy": "h200_aa80_bbyy",
}
