"""Where a series of candidates should be dense, and where it may end."""

from numpy.typing import NDArray

from tagforge.compression.job import CompressionJob
from tagforge.metrics import KEPT_TAIL_EFFICIENCY, Power

_TINY = 1e-9


class Aim:
    def __init__(self, job: CompressionJob) -> None:
        self._job = job
        self._teacher = Power(job.teacher.margins(job.validation.values), job.validation)

    def shortfall(self, margins: NDArray) -> float:
        """What these lose on the validation rows, in AUC or in the tail, as a share of what may be."""
        power, tail = Power(margins, self._job.validation), self._teacher.tail_efficiency
        return max(
            (self._teacher.auc - power.auc) / max(self._job.max_auc_loss, _TINY),
            (tail - power.tail_efficiency) / max(tail * (1 - KEPT_TAIL_EFFICIENCY), _TINY),
        )
