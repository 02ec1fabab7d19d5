"""One entry of `datasets:`."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, PrivateAttr, field_validator, model_validator

from dq import storage
from dq.config.fields import Duration, OneOrMore, Settings, Share, Zone, recased, short_for
from dq.ingest.options import ColumnSpec, CsvOptions, ReadOptions
from dq.ingest.raw_pattern import RawPattern
from dq.schema.settings import SchemaSettings

if TYPE_CHECKING:
    from dq.config.project import Project
    from dq.schema.model import Registry


def known_format(name: str) -> str:
    ReadOptions(format=name)
    return name


def distinct_names(columns: dict[str, ColumnSpec]) -> dict[str, ColumnSpec]:
    ReadOptions(columns=columns)
    return columns


Columns = Annotated[
    dict[str, Annotated[ColumnSpec, short_for("type")]], AfterValidator(distinct_names)
]


class Limits(Settings):
    min_score: Share = 0.95
    max_quarantined: Share = 0.1
    max_withdrawn: Share = 0.1


class ColumnTarget(Settings):
    target: Share
    on_miss: Literal["alert", "block"] = "alert"


class Readiness(Settings):
    marker: str | None = None
    manifest: str | None = None
    quiet: Duration | None = None
    deadline: Duration | None = None
    since: date | None = None

    @field_validator("marker", "manifest")
    @classmethod
    def _can_be_dated(cls, name: str) -> str:
        try:
            name.format(date=date.min)
        except (LookupError, ValueError, AttributeError, TypeError):
            raise ValueError("only {date} or {date:FORMAT} may stand in braces") from None
        return name


class Schedule(Settings):
    cron: str
    lag_days: int = Field(1, ge=0)

    @field_validator("cron")
    @classmethod
    def _has_ticks(cls, cron: str) -> str:
        from cronsim import CronSim, CronSimError

        try:
            next(CronSim(cron, datetime.now(UTC)))
        except (CronSimError, StopIteration):
            raise ValueError('expected five cron fields, such as "0 6 * * *"') from None
        return cron


class Retention(Settings):
    quarantine: Duration = timedelta(days=30)
    files: Duration = timedelta(days=7)
    branches: Duration = timedelta(days=7)


class Reference(Settings):
    path: str
    csv: CsvOptions = CsvOptions()
    columns: Columns = {}
    sheet: str | None = None


class Dataset(Settings):
    raw: str
    rules: OneOrMore = Field(min_length=1)
    csv: CsvOptions = CsvOptions()
    sheet: str | None = None
    raw_format: Annotated[str, recased(str.lower), AfterValidator(known_format)] | None = None
    files: Annotated[Literal["distinct", "newest", "all"], recased(str.lower)] = "distinct"
    format: Annotated[Literal["delta", "iceberg"], recased(str.lower)] = "delta"  # Of curated.
    timezone: Zone = "UTC"
    columns: Columns = {}
    key: OneOrMore = []
    order_by: str | None = None
    partition_column: str = Field("dt", pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    references: dict[str, Annotated[Reference, short_for("path")]] = {}
    composite: Annotated[Literal["column", "row"], recased(str.lower)] = "column"
    anomaly_mode: Annotated[Literal["LINEAR", "FIXED"], recased(str.upper)] = "LINEAR"
    gate: Limits = Limits()
    column_scores: dict[str, Annotated[ColumnTarget, short_for("target")]] = {}
    schema_settings: Annotated[SchemaSettings, short_for("compatibility")] = Field(
        SchemaSettings(), alias="schema"
    )
    ready: Readiness = Readiness()
    schedule: Annotated[Schedule, short_for("cron")] | None = None
    stuck_after: Duration = timedelta(hours=2)
    retention: Retention = Retention()
    dask: str | None = None

    _name: str = PrivateAttr()
    _project: "Project" = PrivateAttr()

    @field_validator("raw")
    @classmethod
    def _names_a_date(cls, raw: str) -> str:
        RawPattern(raw)
        return raw

    @model_validator(mode="after")
    def _key_is_sound(self) -> Self:
        if self.order_by and not self.key:
            raise ValueError("order_by picks the newest row of a key: add key, or remove order_by")
        if len({name.casefold() for name in self.key}) < len(self.key):
            raise ValueError("key names a column twice")
        return self

    def __eq__(self, other: object) -> bool:
        return self is other  # The default would follow the link to the project and back.

    @property
    def name(self) -> str:
        return self._name

    @property
    def project(self) -> "Project":
        return self._project

    @property
    def lake(self) -> str:
        return self._project.lake

    @property
    def deadline(self) -> timedelta | None:
        return self.ready.deadline

    @property
    def curated_url(self) -> str:
        return self.url_in("curated")

    @property
    def quarantine_url(self) -> str:
        return self.url_in("quarantine")

    @property
    def audit_url(self) -> str:
        return self.url_in("audit")

    def url_in(self, area: str) -> str:
        return storage.join(self.lake, area, self.name)

    def place_of(self, *setting: str | int) -> str:
        """`file:line:column` of one of this dataset's settings."""
        return self._project.place_of("datasets", self.name, *setting)

    def end_of(self, day: date) -> datetime:
        midnight = datetime.combine(day + timedelta(days=1), time(), ZoneInfo(self.timezone))
        return midnight.astimezone(UTC)

    def clock_for(self, day: date) -> datetime:
        """What rules take for now: a past date is judged at its own last instant."""
        return min(datetime.now(UTC), self.end_of(day) - timedelta.resolution)

    def read_options(
        self, registry: "Registry | None" = None, former: Mapping[str, str] | None = None
    ) -> ReadOptions:
        from dq.schema.columns import former_names

        stored = registry.stored_types() if registry else {}
        renamed = former_names(stored, self.columns, self.columns)
        present = registry.renames() if registry else {}
        return ReadOptions(
            csv=self.csv,
            columns=self.columns,
            timezone=self.timezone,
            sheet=self.sheet,
            format=self.raw_format,
            stored={new: stored[old] for old, new in renamed.items()} | stored,
            former=former or {},
            key=tuple(present.get(name, name) for name in self.key),
            order_by=(present.get(self.order_by, self.order_by),) if self.order_by else (),
            for_lake=True,
        )
