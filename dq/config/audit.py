"""One entry of `audits:`: a table at rest, and the rules that it is held to."""

import hashlib
import json
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo

from pydantic import Field, PrivateAttr

from dq import storage
from dq.config.cron import Cron
from dq.config.kinds import OneOrMore
from dq.config.subject import Checked
from dq.core.errors import ConfigError
from dq.core.partition import Partition


class Audit(Checked):
    table: str
    # Partition column to the values to read. `{date}` stands for the audit's date.
    partitions: dict[str, OneOrMore] = {}
    schedule: Cron | None = None
    lag_days: int = Field(0, ge=0, le=10_000)  # How long before today the audit's date is.
    _scope: str = PrivateAttr("")

    def narrowed(self, partitions: Mapping[str, list[str]]) -> Self:
        """With this filter in place of the configured one, and a history of its own."""
        if not partitions:
            return self
        audit = self.model_copy(update={"partitions": partitions})
        digest = hashlib.sha256(json.dumps(partitions, sort_keys=True).encode()).hexdigest()
        audit._scope = f"@{digest[:12]}"
        return audit

    def url_in(self, area: str) -> str:
        return storage.join(self.lake, area, "@tables", self.name + self._scope)

    def place_of(self, *setting: str | int) -> str:
        return self.project.place_of("audits", self.name, *setting)

    @property
    def follows_the_date(self) -> bool:
        return self.partitions_on(date.min) != self.partitions_on(date.max)

    def clock_for(self, partition: Partition) -> datetime:
        return super().clock_for(partition) if self.follows_the_date else datetime.now(UTC)

    def partitions_on(self, day: date) -> dict[str, list[str]]:
        try:
            return {
                column: [value.format(date=day) if "{date" in value else value for value in values]
                for column, values in self.partitions.items()
            }
        except (LookupError, ValueError, AttributeError):
            place = self.place_of("partitions")
            raise ConfigError(f"{place}: write the date as {{date}} or {{date:%Y%m%d}}") from None

    def date_at(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date() - timedelta(self.lag_days)
