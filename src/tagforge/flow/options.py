"""The options of a build."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from tagforge.errors import InputError
from tagforge.target import Target

METHODS = ("prune", "qat", "distil")
HLS_FORMS = ("library", "flat")
DEFAULT_AUC_LOSS = 0.005
MOST_P_MIN = 0.999
_WHOLE = ("max_luts", "ii", "seed")
_NUMBERS = (
    *_WHOLE,
    "budget_ns",
    "clock_mhz",
    "max_auc_loss",
    "trigger_efficiency",
    "flat_efficiency",
    "p_min",
)


@dataclass(frozen=True)
class Options:
    """`max_auc_loss` is None unless it was asked for, since asking also compresses a quantized model."""

    name: str | None = None
    budget_ns: float = Target.budget_ns
    clock_mhz: float = Target.clock_mhz
    part: str = Target.part
    max_luts: int | None = None
    ii: int = Target.ii
    max_auc_loss: float | None = None
    input_types: tuple[str, ...] = ()
    as_is: bool = False
    methods: tuple[str, ...] = ()
    hls: str = HLS_FORMS[0]
    trigger_efficiency: float | None = None
    flat_efficiency: float | None = None
    p_min: float | None = None
    seed: int = 0

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(Options)]
        if unknown := [name for name in given if name not in known]:
            raise InputError(f"build has no option {unknown[0]!r}. Choose from: {', '.join(known)}.")
        chosen = {name: value for name, value in given.items() if value is not None}
        for name in {"input_types", "methods"} & chosen.keys():
            chosen[name] = (chosen[name],) if isinstance(chosen[name], str) else tuple(chosen[name])
        chosen |= {name: _plain_number(name, chosen[name]) for name in _NUMBERS if name in chosen}
        return Options(**{**chosen, "as_is": bool(chosen.get("as_is"))})

    def __post_init__(self) -> None:
        if self.target.budget_ns * self.target.clock_mhz > 1e9:
            raise InputError("The budget is over a million cycles. Check --budget-ns and --clock-mhz.")
        if self.name is not None and not (self.name.strip() and self.name.isprintable()):
            raise InputError(f"--name is {self.name!r}. Give a name of printable characters.")
        if not 0 <= self.allowed_loss <= 0.5:
            raise InputError(f"--max-auc-loss is {self.max_auc_loss}. Give a number from 0 to 0.5.")
        for flag, efficiency in self.cuts.items():
            if not 0 < efficiency < 1:
                raise InputError(
                    f"{flag} is {efficiency}. "
                    "Give a fraction between 0 and 1, such as 0.01 for 1% of QCD jets."
                )
        if len(self.cuts) > 1:
            raise InputError(f"{' and '.join(self.cuts)} both set the output `trigger`. Give one of the two.")
        if self.p_min is not None and not 0 <= self.p_min <= MOST_P_MIN:
            raise InputError(f"--p-min is {self.p_min}. Give a probability from 0 to {MOST_P_MIN}.")
        if not (isinstance(self.seed, int) and 0 <= self.seed < 2**32):
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to {2**32 - 1}.")
        if self.hls not in HLS_FORMS:
            raise InputError(f"--hls is {self.hls!r}. Choose {' or '.join(HLS_FORMS)}.")
        if unknown := [method for method in self.methods if method not in METHODS]:
            raise InputError(f"--method is {unknown[0]!r}. Choose from: {', '.join(METHODS)}.")
        if self.methods and self.as_is:
            raise InputError("--as-is does not compress, so it takes no --method. Give one of the two.")

    @property
    def cuts(self) -> dict[str, float]:
        """The efficiency asked of the output `trigger`, under its flag."""
        asked = {"--trigger-efficiency": self.trigger_efficiency, "--flat-efficiency": self.flat_efficiency}
        return {flag: efficiency for flag, efficiency in asked.items() if efficiency is not None}

    @property
    def asks_to_compress(self) -> bool:
        return self.max_luts is not None or self.max_auc_loss is not None or bool(self.methods)

    @property
    def target(self) -> Target:
        return Target(self.part, float(self.clock_mhz), float(self.budget_ns), self.max_luts, self.ii)

    @property
    def allowed_loss(self) -> float:
        return DEFAULT_AUC_LOSS if self.max_auc_loss is None else self.max_auc_loss


def _plain_number(name: str, value: Any) -> float:
    """NumPy's numbers, as from a loop over `np.arange`, have no place in JSON."""
    if isinstance(value, Real) and name not in _WHOLE:
        return float(value)
    if isinstance(value, Integral) or (isinstance(value, Real) and float(value).is_integer()):
        return int(float(value))
    raise InputError(f"{name} is {value!r}. Give a {'whole ' * (name in _WHOLE)}number.")
