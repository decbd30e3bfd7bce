"""The samples that the studies read, and the arguments of `tagforge simulate` that make each."""

_LIGHT = "w h80_gg h80_aa30_4b h80_aa15_4b h80_aa30_4u top a200_bb h200_ww n80_eqq h200_aa80_bbyy"
_HEAVY = "h400_ww h400_gg h400_tt hpm400_tb h400_aa80_4b h400_za160 h400_aa160_4b h400_aa160_4u"
_BOOSTED = "w top a200_bb h80_aa30_4b h200_ww n80_eqq h200_aa80_bbyy t400_ccc t400_ccc"
_GENERIC = "mi_uu mi_bb mi_udd mi_4u mi_4b mi_ubb"

# Each has its own seed, so that no two share events. The sizes are those of docs/papers.md.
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
HERWIG = "herwig_1000"


def how_to_make(name: str, path: object) -> str:
    if name == HERWIG:
        return f"# {path} needs Herwig: see 'Pythia against Herwig' in docs/studies.md"
    return f"tagforge simulate {SAMPLES[name]} --detector cms -o {path}"
