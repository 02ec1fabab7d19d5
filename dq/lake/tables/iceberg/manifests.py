"""What a snapshot holds. A manifest never changes, so each is read once."""

from collections.abc import Iterator

from pyiceberg.io import FileIO
from pyiceberg.manifest import DataFile, ManifestContent, ManifestEntry, ManifestFile
from pyiceberg.table.snapshots import Snapshot

Contents = dict[ManifestFile, list[ManifestEntry]]  # Live entries only.


def contents_of(snapshot: Snapshot | None, io: FileIO, known: Contents | None = None) -> Contents:
    known = known or {}
    return {
        manifest: known[manifest] if manifest in known else manifest.fetch_manifest_entry(io)
        for manifest in (snapshot.manifests(io) if snapshot else [])
    }


def entries_in(contents: Contents, kind: ManifestContent) -> Iterator[ManifestEntry]:
    return (e for manifest, found in contents.items() if manifest.content == kind for e in found)


def data_files(contents: Contents) -> dict[str, DataFile]:
    entries = entries_in(contents, ManifestContent.DATA)
    return {entry.data_file.file_path: entry.data_file for entry in entries}


def delete_files(contents: Contents) -> set[str]:
    return {entry.data_file.file_path for entry in entries_in(contents, ManifestContent.DELETES)}
