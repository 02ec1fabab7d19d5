"""What datasets, audits and Iceberg branches have in common."""

from datetime import UTC, date, datetime, time, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr

from dq import storage
from dq.config.fields import Columns, OneOrMore, Settings, Zone, recased, short_for
from dq.ingest.options import CsvOptions, JsonOptions, ReadOptions

if TYPE_CHECKING:
    from dq.config.project import Project


class Subject(Settings):
    """It has a name in a project, and under that name a ledger and alerts."""

    _name: str = PrivateAttr()
    _project: "Project" = PrivateAttr()

    def within(self, project: "Project", name: str) -> Self:
        self._project, self._name = project, name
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
    def audit_url(self) -> str:
        return self.url_in("audit")

    @property
    def quarantine_url(self) -> str:
        return self.url_in("quarantine")

    def url_in(self, area: str) -> str:
        return storage.join(self.lake, area, self.name)

    def place_of(self, *setting: str | int) -> str:
        """`file:line:column` of one of its settings."""
        return self._project.place_of("datasets", self.name, *setting)


class ReferenceSettings(Settings):
    path: str
    csv: CsvOptions = CsvOptions()
    columns: Columns = {}
    sheet: str | None = None
    json_options: JsonOptions = Field(JsonOptions(), alias="json")

    def read_options(self, timezone: str) -> ReadOptions:
        return ReadOptions(self.csv, self.columns, timezone, self.sheet, json=self.json_options)


class Checked(Subject):
    """A subject with rules, and all that says how they are evaluated."""

    rules: OneOrMore = Field(min_length=1)
    references: dict[str, Annotated[ReferenceSettings, short_for("path")]] = {}
    composite: Annotated[Literal["column", "row"], recased(str.lower)] = "column"
    anomaly_mode: Annotated[Literal["LINEAR", "FIXED"], recased(str.upper)] = "LINEAR"
    timezone: Zone = "UTC"

    def end_of(self, day: date) -> datetime:
        midnight = datetime.combine(day + timedelta(days=1), time(), ZoneInfo(self.timezone))
        return midnight.astimezone(UTC)

    def clock_for(self, day: date) -> datetime:
        """What rules take for now: a past date is judged at its own last instant."""
        return min(datetime.now(UTC), self.end_of(day) - timedelta.resolution)
