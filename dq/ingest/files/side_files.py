"""Files that describe a delivery and hold none of its records. A ship's manifest does hold some."""

import re
from collections.abc import Sequence

from dq.core.errors import DataFault
from dq.ingest.files.archives import stored_bytes
from dq.ingest.files.suffixes import may_describe_data
from dq.ingest.options import ReadOptions, folded
from dq.ingest.raw import RawTable
from dq.storage import FileInfo

HEAD_BYTES = 1 << 16
# The keys that each writer's manifest has.
_KEYS = (
    ("entries", "url"),  # Redshift
    ("sourceBucket", "fileFormat", "fileSchema"),  # S3 Inventory
    ("exportTaskIdentifier", "sourceArn"),  # RDS
    ("perTableStatus", "target"),
    ("dataFileS3Key", "itemCount"),  # DynamoDB
    ("exportArn", "manifestFilesS3Key"),
    ("assemblyId", "billingPeriod"),  # Cost and Usage Reports
    ("exportArn", "dataFiles"),
    ("manifestVersion", "blobs", "blobName"),  # Azure's cost exports
    ("fileLocations", "globalUploadSettings"),  # QuickSight
)
_OBJECTS = re.compile(rb"(?:(?:s3a?|gs|abfss?)://[^\s,;|]+(?:\s+|\Z))+")  # Athena lists them bare.


def is_manifest(file: FileInfo) -> bool:
    """Whether it is named and written as a known exporter's manifest."""
    if not may_describe_data(file.url):
        return False
    head = _head(file).lstrip(b"\xef\xbb\xbf \t\r\n")
    if not head.startswith(b"{"):
        return bool(_OBJECTS.fullmatch(head.rpartition(b"\n")[0] or head))
    keys = {key.decode() for key in re.findall(rb'"(\w+)"\s*:', head)}
    if "entries" in keys and not re.search(rb'"url"\s*:\s*"s3:', head):
        return False
    return any(map(keys.issuperset, _KEYS))


def without_manifests(files: Sequence[FileInfo], options: ReadOptions) -> list[FileInfo]:
    """Known manifests are left out. Another that lists a file beside it is refused."""
    kept = [file for file in files if not is_manifest(file)]
    if files and not kept:
        if options.json.records:
            return list(files)
        raise DataFault(
            f"{files[0].url}: it is an export's manifest, and no data file is beside it; if its"
            ' entries are the data, set json.records (--json-records) to their path, or to "."'
        )
    others = [_name(file.url).encode() for file in kept if not may_describe_data(file.url)]
    for file in kept if others and not options.columns else ():
        if may_describe_data(file.url) and any(map(_head(file).__contains__, others)):
            raise _doubt(file.url)
    return kept


def require_records(tables: Sequence[RawTable], options: ReadOptions) -> None:
    """A file that is named like a manifest is data only if its columns are the dataset's."""
    others = [table for table in tables if table.schema and not may_describe_data(table.url)]
    for table in tables if others else ():
        if may_describe_data(table.url):
            usual = {folded(name) for other in others for name in other.schema}
            usual.update(map(folded, options.columns))
            if 2 * len(set(map(folded, table.schema)) - usual) >= max(len(table.schema), 1):
                raise _doubt(table.url)


def _doubt(url: str) -> DataFault:
    return DataFault(
        f"{url}: it may be a manifest that describes the files beside it; if so, name it as"
        " ready.marker, or narrow raw (or the path) to the data files. If it holds records,"
        " declare its columns under columns (--column)"
    )


def _name(url: str) -> str:
    return url.rpartition("/")[2]


def _head(file: FileInfo) -> bytes:
    with stored_bytes(file) as stream:
        return stream.read(HEAD_BYTES)
