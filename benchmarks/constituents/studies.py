"""The genericity, sculpting and rate studies of the 32-constituent core, also under Level-1 conditions.

    python -m benchmarks.constituents.studies CORE CONDITION MIXTURE.parquet [SIGNALS_OR_QCD.parquet ...]

CORE is a name of cores.py, which builds it. CONDITION names the tables in the results.
"""

import sys

import tagforge
from benchmarks.constituents.data import FOLDER, power, record
from tagforge.circuits.slots import Slots
from tagforge.jets.slot_tables import read_slots


def main(core, condition, mixture, *others):
    rows = read_slots(mixture, Slots(32))
    found = {"jets": len(rows), **power(tagforge.predict(FOLDER / core, mixture)["score_0"], rows)}
    for name, tables in (("genericity", [*others, mixture]), ("sculpting", mixture), ("rate", mixture)):
        folder = FOLDER / f"{core}_on_{condition}" / name
        document = tagforge.study(name, folder, cores=FOLDER / core, test=tables, check=False)
        rows = {key: table["rows"] for key, table in document["tables"].items() if not table["detail"]}
        found[name] = rows | {"missed": document["missed"]}
    record(f"studies_of_{core}_on_{condition}", found)


if __name__ == "__main__":
    main(*sys.argv[1:])
