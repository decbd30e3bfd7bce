"""The sections of a report that say how well the core tags, how it was chosen, and what it decides."""

from typing import Annotated

from pydantic import Field

from tagforge.fidelity import Agreement
from tagforge.reports.record import Omitted, Record


class Power(Record):
    """All None without labels. The rejection is None too where no background passes."""

    auc: float | None = None
    auc_error: float | None = None
    rejection_at_50: float | None = None
    rejection_at_50_error: Omitted[float] = None
    signal_efficiency_at_1: float | None = None
    signal_efficiency_at_1_error: Omitted[float] = None


class FloatPower(Power):
    """The float model's power, and how far the core is from that model."""

    max_score_error: float
    rms_score_error: float
    changed_decisions: int | None


class Accuracy(Power):
    rows: int = 0
    float_on_quantized_inputs: Omitted[FloatPower] = None
    float_on_unquantized_inputs: Omitted[FloatPower] = None


class Histogram(Record):
    """Each bin's share of all the background."""

    shares: list[float]
    errors: list[float]


class MassSpectrum(Record):
    """All the background, and what passes the model and the core at one of the model's thresholds."""

    background_share: float
    edges: list[float]
    background: Histogram
    model: Histogram
    core: Histogram


class Fidelity(Record):
    agreement: Agreement
    mass_spectra: list[MassSpectrum]


class GivenModel(Record):
    """The user's model beside a core that was trained anew."""

    power: FloatPower
    fidelity: Fidelity


class Plots(Record):
    """Enough to draw the data sheet again without the table. Both have the keys `float` and `core`."""

    scores: Omitted[dict[str, list[float]]] = None
    roc: Omitted[dict[str, list[float] | list[list[float]]]] = None


class FrontierPoint(Record):
    method: str
    origin: str
    lut: int
    latency_cycles: int
    relative_error: Omitted[float] = None
    validation_auc: float | None
    auc_loss: float | None
    auc_loss_error: float | None
    signal_efficiency_kept: float | None
    chosen: bool


class Search(Record):
    """Empty if nothing was compressed."""

    rows: Omitted[int] = None
    float_validation_auc: Omitted[float] = None
    rule: Omitted[str] = None
    frontier: Annotated[list[FrontierPoint], Field(exclude_if=lambda candidates: not candidates)] = []


class Efficiencies(Record):
    background_efficiency: Omitted[float] = None
    background_efficiency_error: Omitted[float] = None
    signal_efficiency: Omitted[float] = None
    signal_efficiency_error: Omitted[float] = None


class Bin(Record):
    mass: Omitted[tuple[float, float]] = None
    pt: Omitted[tuple[float, float]] = None
    jets: int
    efficiency: float
    error: float


class Flatness(Efficiencies):
    by_mass: list[Bin]
    by_pt: list[Bin]
    by_bin: list[Bin]
    worst_deviation: float
    worst_deviation_error: float
    jensen_shannon: float | None
    jensen_shannon_by_chance: float | None
    jensen_shannon_of_plain_cut: float | None


class Rate(Record):
    """On the events that set the working point, and on others."""

    asked_khz: float
    luminosity: float
    fitted_khz: float
    fitted_khz_error: float
    test_khz: float
    test_khz_error: float


class Cut(Record):
    """The efficiencies are among the jets from `pt_threshold` up."""

    asked_efficiency: float | None
    pt_threshold: Omitted[float] = None
    rate: Omitted[Rate] = None


class PlainCut(Cut):
    validation: Efficiencies
    test: Efficiencies
    cut_word: int
    cut: float


class FlatCut(Cut):
    validation: Efficiencies
    test: Flatness
    test_is_independent: bool
    tie_bits: dict[str, int]
    mass_edges: list[float]
    pt_edges: list[float]
    threshold_words: list[list[int]]


class Prongs(Record):
    """`test` has, for each true label, the weighted share of the test rows that gets each decision."""

    p_min: float
    undefined: int
    test: Omitted[dict[str, dict[str, float]]] = None
    test_errors: Omitted[dict[str, dict[str, float]]] = None
