"""`dq schema`: compares versions, and judges definition files and dates' columns as new ones."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.core.partition import Partition
from dq.core.source import settled
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger
from dq.operations.naming import named
from dq.pipeline.admission import reviewed
from dq.pipeline.raw.discovery import files_of
from dq.pipeline.raw.reader import DateReader
from dq.pipeline.rows.deletes import DeleteWhen
from dq.pipeline.rows.selected import read_through
from dq.schema.contracts import Candidate, appended, differences, propose
from dq.schema.definitions import is_definition, read_definition
from dq.schema.model import Mode, Registry, SchemaVersion
from dq.schema.review import Review
from dq.serde.registration import Judge, judge_of_definition


def version_of(registry: Registry, name: str) -> SchemaVersion:
    if not registry.versions:
        raise ConfigError("no schema yet: publish a date, or run `dq schema register`")
    versions = {str(v.number): v for v in registry.versions} | {"latest": registry.versions[-1]}
    if name not in versions:
        raise ConfigError(f'no version "{name}": the versions are 1 to {len(registry.versions)}')
    return versions[name]


def compare(registry: Registry, sides: list[str]) -> tuple[list[str], list[dict[str, Any]]]:
    """Each side is a version or a file. Returns both sides, given or not, and the changes."""
    if len(sides) < 2:
        latest = version_of(registry, "latest").number
        [side] = sides or [str(max(latest - 1, 1))]
        sides = [str(latest), side] if is_definition(side) else [side, str(latest)]
    numbers = []
    for side in sides:
        if is_definition(side):
            registry = appended(registry, _from_file(side))
        numbers.append(version_of(registry, "latest" if is_definition(side) else side).number)
    return sides, differences(registry, *numbers)


def check_files(paths: Sequence[str], mode: Mode) -> Review:
    """The last one, as the successor of the others."""
    registry = Registry()
    for path in paths[:-1]:
        registry = appended(registry, _from_file(path))
    return propose(registry, _from_file(paths[-1]), mode)


def _from_file(path: str) -> Candidate:
    return Candidate(read_definition(path), path, for_curated=False)


def judge_of_file(dataset: Dataset, path: str, since: date | None) -> Judge:
    if since and dataset.stream:
        raise ConfigError("a stream's versions are all in force at once; leave out --since")
    return judge_of_definition(dataset, read_definition(path), path, bool(dataset.stream), since)


def judge_of_date(dataset: Dataset, given: Partition, file: str | None = None) -> Judge:
    """A bare date's hours or files are read together."""

    def judge(registry: Registry, mode: Mode) -> Review:
        lake = Lake(dataset)
        reader = DateReader(lake, partition, lake.curated.contract().but(registry=registry))
        raw = settled(reader.open(files), read_through)
        found = reader.columns(raw, selection := reader.select(raw))
        if deletes := DeleteWhen.on(reader, selection.source):
            found = deletes.excused(found, files)
        earlier = lake.ledger.published().get(partition)
        return reviewed(lake, registry, found, partition, mode, earlier)

    ledger = Ledger(dataset)
    *_, partition = partitions = named(dataset, given, file, ledger)
    if not (files := [each for at in partitions for each in files_of(dataset, at, ledger)]):
        raise ConfigError(f"no file matches {dataset.raw} for {given}")
    return judge
