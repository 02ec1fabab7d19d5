"""Looks for a text in every file below a folder, decoded."""

import gzip
from pathlib import Path

import fastavro
import pyarrow.parquet as pq


def decoded(file):
    content = file.read_bytes()
    if content.startswith(b"PAR1"):
        table = pq.ParquetFile(file)
        return repr((table.read().to_pylist(), table.metadata.to_dict()))
    if content.startswith(b"Obj\x01"):
        with file.open("rb") as records:
            return repr(list(fastavro.reader(records)))
    return repr(gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content)


def files_with(text, folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return [str(file.relative_to(folder)) for file in files if text in decoded(file)]
