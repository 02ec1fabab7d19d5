"""Which date a scheduled run is for."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from dq.config import Dataset
from dq.errors import ConfigError


def expected_date(dataset: Dataset, scheduled: datetime) -> date | None:
    """Taken from the last tick at or before `scheduled`, so that a late start changes nothing."""
    if not dataset.schedule:
        return None
    just_after = datetime.fromtimestamp(scheduled.timestamp() + 1, ZoneInfo(dataset.timezone))
    try:
        tick = next(CronSim(dataset.schedule.cron, just_after, reverse=True))
    except (CronSimError, StopIteration):
        fix = 'expected five cron fields, such as "0 6 * * *"'
        raise ConfigError(f"{dataset.place_of('schedule')}: {fix}") from None
    return tick.date() - timedelta(days=dataset.schedule.lag_days)
