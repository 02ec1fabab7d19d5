"""What a file's name says about it."""

import re

from dq.core.errors import UnreadableFile
from dq.ingest.options import FORMATS

_TEMPORARY = (".tmp", ".temp", ".part", ".partial", ".crdownload", ".filepart", ".crc", ".swp",
              ".inprogress", "._copying_", "~", "_$folder$")  # fmt: skip
# Checksums, and what DynamoDB, Athena, S3 Inventory and Firestore write beside an export's data.
_SIDECAR = re.compile(
    r".*\.(?:md5|sha1|sha256|sha512|checksum|(?:csv|txt)\.metadata|(?:overall_)?export_metadata)"
    r"|manifest-(?:files|summary)\.json|symlink\.txt"
    r"|.*[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\.metadata"
)
_ABOUT_DATA = re.compile(
    r"(?i)(?:.*manifest|meta(?:data)?|schema|datapackage|export_(?:tables_)?info_.*)(?:\.\w+)?"
    r"|manifest[-_.].*"
)
_COMPRESSIONS = {"gz", "gzip", "zst", "zstd", "bz2", "xz", "zip"}
_OTHER_COMPRESSIONS = {"lz4", "lzo", "snappy", "deflate", "br", "7z", "z", "rar", "tar", "tgz"}
_OTHER_FORMATS = {"xls", "xlsb", "ods", "numbers", "xml", "html", "pdf", "docx", "feather", "arrow",
                  "sqlite", "db", "dbf", "mdb", "sav", "dta", "sas7bdat", "pkl", "gpg",
                  "pgp"}  # fmt: skip
_FORMATS = {name: name for name in FORMATS} | {
    "txt": "csv", "psv": "csv", "tab": "tsv", "ndjson": "jsonl",
    "pq": "parquet", "parq": "parquet", "xlsm": "xlsx",
}  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a file or folder of this name is a marker, a sidecar, a draft or a part upload."""
    lower = name.lower()
    if lower.startswith("_"):
        return "=" not in name  # `_day=1` is a partition.
    system = lower in ("thumbs.db", "desktop.ini") or bool(_SIDECAR.fullmatch(lower))
    return system or lower.startswith((".", "~$")) or lower.endswith(_TEMPORARY)


def may_describe_data(url: str) -> bool:
    """Whether it is named like a manifest. Only its content can tell."""
    return bool(_ABOUT_DATA.fullmatch(url.rpartition("/")[2]))


def named_format(url: str) -> str | None:
    """The format that the name says, if it is one that can be read."""
    suffixes = _suffixes(url)
    packed = suffixes and suffixes[-1] in _OTHER_COMPRESSIONS
    # Some writers name a codec that is inside the file, as in a.parquet.snappy.
    if packed and _FORMATS.get("".join(suffixes[-2:-1])) in ("parquet", "orc", "avro"):
        suffixes.pop()
    return _FORMATS.get("".join(suffixes[-1:]))


def format_of(url: str, given: str | None = None) -> str:
    named, last = named_format(url), "".join(_suffixes(url)[-1:])
    if not named and last in _OTHER_COMPRESSIONS:
        raise unsupported(url, f".{last} archives are", "deliver it unpacked, or as gzip or zip")
    if found := given or named:
        return found
    if last in _OTHER_FORMATS:
        raise unsupported(url, f"the .{last} format is")
    raise UnreadableFile(
        f"{url}: its name does not say its format; if it is one of {', '.join(FORMATS)},"
        " set raw_format (--input-format)"
    )


def unsupported(
    place: str, what: str, fix: str = "export it as CSV, JSON or Parquet", detail: str = ""
) -> UnreadableFile:
    """For a file that may well be valid. `what` ends in its verb."""
    return UnreadableFile(f"{place}: {what} unsupported; {fix}", detail)


def _suffixes(url: str) -> list[str]:
    return [s for s in url.rpartition("/")[2].lower().split(".")[1:] if s not in _COMPRESSIONS]
