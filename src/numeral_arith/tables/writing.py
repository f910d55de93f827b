"""Rows as a file, in the format that its name says."""

import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numeral_arith.errors import InputError

_REFUSED = (".xls", ".ods", ".gz", ".zip", ".yaml", ".yml", ".xml", ".html", ".arrow", ".feather", ".pkl")


def table_bytes(rows: Sequence[Mapping[str, Any]], path: Path) -> bytes:
    """A name that says no format gets JSON Lines. In a sheet, a nested value is written as JSON."""
    suffix, file = path.suffix.lower(), io.BytesIO()
    if suffix in _REFUSED:
        raise InputError(f"cannot write {path}; end its name in .jsonl, .json, .csv, .tsv, .parquet or .xlsx")
    if suffix == ".json":
        return json.dumps(rows, indent=1).encode() + b"\n"
    if suffix not in (".csv", ".tsv", ".parquet", ".xlsx"):
        return "".join(json.dumps(row) + "\n" for row in rows).encode()

    import pandas

    frame = pandas.DataFrame(rows)
    if suffix == ".parquet":
        return bytes(frame.to_parquet(index=False))
    frame = frame.map(lambda value: json.dumps(value) if isinstance(value, list | dict) else value)
    if suffix == ".xlsx":
        frame.to_excel(file, index=False)
    else:
        frame.to_csv(file, sep="\t" if suffix == ".tsv" else ",", index=False, lineterminator="\n")
    return file.getvalue()
