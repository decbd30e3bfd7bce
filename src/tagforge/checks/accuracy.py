"""The integer model against the float one: score error, tagging power and changed decisions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.metrics import Power
from tagforge.results import Check

Margins = NDArray[np.float64]


def power_json(margins: Margins, table: Dataset) -> dict[str, float | None]:
    """All None without labels. The rejection is None too where no background passes."""
    keys = ("auc", "auc_error", "rejection_at_50", "signal_efficiency_at_1")
    if table.labels is None:
        return dict.fromkeys(keys)
    power = Power(margins, table)
    passing = float(np.mean([curve.background_at(0.5) for curve in power.curves]))
    figures = power.auc, power.auc_error, 1 / passing if passing > 0 else None, power.tail_efficiency
    return dict(zip(keys, figures, strict=True))


def decisions(margins: Margins) -> NDArray:
    return margins[:, 0] > 0 if margins.shape[1] == 1 else margins.argmax(axis=1)


@dataclass(frozen=True)
class Comparison:
    """Margins on the rows of `table`: the core's, and the float model's before and after the ports."""

    table: Dataset
    core: Margins
    unquantized: Margins
    quantized: Margins
    is_classifier: bool

    def power(self, margins: Margins) -> Power:
        return Power(margins, self.table)

    def to_json(self) -> dict[str, Any]:
        """The core's power at the top; below it the float model's, and how far the core is from it."""
        section: dict[str, Any] = {"rows": len(self.table), **power_json(self.core, self.table)}
        for inputs, margins in (("quantized", self.quantized), ("unquantized", self.unquantized)):
            error = self.core - margins
            changed = int((decisions(self.core) != decisions(margins)).sum())
            section[f"float_on_{inputs}_inputs"] = {
                **power_json(margins, self.table),
                "max_score_error": float(np.abs(error).max()),
                "rms_score_error": float(np.sqrt(np.square(error).mean())),
                "changed_decisions": changed if self.is_classifier else None,
            }
        return section

    def plot_data(self) -> dict[str, Any]:
        """Enough to draw the data sheet again without the table."""
        rows = slice(None, None, -(-self.core.size // 1000))
        pairs = {"float": self.unquantized[rows].ravel(), "core": self.core[rows].ravel()}
        data: dict[str, Any] = {"scores": {name: values.round(4).tolist() for name, values in pairs.items()}}
        if self.table.labels is not None:
            signal = np.linspace(0.02, 1, 50)
            data["roc"] = {"signal": signal.round(2).tolist()}
            for name, margins in (("float", self.unquantized), ("core", self.core)):
                passing = [np.interp(signal, c.signal, c.background) for c in self.power(margins).curves]
                data["roc"][name] = np.round(passing, 6).tolist()
        return data

    def margin_check(self, tolerance: float) -> Check:
        error = float(np.abs(self.core - self.quantized).max())
        detail = f"margins differ by at most {error:.3g} on quantized inputs; the limit is {tolerance:g}"
        return Check.of("float_agreement", error <= tolerance, detail)

    def loss_check(self, max_auc_loss: float) -> Check:
        """The core was chosen on other rows, so the loss on these fails only beyond what chance explains."""
        loss, error = self.power(self.core).loss_from(self.power(self.unquantized))
        detail = f"test AUC loss {loss:.4f} ± {error:.4f}; the limit is {max_auc_loss:g}"
        if max_auc_loss < loss <= max_auc_loss + 2 * error:
            detail += ", which it exceeds by less than two standard errors"
        elif loss > max_auc_loss:
            detail += ". Widen the budget, or accept the loss with --max-auc-loss"
        return Check.of("float_agreement", loss <= max_auc_loss + 2 * error, detail)

    def port_check(
        self, misfits: NDArray[np.bool_], worst_ports: list[str], max_loss: float, tolerance: float
    ) -> Check:
        """What the rows that saturate or underflow a port cost the float model."""
        if not misfits.any():
            return Check.of("port_range", True, "no row saturates or underflows a port")
        damaged = np.where(misfits[:, None], self.quantized, self.unquantized)
        if self.table.labels is not None:
            cost = self.power(self.unquantized).auc - self.power(damaged).auc
            stated = f"cost {cost:.4f} of AUC"
        elif self.is_classifier:
            cost = float((decisions(damaged) != decisions(self.unquantized)).mean())
            stated = f"change {cost:.4f} of all decisions"
        else:
            cost = float((np.abs(damaged - self.unquantized).max(axis=1) > tolerance).mean())
            stated = f"move {cost:.4f} of all scores by more than {tolerance:g}"
        ports = ", ".join(worst_ports)
        detail = (
            f"{misfits.sum():,} of {len(misfits):,} rows saturate or underflow a port ({ports}) and {stated}"
        )
        if cost > max_loss:
            detail += f", more than the allowed {max_loss:g}. Widen those ports with --input-type"
        return Check.of("port_range", cost <= max_loss, detail)
