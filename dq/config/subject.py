"""What datasets, audits and Iceberg branches have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from dq import storage
from dq.config.kinds import Columns, OneOrMore, Settings, Zone, recased, short_for
from dq.config.raw_pattern import DATE
from dq.core.errors import SettingError
from dq.core.partition import Partition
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

    @contextmanager
    def locating(self, setting: str) -> Iterator[None]:
        """Around work on a setting's SQL, so that a mistake in it says where it stands."""
        from dq.sql import SqlError

        try:
            yield
        except SqlError as error:
            raise SettingError(self.place_of(setting), setting, str(error)) from None


class ReferenceSettings(Settings):
    path: str = ""
    dataset: str = ""
    as_of: Annotated[Literal["partition", "now"], recased(str.lower)] = "partition"
    csv: CsvOptions = CsvOptions()
    columns: Columns = {}
    sheet: str | None = None
    json_options: JsonOptions = Field(JsonOptions(), alias="json")

    def read_options(self, timezone: str) -> ReadOptions:
        return ReadOptions(self.csv, self.columns, timezone, self.sheet, json=self.json_options)

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if bool(self.path) == bool(self.dataset):
            raise ValueError("a reference needs either a path or a dataset")
        if self.dataset and self.model_fields_set - {"dataset", "as_of"}:
            raise ValueError("a dataset is read as curated has it; give only its name and as_of")
        if self.path and "as_of" in self.model_fields_set:
            raise ValueError("as_of is for a dataset; to follow the date, put {date} in the path")
        return self

    @property
    def is_dated(self) -> bool:
        return bool(DATE.search(self.path))

    def path_on(self, partition: Partition) -> str:
        return DATE.sub(lambda found: partition.spell(found[0]), self.path)


class Checked(Subject):
    """A subject with rules, and all that says how they are evaluated."""

    rules: OneOrMore = Field(min_length=1)
    references: dict[str, Annotated[ReferenceSettings, short_for("path")]] = {}
    composite: Annotated[Literal["column", "row"], recased(str.lower)] = "column"
    anomaly_mode: Annotated[Literal["LINEAR", "FIXED"], recased(str.upper)] = "LINEAR"
    timezone: Zone = "UTC"

    @property
    def upstream(self) -> dict[str, str]:
        """The other datasets that it refers to, by alias."""
        named = {alias: each.dataset for alias, each in self.references.items() if each.dataset}
        return {alias: name for alias, name in named.items() if alias not in self.own_aliases}

    @property
    def own_aliases(self) -> list[str]:
        """Those by which a dataset refers to itself."""
        datasets = self.project.datasets
        # By its folder, since an audit may have a dataset's name.
        is_dataset = self.name in datasets and datasets[self.name].audit_url == self.audit_url
        return [a for a, to in self.references.items() if is_dataset and to.dataset == self.name]

    @property
    def follows_the_date(self) -> bool:
        """Whether the rows that are judged are those of one date."""
        return True

    def end_of(self, partition: Partition) -> datetime:
        return partition.end(self.timezone)

    def clock_for(self, partition: Partition) -> datetime:
        """What rules take for now: a past date is judged at its own last instant."""
        return min(datetime.now(UTC), self.end_of(partition) - timedelta.resolution)
