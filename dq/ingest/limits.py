"""The sizes past which a file is refused, and the sizes in which files are read."""

from dq.core.errors import DataFault
from dq.ingest.type_syntax import MAX_NESTING

MIB = 1 << 20

MAX_RECORD_BYTES = 16 * MIB
MAX_COLUMNS = 10_000
MAX_WORKBOOK_BYTES = 1024 * MIB  # Unzipped.

BATCH_ROWS = 500_000
BATCH_CELLS = 6_000_000
BATCH_BYTES = 16 * MIB  # Of text.


def batch_rows(columns: int) -> int:
    return min(BATCH_ROWS, BATCH_CELLS // max(columns, 1))


def check_columns(place: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataFault(f"{place}: there are more than {MAX_COLUMNS:,} columns, which is the limit")


def too_long(place: str) -> DataFault:
    return DataFault(
        f"{place}: a record is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB;"
        " look for an unclosed quote or missing line ends"
    )


def too_deep(place: str) -> DataFault:
    return DataFault(f"{place}: values are nested deeper than the limit of {MAX_NESTING} levels")
