"""Where in raw a date's landed files go."""

import re
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from dq import storage
from dq.config import Dataset
from dq.config.raw_pattern import RawPattern
from dq.core.errors import ConfigError
from dq.pipeline.raw.listing import base_of, by_date
from dq.storage import FileInfo

BATCH_NUMBER = re.compile(r"landed-(\d+)-[0-9a-f]+-[^/]*$")


class RawPaths:
    def __init__(self, dataset: Dataset) -> None:
        self._base, self._zone = base_of(dataset), ZoneInfo(dataset.timezone)
        pattern = RawPattern(dataset.raw)
        *folders, last = [part for part in pattern.segments if part != "**"]
        if "*" not in last or pattern.segments[-1] == "**":
            folders, last = [*folders, last], "*"
        self._folders = [re.sub(r"[*?]", "0", folder) for folder in folders]
        self._last = last.replace("?", "0").removesuffix(".parquet") + ".parquet"
        self._dated = "/".join([*self._folders, self._last])
        self._years = range(2000 if "%y" in self._dated else 1970, 2100)
        self._require_readable(dataset)

    def date_of(self, milliseconds: int) -> date:
        """Today for a record with no time, or with one that a clock gone wrong must have set."""
        if 0 <= milliseconds < 2**42:
            day = datetime.fromtimestamp(milliseconds // 1000, self._zone).date()
            if day.year in self._years:
                return day
        return datetime.now(self._zone).date()

    def url(self, day: date, name: str) -> str:
        return storage.join(
            self._base, day.strftime(self._dated).replace("*", name, 1).replace("*", "")
        )

    def newest(self) -> tuple[int, FileInfo] | None:
        """A file of the last batch that raw still has, and that batch's number."""
        found = ((BATCH_NUMBER.search(f.url), f) for f in storage.at(self._base).walk(self._base))
        numbered = [(int(match[1]), file) for match, file in found if match]
        return max(numbered, key=lambda each: each[0], default=None)

    def _require_readable(self, dataset: Dataset) -> None:
        """Records that the gate would not read, or would read twice, must stay in the topic."""
        now = datetime.now(UTC)
        file = FileInfo(self.url(now.date(), "landed-1-0-v1"), 0, now, "")
        is_file = re.search(r"\.[A-Za-z]\w*$", self._folders[-1] if self._folders else "")
        is_daily = dataset.pattern.is_dated and not re.search("%-?[HMS]", self._dated)
        if is_file or not is_daily or not by_date(dataset, [file]):
            raise ConfigError(
                f"{dataset.place_of('raw')}: `dq land` writes several Parquet files to a date, "
                "which this pattern does not name; use one like raw/dt={date}/*.parquet, with "
                "`unit: file` to gate each file as it lands"
            )
        for setting, value in (("raw_format", "parquet"), ("files", "distinct all")):
            if (given := getattr(dataset, setting)) and given not in value.split():
                raise ConfigError(
                    f"{dataset.place_of(setting)}: with `{setting}: {given}` the gate would not "
                    "read all of the Parquet files that `dq land` writes; remove it"
                )
        for other in dataset.project.datasets.values():
            if other is not dataset and other.stream and by_date(other, [file]):
                raise ConfigError(
                    f"{dataset.place_of('stream')}: {other.name} lands a stream in the same "
                    "files, which would double its records; remove one `stream:`"
                )
