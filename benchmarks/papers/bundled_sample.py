"""Cuts the bundled sample of `tagforge study --quick` out of the full samples.

python -m benchmarks.papers.bundled_sample SAMPLES
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

from tagforge.dataset import TAU_FEATURES
from tagforge.jets.table import describe, parquet_writer
from tagforge.studies.analysis import BUNDLED
from tagforge.studies.catalogue import HERWIG, SAMPLES
from tagforge.studies.estimates import uniform_by_event
from tagforge.studies.sample import GROOMINGS, Sample

JETS = {"xgent": 3500, "xgent_test": 2500, "mi1000_200": 200, "dedicated_w": 200, "dedicated_1500": 400}
OTHER_JETS = 900
STREAM = 200


def rounded(values, mantissa_bits):
    """Zeros at the end of each float halve the file."""
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(mantissa, mantissa_bits)), exponent - mantissa_bits).astype(np.float32)


def part(name, sample):
    jets = sample.jets(0, "none")
    share = min(1, JETS.get(name, OTHER_JETS) / len(jets))
    jets = jets[uniform_by_event(jets, STREAM) < share]
    taus = sample.inputs(TAU_FEATURES, "none").values[jets.row]
    columns = {
        "sample": [name] * len(jets),
        "process": jets.process.tolist(),
        "label": jets.label,
        "flavour": jets.flavour,
        "event": np.unique(jets.event, return_inverse=True)[1].astype(np.float32),
        "parton_pt": rounded(jets.parton_pt, 8),
        "cross_section_pb": rounded(jets.cross_section_pb / share, 6),
        **dict(zip(TAU_FEATURES, rounded(taus, 7).T.copy(), strict=True)),
    }
    for grooming in GROOMINGS:
        suffix = "" if grooming == "none" else f"_{grooming}"
        mass, pt = sample.inputs(("mass", "pt"), grooming).values[jets.row].T
        columns |= {f"mass{suffix}": rounded(mass, 8), f"pt{suffix}": rounded(pt, 9)}
    return pa.table(columns)


def main(folder):
    samples = {name: Sample(Path(folder, f"{name}.parquet")) for name in (*SAMPLES, HERWIG)}
    table = pa.concat_tables([part(name, sample) for name, sample in samples.items()])
    table = table.replace_schema_metadata(describe(samples["xgent"].definition("none"), {"command": "study"}))
    with parquet_writer(BUNDLED, table.schema) as writer:
        writer.write_table(table)
    print(f"{len(table):,} jets, {BUNDLED.stat().st_size:,} bytes")


if __name__ == "__main__":
    main(sys.argv[1])
