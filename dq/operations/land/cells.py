"""Decoded values as the values of typed columns. One that would change raises an error."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import isinf
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl

from dq.ingest.types import item_type, parse_type
from dq.schema.model import SchemaField

Convert = Callable[[Any], Any]
FINER_THAN_MICROSECONDS = re.compile(r"[.,]\d{6}0*[1-9]")
FINER_THAN_NANOSECONDS = re.compile(r"[.,]\d{9}0*[1-9]")
AS_THEY_ARE = {pl.Boolean: bool, pl.Binary: bytes, pl.Decimal: Decimal, pl.Time: time}
LENIENT = ("float", "double", "timestamp", "timestamp_ntz")
NANOSECONDS, UNDEFINED_FIELDS = "nanoseconds", "undefined fields"


class Unfit(ValueError):
    pass


@dataclass
class Converters:
    """Builds them, and collects what they notice in a record."""

    zone: ZoneInfo
    from_json: bool
    noticed: list[str] = field(default_factory=list)

    def row(self, fields: Sequence[SchemaField]) -> Convert:
        """A topic of several kinds of event has a union at the top, and a column for each."""
        return self._union(fields) if fields[0].alternative else self.record(fields)

    def record(self, fields: Sequence[SchemaField]) -> Convert:
        converters = {f.name: self._of(parse_type(f.type), f.fields) for f in fields}
        required = {field.name for field in fields if field.required}

        def convert(record: Any) -> dict[str, Any]:
            if type(record) is not dict or not required <= record.keys():
                raise Unfit
            if not record.keys() <= converters.keys():
                self.noticed.append(UNDEFINED_FIELDS)
            return {
                name: own(value)
                for name, own in converters.items()
                if (value := record.get(name)) is not None
            }

        return convert

    def _union(self, members: Sequence[SchemaField]) -> Convert:
        # A whole number would also pass for a double or a time, and anything for JSON text.
        ordered = sorted(members, key=lambda m: (m.type == "null", m.type in LENIENT))
        converters = {m.name: self._of(parse_type(m.type), m.fields) for m in ordered}

        def convert(value: Any) -> dict[str, Any]:
            if type(value) is tuple and value[0] in converters:
                return {value[0]: converters[value[0]](value[1])}
            value, start, fits = _unnamed(value), len(self.noticed), []
            for name, own in converters.items():
                with suppress(ValueError):
                    if name != "string" or isinstance(value, str | UUID):
                        fits.append(({name: own(value)}, self.noticed[start:]))
                del self.noticed[start:]
            best, noticed = min(fits, key=lambda fit: fit[1].count(UNDEFINED_FIELDS))
            self.noticed += noticed
            return best

        return convert

    def _of(self, dtype: pl.DataType, fields: Sequence[SchemaField]) -> Convert:
        if isinstance(dtype, pl.Struct):
            return self.row(fields)
        if isinstance(dtype, pl.List):
            return self._list(self._of(item_type(dtype), fields))
        if isinstance(dtype, pl.Datetime):
            return lambda value: self._instant(value, is_zoned=dtype.time_zone is not None)
        if dtype.is_integer():
            return _whole
        if dtype.is_float():
            return self._fraction
        if kind := AS_THEY_ARE.get(dtype.base_type()):
            return lambda value: _only(_unnamed(value), kind)
        others: dict[Any, Convert] = {pl.Null: _json, pl.Date: self._date, pl.Duration: self._span}
        return others.get(dtype.base_type(), self._text)

    def _text(self, value: Any) -> str:
        """Also of a UUID, and of a number that a Protobuf enum does not name."""
        if type(value) is str:
            return value
        return _only(value, str) if self.from_json else str(_unnamed(value))

    def _list(self, item: Convert) -> Convert:
        def convert(values: Any) -> list[Any]:
            if type(values) is dict and not self.from_json:
                values = [{"key": key, "value": value} for key, value in values.items()]
            return [None if value is None else item(value) for value in _only(values, list)]

        return convert

    def _fraction(self, value: Any) -> float:
        if type(value) is int and float(value) == value:
            return float(value)
        if type(value) is not float or (self.from_json and isinf(value)):
            raise Unfit
        return value

    def _date(self, value: Any) -> date:
        return date.fromisoformat(_only(value, str)) if self.from_json else _only(value, date)

    def _span(self, value: timedelta) -> timedelta:
        if getattr(value, "nanoseconds", 0):
            self.noticed.append(NANOSECONDS)
        return value

    def _instant(self, value: Any, is_zoned: bool) -> datetime:
        if self.from_json:
            value = self._parsed(_only(value, str))
        elif type(value) is int:  # fastavro leaves nanoseconds as they are.
            value = pd.Timestamp(value, tz="UTC" if is_zoned else None)
        if not isinstance(value, datetime) or value is pd.NaT:
            raise Unfit
        if getattr(value, "nanosecond", 0):
            self.noticed.append(NANOSECONDS)
        return value

    def _parsed(self, text: str) -> datetime:
        if FINER_THAN_NANOSECONDS.search(text):
            raise Unfit
        value = datetime.fromisoformat(text.upper())
        if value.tzinfo is None:
            value = value.replace(tzinfo=self.zone)
            if value.utcoffset() != value.replace(fold=1).utcoffset():  # The clocks changed.
                raise Unfit
        if finer := FINER_THAN_MICROSECONDS.search(text):
            digits = re.findall(r"\d+", text[finer.start() :])[0]
            return pd.Timestamp(value) + pd.Timedelta(int(digits[6:9].ljust(3, "0")), "ns")
        return value


def _unnamed(value: Any) -> Any:
    return value[1] if type(value) is tuple else value


def _only(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise Unfit
    return value


def _whole(value: Any) -> int:
    """To JSON Schema, 1.0 is an integer."""
    is_exact = type(value) is float and value.is_integer() and abs(value) < 2**53
    return int(value) if is_exact else _only(value, int)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False)
