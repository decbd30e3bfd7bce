"""What every compression method is given, and what it returns."""

from dataclasses import dataclass

from tagforge.compiler.cost import Cost, estimate
from tagforge.dataset import Dataset
from tagforge.ir.model import Model, Port
from tagforge.taggers.floats import FloatModel


@dataclass(frozen=True)
class CompressionJob:
    """Both tables are labelled, and their columns and `ports` follow the teacher's features.

    A method fits on `train` and returns a series of candidates. The limits tell it where the series
    should be dense: just below `max_luts` if that is set, else around `max_auc_loss`.
    """

    name: str
    teacher: FloatModel
    ports: tuple[Port, ...]
    train: Dataset
    validation: Dataset
    max_luts: int | None
    max_auc_loss: float
    max_cycles: int
    seed: int
    clock_ns: float = 1000 / 360

    def cost_of(self, model: Model) -> Cost:
        return estimate(model, self.clock_ns, budget_cycles=self.max_cycles)


@dataclass(frozen=True)
class Candidate:
    method: str
    model: Model
