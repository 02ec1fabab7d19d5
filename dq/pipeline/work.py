"""What the steps of one attempt hand to each other: paths and summaries, never rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import partial
from typing import TYPE_CHECKING

from dq import storage
from dq.records import Attempt, Cause, FileRecord, Trigger

if TYPE_CHECKING:
    from concurrent.futures import Future

    from dq.config import Dataset
    from dq.dqdl import Ruleset
    from dq.engine import Tally
    from dq.history.series import Point
    from dq.ingest.readiness import Manifest
    from dq.lake import Lake
    from dq.lake.repairs import Correction
    from dq.lake.shape import Shape
    from dq.lake.staging import Staging
    from dq.lake.table import DataFile
    from dq.parallel import Executor
    from dq.pipeline.opening import Opening
    from dq.pipeline.split import Split
    from dq.schema.model import Registry
    from dq.source import Source
    from dq.storage import FileInfo

History = Mapping[str, Sequence["Point"]]


@dataclass(frozen=True)
class Request:
    trigger: Trigger = "run"
    run_url: str | None = None
    drop_missing: bool = False  # Whether the rows of expired files may leave curated.


class Stale(Exception):
    """Another attempt changed what this one was judged on, so it has to start again."""


class Missing(Exception):
    """The date has no files, and it is too late to expect them."""


@dataclass(frozen=True)
class Basis:
    """The state of the lake that a verdict rests on."""

    published: int
    registry: "Registry"
    history: History
    decisions: tuple[int, int]  # How many waivers and repairs the date has.


def _threads() -> "Executor":
    from dq.parallel import Threads

    return Threads()


@dataclass(eq=False, repr=False)
class Work:
    dataset: "Dataset"
    lake: "Lake"
    attempt: Attempt
    staging: "Staging"
    # A rehearsal may give these three.
    proposed: "Ruleset | None" = None
    history: History | None = None
    assumed: "Registry | None" = None
    executor: "Executor" = field(default_factory=_threads)
    # If one worker ingests and evaluates the whole date, this takes over what it found.
    ahead: Callable[["Work"], None] | None = None

    drop_missing: bool = False
    files: Sequence["FileInfo"] = ()
    checksums: "Future[list[FileRecord]] | None" = None
    ruleset: "Ruleset" = field(init=False)
    references: Mapping[str, "Source"] = field(init=False)
    manifest: "Manifest" = field(init=False)
    now: datetime = field(init=False)
    basis: Basis = field(init=False)
    discards: Sequence["Correction"] = ()
    opening: "Opening" = field(init=False)
    source: "Source | None" = None  # None once the files have proved unreadable as a whole.

    registry: "Registry" = field(init=False)
    shape: "Shape" = field(init=False)
    tally: "Tally | None" = None  # Kept if the verdicts depend on history.
    split: "Split | None" = None
    quarantined: Sequence["DataFile"] = ()

    @property
    def day(self) -> date:
        return self.attempt.partition

    def block(self, kind: str, message: str) -> None:
        self.attempt.causes.append(Cause(kind=kind, message=message))

    def release_files(self) -> None:
        from dq.parallel import Cluster

        _release(self.files)
        if (
            isinstance(self.executor, Cluster)
            and self.files
            and storage.is_remote(self.files[0].url)
        ):
            self.executor.on_every_worker(partial(_release, self.files))


def _release(files: Sequence["FileInfo"]) -> None:
    if files:
        storage.at(files[0].url).release_copies(list(files))
