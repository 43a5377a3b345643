"""Columns of offers' and answers' fields as an Arrow table, for frames and for Parquet."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

_ALTERNATIVE = pa.struct({"category": pa.string(), "path": pa.string(), "probability": pa.float64()})
_TYPES = {
    **dict.fromkeys(("price", "confidence", "ancestor_confidence"), pa.float64()),
    **dict.fromkeys(("time", "updated_at"), pa.timestamp("ms", "UTC")),
    "audit": pa.bool_(),
    "model_version": pa.int64(),
    "alternatives": pa.list_(_ALTERNATIVE),
}
"""Stated, since a column may be empty in the first rows, or in all. Any other is text."""


def table_of(header: Sequence[str], columns: Sequence[Sequence[Any]]) -> Any:
    schema = pa.schema({name: _TYPES.get(name, pa.string()) for name in header})
    return pa.table(list(map(pa.array, columns, schema.types, strict=True)), schema=schema)
