"""The genericity, sculpting and rate studies of the 32-constituent core, also under Level-1 conditions.

    python benchmarks/constituents_studies.py CORE CONDITION MIXTURE.parquet [SIGNALS_OR_QCD.parquet ...]

CORE is a name of benchmarks/constituents.py, which builds it. CONDITION names the tables in the results.
"""

import sys

from constituents_data import WORK, power, record

import tagforge
from tagforge.jets.slot_tables import read_slots


def main(core, condition, mixture, *others):
    rows = read_slots(mixture, 32)
    found = {"jets": len(rows), **power(tagforge.predict(WORK / core, mixture)["score_0"], rows)}
    for name, tables in (("genericity", [*others, mixture]), ("sculpting", mixture), ("rate", mixture)):
        folder = WORK / f"{core}_on_{condition}" / name
        document = tagforge.study(name, folder, cores=WORK / core, test=tables, check=False)
        rows = {key: table["rows"] for key, table in document["tables"].items() if not table["detail"]}
        found[name] = rows | {"missed": document["missed"]}
    record(f"studies_of_{core}_on_{condition}", found)


if __name__ == "__main__":
    main(*sys.argv[1:])
