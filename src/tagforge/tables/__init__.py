"""Feature tables from Parquet, CSV, ROOT, HDF5 and NPZ files, or from memory."""

from tagforge.tables.choice import TableFile
from tagforge.tables.definition import JET_DEFINITION_KEY, require_same_jets
from tagforge.tables.reading import columns_for_unnamed, feature_columns, read_chunks, read_table, table_hash

__all__ = [
    "JET_DEFINITION_KEY",
    "TableFile",
    "columns_for_unnamed",
    "feature_columns",
    "read_chunks",
    "read_table",
    "require_same_jets",
    "table_hash",
]
