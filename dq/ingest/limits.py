"""The sizes past which a file is refused, and the sizes in which files are read."""

from dq.core.errors import DataFault
from dq.ingest.type_syntax import MAX_NESTING

MIB = 1 << 20

MAX_RECORD_BYTES = 16 * MIB
MAX_COLUMNS = 10_000
# More keys than this are taken for values, such as ids, if each object has only a few of them.
MAX_SPARSE_KEYS = 1000
MAX_WORKBOOK_BYTES = 1024 * MIB  # Unzipped.
# An archive may inflate to this size, and beyond it to so many times its own.
FREE_INFLATION, MAX_INFLATION = 256 * MIB, 200

BATCH_ROWS = 500_000
BATCH_CELLS = 6_000_000
BATCH_BYTES = 36 * MIB  # Of values, once they are parsed from text.
BLOCK_BYTES = 12 * MIB  # Of text that is parsed at once.
PIECE_BYTES = 40 * MIB  # Of a typed file that is read at once, decompressed.
PROOF_BYTES = MIB // 8  # For less text, a proof that it is regular costs more than it saves.
MAX_SPOOL_BYTES = 16 * 1024 * MIB


def batch_rows(columns: int) -> int:
    return min(BATCH_ROWS, BATCH_CELLS // max(columns, 1))


def check_columns(place: str, count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataFault(f"{place}: there are more than {MAX_COLUMNS:,} columns, which is the limit")


def check_inflation(place: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_INFLATION, MAX_INFLATION * packed):
        raise DataFault(
            f"{place}: it inflates past the limit of {FREE_INFLATION // MIB} MiB and"
            f" {MAX_INFLATION} times its size; if that is meant, deliver it unpacked"
        )


def too_long(place: str, fix: str = "look for an unclosed quote or missing line ends") -> DataFault:
    return DataFault(
        f"{place}: a record is longer than the limit of {MAX_RECORD_BYTES // MIB} MiB; {fix}"
    )


def too_deep(place: str) -> DataFault:
    return DataFault(f"{place}: values are nested deeper than the limit of {MAX_NESTING} levels")
