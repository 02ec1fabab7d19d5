"""Finds a file that was delivered twice, exactly or with corrections: it would double its rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from dq.config import Dataset
from dq.core.records import FileRecord
from dq.core.source import Batch
from dq.lake.ledger.file_names import folder_values
from dq.storage import FileInfo

BYTES_PER_SAMPLE = 16 * 2**20  # Up to this, every record is compared. Then a fixed share of them.
ADVICE = (
    "remove the copy, or set `files: newest` to read only the last file of a date, or "
    "`files: all` if every file counts"
)


def sample_step(dataset: Dataset, files: Sequence[FileInfo]) -> int:
    """One record in so many is compared; 0 for none."""
    compared = dataset.files == "distinct" and len(files) > 1
    return sum(file.size for file in files) // BYTES_PER_SAMPLE + 1 if compared else 0


def sample(batch: Batch, among: pl.Series | None, step: int) -> pl.DataFrame:
    """Records are chosen by their own hash, so that equal ones are chosen in every file."""
    rows = batch.rows if among is None else batch.rows.filter(among)
    files = batch.files if batch.files is None or among is None else batch.files.filter(among)
    hashes = rows.hash_rows()
    found = hashes.to_frame("hash").with_columns(
        file=pl.lit(batch.file) if files is None else files
    )
    return found.filter(pl.col("hash") % step == 0).group_by("hash", "file").len()


def copies(
    files: Mapping[str, FileRecord],
    read: Mapping[str, int],
    samples: Sequence[pl.DataFrame],
    step: int,
) -> Iterator[str]:
    """`files` and their records `read` are by URL. Files without rows are harmless.

    Equal files under two folder values are judged by their records, which have those values.
    """
    by_content = defaultdict(list)
    for url, file in files.items():
        if read[url]:
            by_content[file.sha256, folder_values(file.name)].append(file.name)
    if same := next((names for names in by_content.values() if len(names) > 1), None):
        yield f"{' and '.join(same)} are identical; {ADVICE}"
        return
    for first, later, shared in _shared(samples):
        if 2 * shared * step > min(read[first], read[later]) and (step == 1 or shared > 10):
            pair = f"{files[first].name} and {files[later].name}"
            yield f"{pair} hold mostly the same records; {ADVICE}"
            return


def _shared(samples: Sequence[pl.DataFrame]) -> list[tuple[str, str, int]]:
    """Each record counts for the first file that has it, so the pairs stay few."""
    if not samples:
        return []
    counts = pl.concat(samples).filter(pl.col("hash").is_duplicated())
    counts = counts.group_by("hash", "file").agg(pl.col("len").sum()).sort("file")
    firsts = counts.unique("hash", keep="first")
    pairs = firsts.join(counts, on="hash").filter(pl.col("file") != pl.col("file_right"))
    shared = pairs.group_by("file", "file_right").agg(pl.min_horizontal("len", "len_right").sum())
    return shared.sort("file", "file_right").rows()
