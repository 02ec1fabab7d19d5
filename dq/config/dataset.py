"""One entry of `datasets:`."""

from collections.abc import Sequence
from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from dq.config.fields import (
    Columns,
    Cron,
    Duration,
    OneOrMore,
    Settings,
    Share,
    recased,
    short_for,
)
from dq.config.raw_pattern import RawPattern
from dq.config.stream import StreamSettings
from dq.config.subject import Checked
from dq.ingest.options import CsvOptions, ReadOptions
from dq.schema.model import Mode, Registry


def known_format(name: str) -> str:
    ReadOptions(format=name)
    return name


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
    cron: Cron
    lag_days: int = Field(1, ge=0)


class SchemaSettings(Settings):
    compatibility: Annotated[Mode, recased(str.upper)] = "FULL"


class Retention(Settings):
    quarantine: Duration = timedelta(days=30)
    files: Duration = timedelta(days=7)
    branches: Duration = timedelta(days=7)


class Dataset(Checked):
    raw: str
    csv: CsvOptions = CsvOptions()
    sheet: str | None = None
    raw_format: Annotated[str, recased(str.lower), AfterValidator(known_format)] | None = None
    files: Annotated[Literal["distinct", "newest", "all"], recased(str.lower)] = "distinct"
    format: Annotated[Literal["delta", "iceberg"], recased(str.lower)] = "delta"  # Of curated.
    columns: Columns = {}
    key: OneOrMore = []
    order_by: str | None = None
    partition_column: str = Field("dt", pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    gate: Limits = Limits()
    column_scores: dict[str, Annotated[ColumnTarget, short_for("target")]] = {}
    schema_settings: Annotated[SchemaSettings, short_for("compatibility")] = Field(
        SchemaSettings(), alias="schema"
    )
    ready: Readiness = Readiness()
    schedule: Annotated[Schedule, short_for("cron")] | None = None
    stream: StreamSettings | None = None
    stuck_after: Duration = timedelta(hours=2)
    retention: Retention = Retention()
    dask: str | None = None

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

    @property
    def deadline(self) -> timedelta | None:
        return self.ready.deadline

    @property
    def curated_url(self) -> str:
        return self.url_in("curated")

    @property
    def iceberg_name(self) -> str:
        return f"{self.project.iceberg.namespace}.{self.name.replace('.', '_')}"

    def read_options(
        self, registry: Registry | None = None, former: Sequence[tuple[str, str]] = ()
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
            former=former,
            key=tuple(present.get(name, name) for name in self.key),
            order_by=(present.get(self.order_by, self.order_by),) if self.order_by else (),
            for_lake=True,
        )
