"""The options of `build` and `verify`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tagforge.errors import InputError
from tagforge.system.options import from_keywords, option
from tagforge.target import Target

Method = Literal["prune", "qat", "distil"]
HlsForm = Literal["library", "flat", "blackbox"]
DEFAULT_AUC_LOSS = 0.005
DEFAULT_LUMINOSITY = 7.5e34
MOST_P_MIN = 0.999
_CUTS = ("trigger_efficiency", "flat_efficiency")


def require_option() -> Any:
    return option((), "exit with 1 unless this check has passed; may be repeated", "CHECK")


@dataclass(frozen=True)
class VerifyOptions:
    require: tuple[str, ...] = require_option()


@dataclass(frozen=True)
class Options:
    """`budget_ns` and `max_auc_loss` are None unless they were asked for, since asking changes the build."""

    name: str | None = option(None, "the core's name (default: the tagger's)", "NAME")
    budget_ns: float | None = option(None, f"latency (default: {Target.budget_ns:g})", "T", gt=0, le=1e6)
    clock_mhz: float = option(Target.clock_mhz, "clock", "F", gt=0, le=1e4)
    part: str = option(Target.part, "FPGA", "PART")
    latency_cycles: int | None = option(None, "take exactly N cycles", "N", ge=2, le=10_000)
    timing_margin: float = option(Target.timing_margin, "share of the period left unused", "M", ge=0, le=0.5)
    ii: int = option(
        Target.ii, "jets come at least N cycles apart, so equal lanes can share a circuit", "N", gt=0
    )
    max_luts: int | None = option(None, "build the best core within N LUTs", "N", gt=0, le=10**8)
    max_auc_loss: float | None = option(
        None,
        f"build the smallest core within L of the float model's AUC (for a recipe: {DEFAULT_AUC_LOSS})",
        "L",
        ge=0,
        le=0.5,
    )
    weights: str | None = option(None, "the weights of a Keras architecture in JSON", "FILE")
    as_is: bool = option(False, "keep the model's structure")
    retrain: bool = option(False, "let the labels shape the core, which makes it a new tagger")
    methods: tuple[Method, ...] = option((), "compress only so; may be repeated", flag="--method")
    input_types: tuple[str, ...] = option(
        (),
        "the type of one port or of all, such as 'ap_ufixed<16,2>'; may be repeated",
        "[NAME=]TYPE",
        flag="--input-type",
    )
    output_types: tuple[str, ...] = option(
        (), "the type of one output or of all scores; may be repeated", "[NAME=]TYPE", flag="--output-type"
    )
    hls: HlsForm = option(
        "library", "C++ through hls4ml and conifer, plain arithmetic, or the netlist as a black box"
    )
    features_of: str | None = option(
        None, "compute the model's features on the chip, as RECIPE does", "RECIPE"
    )
    trigger_efficiency: float | None = option(
        None, "add an output `trigger` that passes at most this fraction of QCD jets", "E", gt=0, lt=1
    )
    flat_efficiency: float | None = option(
        None, "add an output `trigger` that passes this fraction of QCD at every mass and pT", "E", gt=0, lt=1
    )
    rate_khz: float | None = option(None, "add an output `trigger` that fires at this event rate", "R", gt=0)
    pt_threshold: float | None = option(None, "`trigger` also needs this pT", "GEV", ge=0, lt=4096)
    luminosity: float = option(DEFAULT_LUMINOSITY, "in cm^-2 s^-1", "L", gt=1e26, lt=1e38)
    minimum_bias_events: int | None = option(None, "the rate's table is of N unweighted crossings", "N", gt=0)
    p_min: float | None = option(
        None,
        "four classes: the output `prongs` is undefined below this probability",
        "P",
        ge=0,
        le=MOST_P_MIN,
    )
    require: tuple[str, ...] = require_option()
    seed: int = option(0, "of the split and the training", "N", ge=0, lt=2**32)

    @staticmethod
    def of(given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> "Options":
        """Those given, over a recipe's `defaults`. Either kind of cut replaces the other."""
        given = {name: value for name, value in given.items() if value is not None}
        replaced = dict.fromkeys(_CUTS) if given.keys() & _CUTS else {}
        return from_keywords(Options, {**(defaults or {}), **replaced, **given})

    def __post_init__(self) -> None:
        if self.target.budget_cycles > 10**6:
            raise InputError("The budget is over a million cycles. Check --budget-ns and --clock-mhz.")
        if self.name is not None and not (self.name.strip() and self.name.isprintable()):
            raise InputError(f"--name is {self.name!r}. Give a name of printable characters.")
        if len(self.cuts) > 1:
            raise InputError(f"{' and '.join(self.cuts)} both set the output `trigger`. Give one of the two.")
        if self.pt_threshold is not None and bool(self.cuts) == (self.rate_khz is not None):
            raise InputError(
                "--pt-threshold goes with either --rate-khz or an efficiency. Give one of those."
            )
        if self.minimum_bias_events is not None and self.rate_khz is None:
            raise InputError("--minimum-bias-events is for --rate-khz. Give that too, or leave it out.")
        if self.methods and self.as_is:
            raise InputError("--as-is does not compress, so it takes no --method. Give one of the two.")

    @property
    def cuts(self) -> dict[str, float]:
        """The efficiency asked of the output `trigger`, under its flag."""
        asked = {"--trigger-efficiency": self.trigger_efficiency, "--flat-efficiency": self.flat_efficiency}
        return {flag: efficiency for flag, efficiency in asked.items() if efficiency is not None}

    @property
    def asks_to_compress(self) -> bool:
        return (
            self.max_luts is not None or self.max_auc_loss is not None or bool(self.methods) or self.retrain
        )

    @property
    def target(self) -> Target:
        budget_ns = Target.budget_ns if self.budget_ns is None else self.budget_ns
        return Target(
            self.part,
            float(self.clock_mhz),
            float(budget_ns),
            self.max_luts,
            self.ii,
            timing_margin=self.timing_margin,
            latency_cycles=self.latency_cycles,
        )

    @property
    def allowed_loss(self) -> float:
        return DEFAULT_AUC_LOSS if self.max_auc_loss is None else self.max_auc_loss
