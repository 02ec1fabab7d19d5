"""The kinds of value in dq.yaml."""

import re
from collections.abc import Callable
from datetime import timedelta
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from dq.ingest.options import ColumnSpec, ReadOptions

NAME = re.compile(r"\w[\w.-]*")
UNITS = ("seconds", "minutes", "hours", "days", "weeks")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)


def duration(value: Any) -> timedelta:
    if isinstance(value, timedelta):
        return value
    if found := re.fullmatch(r"(\d{1,6}(?:\.\d+)?) *([a-z]+)", str(value).strip().lower()):
        for unit in UNITS:
            if unit.startswith(found[2]):
                return timedelta(**{unit: float(found[1])})
    raise ValueError("expected a duration such as 90s, 10m, 6h or 30d")


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("expected an IANA time zone such as UTC or Asia/Seoul") from None
    return name


def plain_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError("a name becomes a folder: use letters, digits, _, . and -")
    return name


def distinct_names(columns: dict[str, ColumnSpec]) -> dict[str, ColumnSpec]:
    ReadOptions(columns=columns)
    return columns


def short_for(field: str) -> BeforeValidator:
    """Lets `x: text` stand for `x: {field: text}`."""
    return BeforeValidator(lambda value: {field: value} if isinstance(value, str) else value)


def recased(change: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: change(value) if isinstance(value, str) else value)


Duration = Annotated[timedelta, BeforeValidator(duration)]
Share = Annotated[float, Field(ge=0, le=1)]
Zone = Annotated[str, AfterValidator(known_zone)]
Name = Annotated[str, AfterValidator(plain_name)]
OneOrMore = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
Columns = Annotated[
    dict[str, Annotated[ColumnSpec, short_for("type")]], AfterValidator(distinct_names)
]
