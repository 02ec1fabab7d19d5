"""Which of curated's branches, snapshots and files are no longer needed."""

# pyiceberg's models take their fields by name too, where mypy knows only the aliases.
# mypy: disable-error-code="call-arg"
import re
from collections.abc import Collection
from datetime import datetime

from pyiceberg.table import Table, update
from pyiceberg.table.metadata import TableMetadata
from pyiceberg.table.refs import MAIN_BRANCH

from dq.lake.tables.iceberg.manifests import Contents, contents_of

OUR_BRANCH = re.compile(r"(staging|audit)_\d{4}_\d\d_\d\d(T\d\d|F[0-9a-f]{16})?_\d+")
OUTCOME = "dq.outcome"  # In the summary of a snapshot that an attempt made.
# Every commit reads and writes the whole list of snapshots, so the list is bounded.
MOST_SNAPSHOTS, DEFAULT_MOST = "dq.max-snapshots", 100


def branches_before(metadata: TableMetadata, cutoff: datetime) -> list[str]:
    made = {snapshot.snapshot_id: snapshot.timestamp_ms for snapshot in metadata.snapshots}
    ours = filter(OUR_BRANCH.fullmatch, metadata.refs)
    return [name for name in ours if made[metadata.refs[name].snapshot_id] <= as_ms(cutoff)]


def snapshots_before(metadata: TableMetadata, cutoff: datetime) -> set[int]:
    """Those that no ref names, and that main had already left at the cutoff."""
    log = metadata.snapshot_log
    left = {a.snapshot_id: b.timestamp_ms for a, b in zip(log, log[1:], strict=False)}
    last_used = {s.snapshot_id: left.get(s.snapshot_id, s.timestamp_ms) for s in metadata.snapshots}
    old = {number for number, moment in last_used.items() if moment <= as_ms(cutoff)}
    return old - {ref.snapshot_id for ref in metadata.refs.values()}


def surplus(metadata: TableMetadata) -> set[int]:
    """The oldest snapshots over the bound, but for blocked attempts' and those of others' refs."""
    most = int(metadata.properties.get(MOST_SNAPSHOTS, DEFAULT_MOST))
    named = {r.snapshot_id for name, r in metadata.refs.items() if not OUR_BRANCH.fullmatch(name)}
    free = [
        snapshot.snapshot_id
        for snapshot in sorted(metadata.snapshots, key=lambda s: s.sequence_number or 0)
        if snapshot.snapshot_id not in named
        and not (snapshot.summary and snapshot.summary[OUTCOME] == "blocked")
    ]
    return set(free[: max(len(free) - most, 0)])


def removal(metadata: TableMetadata, snapshots: Collection[int]) -> list[update.TableUpdate]:
    if not snapshots:
        return []
    others = metadata.refs.keys() - {MAIN_BRANCH}
    refs = [name for name in others if metadata.refs[name].snapshot_id in snapshots]
    return [*unnaming(refs), update.RemoveSnapshotsUpdate(snapshot_ids=list(snapshots))]


def unnaming(refs: Collection[str]) -> list[update.TableUpdate]:
    return [update.RemoveSnapshotRefUpdate(ref_name=name) for name in refs]


def files_needed(table: Table, expired: Collection[int]) -> set[str]:
    """By name alone, since one file can be spelled as a path or as a URL."""
    metadata = table.metadata
    kept = [snapshot for snapshot in metadata.snapshots if snapshot.snapshot_id not in expired]
    contents: Contents = {}
    for snapshot in kept:
        contents |= contents_of(snapshot, table.io, contents)
    urls = [
        table.metadata_location,
        *(entry.metadata_file for entry in metadata.metadata_log),
        *(file.statistics_path for file in metadata.statistics),
        *(file.statistics_path for file in metadata.partition_statistics),
        *(snapshot.manifest_list for snapshot in kept),
        *(manifest.manifest_path for manifest in contents),
        *(entry.data_file.file_path for entries in contents.values() for entry in entries),
    ]
    return set(map(name_of, urls))


def name_of(url: str) -> str:
    return url.rpartition("/")[2]


def as_ms(moment: datetime) -> float:
    return moment.timestamp() * 1000
