"""Every study: its name, the module whose function of that name runs it, and what it shows."""

STUDIES = {
    "genericity": ("genericity", "What a core keeps of its float tagger's power, on each test signal"),
    "sculpting": ("sculpting", "QCD efficiency in bins of mass and pT, and the change of the mass spectrum"),
    "rate": ("rate", "QCD rate in kHz against the pT threshold, and signal turn-on curves"),
    "roc": (
        "first_paper",
        "ROC and significance improvement of std500, std1000 and std1500, against τ ratios",
    ),
    "dedicated": ("first_paper", "Generic taggers against those trained on W or on H → WW"),
    "mass-cut": ("mass_cut", "Significance improvement from a cut on the ungroomed or the trimmed mass"),
    "mass-spectrum": (
        "mass_spectrum",
        "The QCD mass spectrum after cuts of the PCA taggers, with injected signals",
    ),
    "tau-inputs": ("first_paper", "std1000 on the τ of 2 to 7 bodies"),
    "signal-content": ("first_paper", "Training without b quarks, and with H → gg"),
    "quark-gluon": ("first_paper", "Three ratios of quark to gluon jets, in training and in the test"),
    "architectures": ("first_paper", "The networks 512-32, 1024-32 and 512-512-32"),
    "reweighting": ("first_paper", "Signals reweighted to the mass and pT of QCD"),
    "no-tau1-b2": ("first_paper", "std1000 without τ1 of β = 2"),
    "showers": ("first_paper", "Pythia against Herwig, in training and in the test"),
    "coloured": ("first_paper", "A coloured T → ccc, with the generic and a dedicated tagger"),
    "xgent-roc": ("second_paper", "ROC of XGenT against the network GenT"),
    "xgent-np": ("second_paper", "XGenT against the taggers of 2, 3 and 4 prongs"),
    "bootstrap": ("second_paper", "The AUC of XGenT over retrainings on resampled sets"),
    "prongness": ("prongness", "The classes that the prongness tagger assigns, against P_min"),
    "timing": ("timing", "CPU time to train XGenT and GenT, and to tag with them"),
}
