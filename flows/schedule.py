"""Which date a scheduled run is for."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from dq.config import Dataset


def expected_date(dataset: Dataset, scheduled: datetime) -> date | None:
    """Taken from the last tick at or before `scheduled`, so that a late start changes nothing."""
    if not dataset.schedule:
        return None
    just_after = datetime.fromtimestamp(scheduled.timestamp() + 1, ZoneInfo(dataset.timezone))
    tick = next(CronSim(dataset.schedule.cron, just_after, reverse=True))
    return tick.date() - timedelta(days=dataset.schedule.lag_days)
