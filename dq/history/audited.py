"""An entry of `audits:`, in the form that the ledger, the history and the alerts expect."""

import hashlib
import json
from collections.abc import Mapping
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import PrivateAttr

from dq import storage
from dq.config import Dataset, Project
from dq.errors import ConfigError, did_you_mean
from dq.history.settings import AuditSettings

Partitions = Mapping[str, list[str]]


class Audited(Dataset):
    _settings: AuditSettings = PrivateAttr()
    _override: Partitions = PrivateAttr()

    @classmethod
    def of(cls, project: Project, name: str, partitions: Partitions | None = None) -> "Audited":
        """`partitions` replaces the configured filter, and has a history of its own."""
        if name not in project.audits:
            hint = did_you_mean(name, project.audits) or "add it under `audits:`"
            raise ConfigError(f'{project.place_of("audits")}: no audit "{name}"; {hint}')
        settings = project.audits[name]
        shared = settings.model_dump(include={"rules", "references", "timezone"})
        schedule = settings.schedule and {"cron": settings.schedule, "lag_days": settings.lag_days}
        audit = cls.model_validate({"raw": "{date}", "schedule": schedule, **shared})
        audit._name, audit._project = name, project
        audit._settings, audit._override = settings, partitions or {}
        return audit

    @property
    def audit_url(self) -> str:
        scope = json.dumps(self._override, sort_keys=True).encode()
        suffix = "@" + hashlib.sha256(scope).hexdigest()[:12] if self._override else ""
        return storage.join(self.lake, "audit", "@tables", self.name + suffix)

    @property
    def follows_the_date(self) -> bool:
        return self.partitions_on(date.min) != self.partitions_on(date.max)

    def partitions_on(self, day: date) -> dict[str, list[str]]:
        try:
            return {
                column: [value.format(date=day) if "{date" in value else value for value in values]
                for column, values in (self._override or self._settings.partitions).items()
            }
        except (LookupError, ValueError, AttributeError):
            place = self.place_of("partitions")
            raise ConfigError(f"{place}: write the date as {{date}} or {{date:%Y%m%d}}") from None

    def date_at(self, moment: datetime) -> date:
        return moment.astimezone(ZoneInfo(self.timezone)).date() - timedelta(
            self._settings.lag_days
        )

    def place_of(self, *setting: str | int) -> str:
        return self.project.place_of("audits", self.name, *setting)
