"""Whether a date's delivery is complete: its marker, manifest and quiet period."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import BaseModel, ConfigDict, ValidationError

from dq import storage
from dq.config import Dataset
from dq.core.errors import DataFault, NotReady, UnreadableFile
from dq.core.partition import Partition
from dq.core.source import Source, settled
from dq.ingest import open_files
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import Namesakes, stem
from dq.pipeline.raw.listing import around, by_date, places_of
from dq.pipeline.raw.twins import is_twin
from dq.storage import FileInfo

MOST_COUNTED = 100_000
_COUNTED: dict[tuple[str, FileInfo], int | None] = {}


class Manifest(BaseModel):
    """What the producer says it delivered: a number of files, their names, or rows by name."""

    model_config = ConfigDict(extra="ignore")
    files: int | list[str] | dict[str, int] | None = None
    rows: int | None = None

    def require_files(self, urls: Sequence[str]) -> None:
        promised = self.files if isinstance(self.files, int) else len(self.files or urls)
        names = [] if isinstance(self.files, int) else self.files or []
        if absent := [name for name in names if not named(name, urls)]:
            raise NotReady(f"the manifest lists {', '.join(absent[:5])}, which has not arrived")
        if promised != len(urls):
            raise NotReady(f"the manifest promises {promised:,} files and there are {len(urls):,}")

    def require_rows(self, rows: Mapping[str, int]) -> None:
        by_file = self.files if isinstance(self.files, dict) else {}
        counts = [("the delivery", self.rows, sum(rows.values()))] + [
            (name, promised, sum(rows[url] for url in named(name, list(rows))))
            for name, promised in by_file.items()
        ]
        for name, promised, found in counts:
            if promised not in (None, found):
                raise NotReady(f"the manifest promises {promised:,} rows and {name} has {found:,}")


def named(name: str, urls: Sequence[str]) -> list[str]:
    """A file may have been compressed or unpacked since the manifest was written."""
    exact = [url for url in urls if f"/{url}".endswith(f"/{name}")]
    return exact or [url for url in urls if f"/{stem(url)}".endswith(f"/{stem(name)}")]


def require_ready(
    dataset: Dataset, partition: Partition, files: Sequence[FileInfo], now: datetime
) -> Manifest:
    """Raise NotReady, or return the manifest whose row counts are still to be checked."""
    ready = dataset.ready
    if ready.marker:
        signal(dataset, partition, "marker", ready.marker)
    if ready.quiet and (calm := max(file.modified for file in files) + ready.quiet) > now:
        raise NotReady(
            f"files arrived recently; the quiet period ends {calm:%Y-%m-%d %H:%M:%S} UTC"
        )
    if dataset.files == "all":  # Otherwise they are found to be copies.
        require_one_form(dataset, files)
    if not ready.manifest:
        return Manifest()
    manifest = read_manifest(signal(dataset, partition, "manifest", ready.manifest))
    if partition.unit != "file":
        manifest.require_files([file.url for file in files])
        return manifest
    every = [f for some in by_date(dataset, around(dataset, partition)).values() for f in some]
    manifest.require_files([file.url for file in every])
    if manifest.rows is not None and _records_in(dataset, files[0]) is not None:
        found = {file.url: _records_in(dataset, file) or 0 for file in every}
        Manifest(rows=manifest.rows).require_rows(found)
    counts = manifest.files if isinstance(manifest.files, dict) else {}
    return Manifest(files={n: rows for n, rows in counts.items() if named(n, [files[0].url])})


def _records_in(dataset: Dataset, file: FileInfo) -> int | None:
    """None if it cannot be read, for which it is blocked. A process counts a file once."""

    def count(source: Source) -> int:
        batches = (batch for shard in source.shards for batch in shard.read())
        return sum(sum(batch.records_by_file().values()) for batch in batches)

    if (key := (dataset.digest(), file)) not in _COUNTED:
        if len(_COUNTED) >= MOST_COUNTED:
            _COUNTED.clear()
        try:
            _COUNTED[key] = settled(open_files([file], dataset.read_options()), count)
        except DataFault:
            _COUNTED[key] = None
        storage.release_copies([file])
    return _COUNTED[key]


def require_one_form(dataset: Dataset, files: Sequence[FileInfo]) -> None:
    by_name, contents = {dataset.project.relative(f.url): f for f in files}, Contents(dataset)
    names = Namesakes(by_name)
    for name, file in by_name.items():
        for other in names.of(name)[1:]:
            if is_twin(file, by_name[other], contents):
                raise NotReady(f"{name} and {other} are one file, compressed and not; remove one")


def signal(dataset: Dataset, partition: Partition, kind: str, pattern: str) -> str:
    """A bare name lies in the date's folder; a path is relative to the project."""
    name = partition.spell(pattern)
    if "/" in name:
        candidates = [dataset.project.locate(name)]
    else:
        places = places_of(dataset, partition)
        folders = [p.rpartition("/")[0] if storage.at(p).stat(p) else p for p in places]
        candidates = [storage.join(folder, name) for folder in folders]
    for url in candidates:
        if storage.at(url).stat(url):
            return url
    raise NotReady(f"the {kind} {name} has not arrived")


def read_manifest(url: str) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(storage.at(url).read(url).decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        manifest = Manifest()
    if manifest == Manifest():
        example = '{"rows": 1000} or {"files": {"part-0.csv": 1000}}'
        raise UnreadableFile(f"{url}: not a manifest; expected JSON such as {example}")
    return manifest
