"""What the ledger keeps about an attempt. Stored: change it only with a new format version.

Only `metrics`, `distributions` and `observations` can reveal cell values (a minimum is one).
Everything else may go into alerts, events, logs and reports.
"""

from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from dq.core.change_log import ChangeLog
from dq.core.partition import Partition
from dq.core.shown_verdict import verdict

Outcome = Literal["published", "blocked", "not_ready", "missing", "error", "retracted", "skipped"]
OnFail = Literal["block", "quarantine", "warn"]
Trigger = Literal["run", "reprocess", "repair", "retract", "rebuild"]


class Record(BaseModel):
    model_config = ConfigDict(ser_json_inf_nan="strings", defer_build=True)


class FrozenRecord(Record):
    model_config = ConfigDict(frozen=True)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Rows(FrozenRecord):
    read: int = 0
    published: int = 0
    superseded: int = 0
    deleted: int = 0  # Records that are deletes.
    erased: int = 0
    quarantined: int = 0
    held: int = 0

    @property
    def accounted_for(self) -> bool:
        passed = self.published + self.superseded + self.deleted
        return self.read == passed + self.erased + self.quarantined + self.held


class FileRecord(FrozenRecord):
    name: str  # Relative to the project where it can be, so that a project can move.
    size: int
    stamp: str
    sha256: str


class RuleRecord(FrozenRecord):
    rule: str
    result: Literal["PASS", "FAIL", "ERROR"]
    on_fail: OnFail = "quarantine"
    labels: dict[str, str] = {}
    message: str = ""
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    scored: bool = True
    warming_up: bool = False
    waived: bool = False

    @property
    def verdict(self) -> str:
        return verdict(self.result, self.on_fail, self.warming_up, self.waived)


class ColumnScore(FrozenRecord):
    score: float
    target: float | None = None

    @property
    def missed(self) -> bool:
        return self.target is not None and self.score < self.target


class Cause(FrozenRecord):
    """One reason why a date was not published."""

    # Stable, for grouping and waivers: critical_rule, rule_error, min_score, max_quarantined,
    # max_withdrawn, max_deleted, column_score, no_rows, schema, duplicate_files, missing_files,
    # bad_file, rewrite, not_ready, missing or error.
    kind: str
    message: str


class Waiver(FrozenRecord):
    target: str  # A rule's text, or the name of a gate limit.
    by: str
    reason: str
    at: datetime
    publish_rows: bool = False
    # The checksums of the delivery that it is for; empty for the next one. Not in format 1.
    files: list[str] | None = None
    revokes: bool = False  # It ends the earlier waivers of its target.


class Attempt(FrozenRecord):
    """One try at gating one partition."""

    dataset: str
    partition: Partition
    number: int
    trigger: Trigger = "run"
    # `prepared` holds the verdict, which counts only once its commit has landed.
    state: Literal["claimed", "prepared", "done", "abandoned"] = "claimed"
    outcome: Outcome | None = None
    started: datetime
    finished: datetime | None = None
    run_url: str | None = None
    by: str | None = None  # Who asked for a retraction or a rebuild, and why.
    reason: str | None = None

    files: list[FileRecord] = []
    references: dict[str, list[FileRecord]] = {}
    reference_versions: dict[str, int] = {}  # Of curated, for each reference to a dataset.
    ruleset: str = ""
    settings: str = ""  # A digest of those of the dataset that can change a verdict.
    sample: str = ""  # Of a file's rows, hashed, to tell whether another file repeats them.
    waivers: list[Waiver] = []  # Those in force.
    waivers_seen: int | None = None  # The length of the date's journal, if that is not all of it.
    repairs: int = 0  # How many of the date's repair submissions it saw.
    earlier_repairs: int = 0  # How many of those of earlier snapshots.
    erasures: int = 0  # And how many of the dataset's erasures.

    changes: ChangeLog | None = None  # Of a Debezium feed.

    causes: list[Cause] = []
    notes: list[str] = []  # Worth telling, though they block nothing.
    score: float | None = None
    rows: Rows = Rows()
    rules: list[RuleRecord] = []
    column_scores: dict[str, ColumnScore] = {}
    reasons: dict[str, int] = {}  # Quarantined rows by rule or other kind of failure.
    metrics: dict[str, float] = {}  # By series.
    distributions: dict[str, Any] = {}
    observations: list[dict[str, Any]] = []

    stored: int | None = None  # Its versions, one for each key; of a snapshot, its rows.
    # Rows of curated. Without a key, the date's rows replace its earlier ones, one for one.
    added: int = 0
    replaced: int = 0
    deleted: int = 0
    withdrawn: int = 0
    curated_changed: bool = False
    curated_version: int | None = None
    schema_version: int | None = None
    still_published: int | None = None  # The earlier attempt whose rows curated keeps.

    @classmethod
    def starting(cls, dataset: str, partition: Partition, number: int = 0, **fields: Any) -> Self:
        """With no number, it is in no ledger."""
        now = datetime.now(UTC)
        return cls(dataset=dataset, partition=partition, number=number, started=now, **fields)

    @property
    def undoes(self) -> bool:
        """Whether it is part of a retraction or a rebuild, which no other attempt stands in for."""
        return self.trigger in ("retract", "rebuild")

    @property
    def is_fine(self) -> bool:
        return self.outcome in ("published", "skipped")

    @property
    def holds(self) -> bool:
        """Whether quarantine's commit decides it, since it leaves curated alone."""
        return self.outcome in ("blocked", "skipped")

    def noting(self, *notes: str) -> Self:
        return self.but(notes=[*self.notes, *notes])

    def blocked_by(self, kind: str, *messages: str) -> Self:
        return self.but(causes=[*self.causes, *(Cause(kind=kind, message=m) for m in messages)])

    def done(self) -> Self:
        return self.but(state="done", finished=datetime.now(UTC))
