"""What a file's name says about it."""

from dq.core.errors import UnreadableFile
from dq.ingest.options import FORMATS

_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", ".crc", ".swp",
              ".inprogress", "._copying_", "~", "_$folder$")  # fmt: skip
_ARCHIVES = {"gz", "gzip", "zst", "zstd"}
_FORMATS = {name: name for name in FORMATS} | {
    "txt": "csv", "psv": "csv", "tab": "tsv", "ndjson": "jsonl",
    "pq": "parquet", "parq": "parquet", "xlsm": "xlsx",
}  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is a marker, a draft or an upload under way."""
    lower = name.lower()
    if lower.startswith("_"):
        return "=" not in name  # `_day=1` is a partition.
    system = lower in ("thumbs.db", "desktop.ini")
    return system or lower.startswith((".", "~$")) or lower.endswith(_TEMPORARY)


def format_of(url: str) -> str:
    suffixes = [
        part for part in url.rpartition("/")[2].lower().split(".")[1:] if part not in _ARCHIVES
    ]
    if not suffixes or suffixes[-1] not in _FORMATS:
        raise UnreadableFile(
            f"{url}: its name does not say its format; set raw_format (--input-format)"
            f" to one of {', '.join(FORMATS)}"
        )
    return _FORMATS[suffixes[-1]]
