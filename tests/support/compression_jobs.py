"""Small compression jobs, and the tagging power of what comes of them."""

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.dataset import Dataset
from tagforge.metrics import auc
from tagforge.taggers.ports import choose_ports
from tagforge.target import Target


def ratio_table(rows=6000, classes=2, seed=0):
    """The class shows in the ratio of two correlated features that span octaves, and in a signed one."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=rows)
    scale = 2.0 ** rng.normal(-3, 1, rows)
    columns = {
        "wide": scale,
        "narrow": scale * 2.0 ** rng.normal(-1 - 0.25 * labels, 0.2),
        "signed": rng.normal(labels == 1, 1),
        "far": rng.normal(1000 + (labels == 1) / 2, 1),
        "noise": rng.random(rows),
        "constant": np.full(rows, 3.0),
    }
    values = np.stack(list(columns.values()), axis=1)
    return Dataset(tuple(columns), values, labels, rng.uniform(0.5, 1.5, rows))


def job_for(teacher, table, max_luts=None, max_auc_loss=0.01, faithful=False):
    ports = choose_ports(table.features, table, (), teacher)
    rows = table.values, table.weights
    return CompressionJob("small", teacher, ports, *rows, faithful, max_luts, max_auc_loss, Target(), 0)


def auc_loss(job, model):
    """On fresh rows of `ratio_table`."""
    rows = ratio_table(4000, max(job.teacher.n_scores, 2), seed=9)
    both = job.teacher.margins(rows.values), model.predict(rows.values)
    teacher, core = (auc(margins, rows.labels, rows.weights) for margins in both)
    return teacher - core
