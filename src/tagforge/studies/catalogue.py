"""The studies, and the samples that they read."""

# By name: the module whose function of that name runs it, and what it shows.
STUDIES = {
    "genericity": (
        "trigger.genericity",
        "What a core keeps of its float tagger's power, on each test signal",
    ),
    "sculpting": (
        "trigger.sculpting",
        "QCD efficiency in bins of mass and pT, and the change of the mass spectrum",
    ),
    "rate": ("trigger.rate", "QCD rate in kHz against the pT threshold, and signal turn-on curves"),
    "seed": (
        "trigger.seed",
        "One page for the review of a Level-1 seed: rates, efficiencies, bumps and pile-up",
    ),
    "roc": (
        "papers.first_paper",
        "ROC and significance improvement of std500, std1000 and std1500, against τ ratios",
    ),
    "dedicated": ("papers.first_paper", "Generic taggers against those trained on W or on H → WW"),
    "mass-cut": (
        "papers.mass_cut",
        "Significance improvement from a cut on the ungroomed or the trimmed mass",
    ),
    "mass-spectrum": (
        "papers.mass_spectrum",
        "The QCD mass spectrum after cuts of the PCA taggers, with injected signals",
    ),
    "tau-inputs": ("papers.first_paper", "std1000 on the τ of 2 to 7 bodies"),
    "signal-content": ("papers.first_paper", "Training without b quarks, and with H → gg"),
    "quark-gluon": ("papers.first_paper", "Three ratios of quark to gluon jets, in training and in the test"),
    "architectures": ("papers.first_paper", "The networks 512-32, 1024-32 and 512-512-32"),
    "reweighting": ("papers.first_paper", "Signals reweighted to the mass and pT of QCD"),
    "no-tau1-b2": ("papers.first_paper", "std1000 without τ1 of β = 2"),
    "showers": ("papers.first_paper", "Pythia against Herwig, in training and in the test"),
    "coloured": ("papers.first_paper", "A coloured T → ccc, with the generic and a dedicated tagger"),
    "xgent-roc": ("papers.second_paper", "ROC of XGenT against the network GenT"),
    "xgent-np": ("papers.second_paper", "XGenT against the taggers of 2, 3 and 4 prongs"),
    "bootstrap": ("papers.second_paper", "The AUC of XGenT over retrainings on resampled sets"),
    "prongness": ("papers.prongness", "The classes that the prongness tagger assigns, against P_min"),
    "timing": ("papers.timing", "CPU time to train XGenT and GenT, and to tag with them"),
}

_LIGHT = "w h80_gg h80_aa30_4b h80_aa15_4b h80_aa30_4u top a200_bb h200_ww n80_eqq h200_aa80_bbyy"
_HEAVY = "h400_ww h400_gg h400_tt hpm400_tb h400_aa80_4b h400_za160 h400_aa160_4b h400_aa160_4u"
_BOOSTED = "w top a200_bb h80_aa30_4b h200_ww n80_eqq h200_aa80_bbyy t400_ccc t400_ccc"
_GENERIC = "mi_uu mi_bb mi_udd mi_4u mi_4b mi_ubb"

# The arguments of `tagforge simulate`. Each sample has its own seed, so that no two share events.
SAMPLES = {
    "xgent": "xgent --seed 101 --events 80000",
    "xgent_test": "xgent --seed 102 --events 40000",
    "signals_1100": f"{_LIGHT} --zprime 1100 --seed 106 --events 12000",
    "signals_2200": f"{_LIGHT} h100_aa40_4b h400_tt --zprime 2200 --seed 103 --events 18000",
    "signals_3300": f"{_HEAVY} {_BOOSTED} --zprime 3300 --seed 109 --events 26000",
    "qcd_500": "qcd --pt 500 600 --seed 107 --events 16000",
    "qcd_1000": "qcd --pt 1000 1200 --seed 104 --events 24000",
    "qcd_1500": "qcd --pt 1500 1750 --seed 110 --events 24000",
    "pca500_80": "pca500_80 --seed 108 --events 30000",
    "pca1000_80": "pca1000_80 --seed 105 --events 70000",
    "mi1000_200": f"{_GENERIC} --zprime 2200 --resonance-mass 200 200 --seed 112 --events 6000",
    "std1500": "std1500 --mass 0 inf --seed 111 --events 44000",
    "dedicated_w": "w h80_gg --seed 113 --events 8000",
    "dedicated_1500": "h400_ww h400_ww t400_ccc t400_ccc h400_gg --seed 114 --events 6000",
}
# The same collisions at each pile-up, the highest first.
LEVEL_1_SAMPLES = {
    f"{preset}_{pileup}": f"{preset} --pileup {pileup} --seed {seed} --events {events}"
    for pileup in (200, 140, 0)
    for preset, seed, events in (("level1_rate", 115, 60000), ("level1_signals", 116, 12000))
}
HERWIG = "herwig_1000"


def how_to_make(name: str, path: object) -> str:
    if name == HERWIG:
        return f"# {path} needs Herwig: see 'Pythia against Herwig' in docs/studies.md"
    return f"tagforge simulate {LEVEL_1_SAMPLES.get(name) or f'{SAMPLES[name]} --detector cms'} -o {path}"
