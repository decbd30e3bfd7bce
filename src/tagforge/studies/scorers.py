"""Float taggers and cores as the scorers that a study takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import slots_of
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.predict import load_model, predict
from tagforge.frontends import Tagger
from tagforge.ir.model import Model
from tagforge.ir.storage import model_hash
from tagforge.metrics import class_log_odds
from tagforge.reports.float_file import load_float_tagger
from tagforge.reports.report import load_report
from tagforge.studies.findings import Role
from tagforge.studies.jets import JetSet
from tagforge.studies.sample import Sample
from tagforge.taggers.stages import stage_of

_ROWS_AT_ONCE = 1 << 15
Outputs = Mapping[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Scorer:
    """A float tagger or its core, which share their `name`. The outputs are named as by `predict`.

    `trigger_efficiency` is the QCD efficiency that a core's `trigger` was built for, and `trigger_pt` the
    pT that the bit needs. `thresholds` has those that the build found for some QCD efficiencies, on the
    table whose hash is `built_on`.
    """

    name: str
    outputs: Callable[[JetSet], Outputs]
    is_core: bool = False
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    has_trigger: bool = False
    trigger_efficiency: float | None = None
    trigger_pt: float = 0.0
    thresholds: Mapping[float, float] = field(default_factory=dict)
    built_on: str | None = None
    sha256: str = ""

    @property
    def label(self) -> str:
        return f"{self.name} core" if self.is_core else self.name

    @property
    def look(self) -> dict[str, Any]:
        """The fields of a `Curve` that give it its colour."""
        return {"colour": self.label, "role": Role.CORE if self.is_core else Role.FLOAT}

    def score(self, jets: JetSet) -> NDArray[np.float64]:
        """Higher for signal. Of several classes, the odds against the first."""
        margins = margins_in(self.outputs(jets))
        return margins[:, 0] if margins.shape[1] == 1 else -class_log_odds(margins, 0)


def margins_in(outputs: Outputs) -> NDArray[np.float64]:
    return np.column_stack([values for name, values in outputs.items() if name.startswith("score_")])


def outputs_of(margins: NDArray[np.float64]) -> Outputs:
    return {f"score_{k}": column for k, column in enumerate(margins.T)}


class Scoring:
    """`samples` is the list into which `JetSet.table` points."""

    def __init__(self, samples: Sequence[Sample], note: Callable[[str], None]) -> None:
        self.samples, self.note = samples, note

    def gathered(
        self, jets: JetSet, inputs_of: Callable[[Sample], Dataset], width: int
    ) -> NDArray[np.float64]:
        values = np.empty((len(jets), width))
        for number in np.unique(jets.table):
            members = jets.table == number
            values[members] = inputs_of(self.samples[number]).values[jets.row[members]]
        return values

    def of_float(self, name: str, tagger: Tagger) -> Scorer:
        ported = stage_of(tagger) or tagger
        if not isinstance(ported, Model) and not ported.named:
            raise InputError(
                f"Tagger {name} was saved without feature names. "
                "Build it with --data, which names them, and give the build folder with --core."
            )

        def outputs(jets: JetSet) -> Outputs:
            blocks = np.array_split(self._inputs(jets, ported), 1 + len(jets) // _ROWS_AT_ONCE)
            return outputs_of(np.concatenate([tagger.margins(block) for block in blocks]))

        return Scorer(name, outputs, False, tagger.jet_definition)

    def of_core(self, name: str, model: Model) -> Scorer:
        def outputs(jets: JetSet) -> Outputs:
            rows = Dataset(model.features, self._inputs(jets, model), None, jets.weight)
            # A core saturates as it would in the trigger, and each window's count of that is only noise.
            return predict(model, rows, threads=1, note=lambda _: None) or {}

        has_trigger = any(output.name == "trigger" for output in model.outputs)
        return Scorer(name, outputs, True, model.jet_definition, has_trigger, sha256=model_hash(model))

    def of_build(self, name: str, folder: Path) -> list[Scorer]:
        report = load_report(folder)
        core = self.of_core(name, load_model(folder))
        if cut := report.trigger:
            core = replace(core, trigger_efficiency=cut.asked_efficiency, trigger_pt=cut.pt_threshold or 0.0)
        tagger = load_float_tagger(folder)
        scorers = [core] if tagger is None else [self.of_float(name, tagger), core]
        thresholds = {float(share): cut for share, cut in (report.background_thresholds or {}).items()}
        built_on = report.made_from["data"].sha256 if "data" in report.made_from else None
        return [replace(scorer, thresholds=thresholds, built_on=built_on) for scorer in scorers]

    def _inputs(self, jets: JetSet, tagger: Tagger | Model) -> NDArray[np.float64]:
        def inputs_of(sample: Sample) -> Dataset:
            if isinstance(tagger, Model) and slots_of(tagger.inputs):
                return sample.constituents_for(tagger, self.note)
            return sample.inputs_for(tagger.features, tagger.jet_definition, self.note)

        return self.gathered(jets, inputs_of, len(tagger.features))
