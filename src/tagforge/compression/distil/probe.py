"""Whether a student keeps its teacher's power on each kind of jet, which one AUC averages away."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.lesson import Lesson
from tagforge.compression.distil.more_prongs import with_more_prongs
from tagforge.compression.job import CompressionJob
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model, values_on
from tagforge.metrics import roc

_MASS_BINS = 3
_MOST_SIGNAL_ROWS = 20_000
_INVENTED_ROWS = 3000
_FEWEST_PER_BIN = 100


class Probe:
    """Each signal label, and jets of still more prongs, against the QCD of about their mass.

    Few validation rows lie in the QCD tail, so the lesson's stand in, weighted by their chance to be QCD.
    """

    def __init__(self, job: CompressionJob, lesson: Lesson, rng: np.random.Generator) -> None:
        self._cases: list[tuple[NDArray[np.intp], NDArray[np.bool_]]] = []
        table = job.validation.rows(slice(_MOST_SIGNAL_ROWS))
        invented = with_more_prongs(table, _INVENTED_ROWS, rng)
        if (
            invented is None
            or table.labels is None
            or job.teacher.n_scores > 1
            or "mass" not in table.features
        ):
            return
        background = values_on(job.ports, np.stack([column.words for column in lesson.columns], axis=1))
        self._values = np.vstack([background, table.values, invented.values])
        chances = lesson.targets.weights * (1 - lesson.targets.probabilities[0]) * lesson.is_real
        self._weights = np.concatenate([chances, table.weights, np.ones(len(invented))])
        labels = np.unique(table.labels, return_inverse=True)[1]
        kinds = np.concatenate(
            [np.full(len(background), -1), labels, np.full(len(invented), labels.max() + 1)]
        )
        masses = self._values[:, table.features.index("mass")]
        bins = np.digitize(masses, np.quantile(masses[kinds > 0], np.arange(1, _MASS_BINS) / _MASS_BINS))
        for mass_bin in range(_MASS_BINS):
            for kind in range(1, kinds.max() + 1):
                rows = np.flatnonzero((bins == mass_bin) & np.isin(kinds, (-1, kind)) & (self._weights > 0))
                if np.bincount(kinds[rows] == kind, minlength=2).min() >= _FEWEST_PER_BIN:
                    self._cases.append((rows, kinds[rows] == kind))
        self._teacher = self._passing(job.teacher.margins)

    def least_kept(self, model: Model) -> float:
        """The lowest share of the teacher's significance improvement at 50% signal efficiency."""
        if not self._cases:
            return 1.0
        return float(np.sqrt(self._teacher / self._passing(Emulator(model, 1).predict)).min())

    def _passing(self, margins_of: Callable[[NDArray], NDArray]) -> NDArray[np.float64]:
        scores = margins_of(self._values)[:, 0]
        curves = (roc(scores[rows], is_signal, self._weights[rows]) for rows, is_signal in self._cases)
        return np.array([curve.background_at(0.5) + 1e-6 for curve in curves])
