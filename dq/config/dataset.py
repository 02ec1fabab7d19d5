"""One entry of `datasets:`."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from dq.config.calendar import Calendar, Timetable
from dq.config.cron import Cron, CronOrOff, ticks
from dq.config.kinds import Columns, Duration, OneOrMore, Settings, Share, recased, short_for
from dq.config.raw_folders import RawFolders
from dq.config.raw_pattern import RawPattern
from dq.config.stream import StreamSettings, delete_on_tombstones
from dq.config.subject import Checked
from dq.core.errors import SettingError
from dq.core.partition import DAY, SECOND, Partition, Unit, last_of_month
from dq.ingest.changes import DELETE, OP, POSITION
from dq.ingest.options import CsvOptions, JsonOptions, ReadOptions, folded
from dq.schema.model import Mode, Registry

if TYPE_CHECKING:
    import polars as pl

    from dq.sql.projection import SelectList

# The settings that cannot change a verdict.
OPERATIONAL = {
    "deletion_vectors",
    "schedule",
    "calendar",
    "maintenance",
    "stream",
    "stuck_after",
    "retention",
    "dask",
}


def known_format(name: str) -> str:
    ReadOptions(format=name)
    return name


class Limits(Settings):
    min_score: Share = 0.95
    max_quarantined: Share = 0.1
    max_withdrawn: Share = 0.1
    max_deleted: Share = 0.1


class ColumnTarget(Settings):
    target: Share
    on_miss: Literal["alert", "block"] = "alert"


class Readiness(Settings):
    marker: str | None = None
    manifest: str | None = None
    quiet: Duration | None = None
    deadline: Duration | None = None
    since: date | None = None
    every: Duration | None = None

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

    @property
    def hours_lag(self) -> timedelta:
        """An hour is expected as soon as it has ended, unless lag_days is given."""
        return self.lag_days * DAY * ("lag_days" in self.model_fields_set)


class SchemaSettings(Settings):
    compatibility: Annotated[Mode, recased(str.upper)] = "FULL"


class Retention(Settings):
    quarantine: Duration = timedelta(days=30)
    files: Duration = timedelta(days=7)
    branches: Duration = timedelta(days=7)


class Dataset(Checked):
    raw: str
    given_unit: Annotated[Unit, recased(str.lower)] | None = Field(None, alias="unit")
    same_name: Annotated[Literal["corrects", "new"], recased(str.lower)] = "corrects"
    csv: CsvOptions = CsvOptions()
    json_options: JsonOptions = Field(JsonOptions(), alias="json")
    sheet: str | None = None
    raw_format: Annotated[str, recased(str.lower), AfterValidator(known_format)] | None = None
    files: Annotated[Literal["distinct", "newest", "all"], recased(str.lower)] = "distinct"
    format: Annotated[Literal["delta", "iceberg"], recased(str.lower)] = "delta"  # Of curated.
    deletion_vectors: bool = False
    columns: Columns = {}
    changes: Annotated[Literal["debezium", "dms"], recased(str.lower)] | None = None
    select: OneOrMore = []
    mode: Annotated[Literal["merge", "snapshot"], recased(str.lower)] = "merge"
    key: OneOrMore = []
    order_by: OneOrMore = []
    delete_when: str | None = None
    partition_column: str = Field("dt", pattern=r"^[A-Za-z][A-Za-z0-9_]*$")
    gate: Limits = Limits()
    column_scores: dict[str, Annotated[ColumnTarget, short_for("target")]] = {}
    schema_settings: Annotated[SchemaSettings, short_for("compatibility")] = Field(
        SchemaSettings(), alias="schema"
    )
    ready: Readiness = Readiness()
    calendar: Annotated[Calendar, short_for("every")] = Calendar()
    schedule: Annotated[Schedule, short_for("cron")] | None = None
    maintenance: CronOrOff = "30 3 * * *"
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
        if not self.key and (self.delete_when or self.mode == "snapshot"):
            setting = "delete_when" if self.delete_when else "mode: snapshot"
            raise ValueError(f"{setting} deletes rows by their key: add key")
        if self.changes and not self.key:
            raise ValueError(f"changes: {self.changes} updates and deletes rows by key: add key")
        if self.changes and self.mode == "snapshot":
            raise ValueError("a date of a change feed is not the whole table: remove mode")
        if self.changes == "debezium" and self.order_by:
            raise ValueError("Debezium's records say their own order: remove order_by")
        for setting, names in (("key", self.key), ("order_by", self.order_by)):
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{setting} names a column twice")
        delete_on_tombstones(self)
        return self

    @model_validator(mode="after")
    def _format_is_sound(self) -> Self:
        if self.deletion_vectors and self.format != "delta":
            raise ValueError(
                "deletion_vectors is for Delta tables; remove it, or remove format: iceberg"
            )
        return self

    @property
    def ranked_by(self) -> list[str]:
        """The columns of curated that say which version of a key is the newest."""
        return [POSITION] if self.changes else self.order_by

    @property
    def delete_condition(self) -> str | None:
        """What the tool calls a delete is one, whatever else `delete_when` adds."""
        if not self.changes:
            return self.delete_when
        return f"{OP} = '{DELETE}'" + (f" or ({self.delete_when})" if self.delete_when else "")

    @model_validator(mode="after")
    def _unit_is_sound(self) -> Self:
        pattern, unit = self.pattern, self.unit
        if unit != "file" and not pattern.is_dated:
            raise ValueError(f"unit: {unit} needs {{date}} in raw; add it, or remove unit")
        if unit == "hour" and (pattern.is_monthly or not pattern.has_hour):
            raise ValueError(
                "unit: hour needs the day and the hour in raw, as in raw/{date:%Y/%m/%d/%H}/* or "
                "raw/dt={date}/hour={date:%H}/*"
            )
        if self.same_name == "new" and pattern.is_dated:
            raise ValueError("same_name is for a raw pattern with no {date}; remove it")
        if self.ready.deadline is not None and not pattern.is_dated:
            raise ValueError("with no {date} in raw no date is expected; use ready.every instead")
        together = {
            "files: newest": self.files == "newest",
            "changes: dms": self.changes == "dms",
            "mode: snapshot": self.mode == "snapshot" and pattern.is_dated,
        }
        if unit == "file" and (setting := next(filter(together.get, together), None)):
            cure = "use unit: day" if pattern.is_dated else "put {date} in raw"
            raise ValueError(
                f"unit: file judges each file alone, but with {setting} a date's files belong "
                f"together; {cure}"
            )
        return self

    @property
    def pattern(self) -> RawPattern:
        return RawPattern.of(self.raw)

    @property
    def unit(self) -> Unit:
        """Of the dates that have no partitions yet."""
        return self.given_unit or ("day" if self.pattern.is_dated else "file")

    @property
    def is_monthly(self) -> bool:
        """Whether a date stands for its whole month."""
        return self.pattern.is_monthly

    def digest(self) -> str:
        """Of the settings that can change a verdict. A default does not count."""
        given = self.model_dump(exclude={*OPERATIONAL, "ready"}, exclude_defaults=True)
        return hashlib.sha256(ascii(given).encode()).hexdigest()[:16]

    def expected_on(self, day: date) -> list[Partition]:
        """What is missing if a date that the calendar expects has no files."""
        if self.unit == "hour":
            return Partition.hours_of(day, self.timezone)
        return [Partition.of(day)] if self.pattern.is_dated else []

    def timetable(self, known: Iterable[Partition]) -> Timetable:
        """`known` are the partitions that it has had."""
        first = self.ready.since or min((each.date for each in known), default=date.max)
        if self.is_monthly:
            monthly = self.calendar.model_copy(update={"every": "month"})
            return Timetable(monthly, first.replace(day=1))
        return Timetable(self.calendar, first)

    def end_of(self, partition: Partition) -> datetime:
        return partition.end(self.timezone, self.is_monthly)

    def require_sql(self) -> None:
        """Raises SettingError if no data could make its select and delete_when run."""
        self.select_list()
        if self.delete_when:
            from dq.sql import syntax_error

            if problem := syntax_error(self.delete_when, "predicate"):
                raise SettingError(self.place_of("delete_when"), "delete_when", problem)

    def select_list(self) -> "SelectList | None":
        if not self.select:
            return None
        from dq.sql.projection import SelectList

        with self.locating("select"):
            return SelectList.parse(", ".join(self.select))

    def expected_at(self, moment: datetime) -> Partition | None:
        """What the last tick expects, so that a late start changes nothing."""
        if not (self.schedule and self.pattern.is_dated):
            return None
        tick = next(ticks(self.schedule.cron, moment + SECOND, self.timezone, reverse=True))
        if self.unit != "hour":
            return Partition.of(tick.date() - timedelta(self.schedule.lag_days))
        running = Partition.hour_at(tick.astimezone(UTC) - self.schedule.hours_lag, self.timezone)
        return Partition.hour_at(running.start(self.timezone) - SECOND, self.timezone)

    def deadline_of(self, partition: Partition) -> datetime | None:
        """When it becomes missing: by default, at the tick after the first that expects it."""
        end, day = self.end_of(partition), partition.date
        if not self.pattern.is_dated:
            return None
        if self.ready.deadline is not None:
            return end + self.ready.deadline
        if not self.schedule:
            return None
        if partition.unit == "hour":
            awaited = end + self.schedule.hours_lag
            near = ticks(self.schedule.cron, awaited - SECOND, self.timezone)
            # When the clocks go forward, two ticks can be one moment.
            moments = (moment for tick in near if (moment := tick.astimezone(UTC)) >= awaited)
            return next(filter(next(moments, awaited).__lt__, moments), None)
        last = last_of_month(day) if self.is_monthly else day
        run_day = last + timedelta(self.schedule.lag_days)
        begins = Partition.of(run_day).start(self.timezone)
        coming = ticks(self.schedule.cron, begins - SECOND, self.timezone)
        # Without a calendar, a weekly schedule is all that says that the files come weekly.
        has_calendar = self.is_monthly or "every" in self.calendar.model_fields_set
        if not (first := next(coming, None)) or not (has_calendar or first.date() == run_day):
            return None
        return next((tick.astimezone(UTC) for tick in coming if tick >= end), None)

    @property
    def curated_url(self) -> str:
        return self.url_in("curated")

    @property
    def iceberg_name(self) -> str:
        return f"{self.project.iceberg.namespace}.{self.name.replace('.', '_')}"

    def read_options(
        self,
        registry: Registry | None = None,
        former: Sequence[tuple[str, str]] = (),
        raw_types: "Mapping[str, pl.DataType] | None" = None,
    ) -> ReadOptions:
        """`raw_types` are those of the files' columns, if the registry's are not."""
        from dq.schema.renames import former_names, remembered

        registry = registry or Registry()
        columns, renames = self.columns, registry.renames()
        stored = dict(raw_types if raw_types and self.select else registry.stored_types())
        renamed = former_names(stored, self.columns, self.columns)
        key, order_by = ([renames.get(n, n) for n in names] for names in (self.key, self.order_by))
        if select := self.select_list():
            key = select.inputs_of(key)
            order_by = order_by if self.changes else select.inputs_of(order_by, as_they_are=True)
            # Under its old name, a column is read as what its new name is declared to be.
            spelled = ReadOptions(columns=columns).spellings()
            for new, old in select.renamed().items():
                if folded(new) in spelled and folded(old) not in spelled:
                    declared = self.columns[spelled[folded(new)]]
                    columns = {**columns, old: replace(declared, aliases=())}
        return ReadOptions(
            csv=self.csv,
            columns=columns,
            timezone=self.timezone,
            sheet=self.sheet,
            json=self.json_options,
            remembered=remembered(registry.notations, renamed),
            format=self.raw_format,
            stored={new: stored[old] for old, new in renamed.items()} | stored,
            former=former,
            key=tuple(key),
            order_by=tuple(order_by),
            for_lake=True,
            changes=self.changes,
            folders=RawFolders(self.raw, self.project.locate(self.pattern.base)),
        )
