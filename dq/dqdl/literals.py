"""The meaning of quoted text."""

import re
from contextlib import suppress
from datetime import date, time

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_DATE = re.compile(r"\d{4}-\d\d-\d\d", re.ASCII)
_TIME = re.compile(r"(\d\d):(\d\d)|(0?[1-9]|1[0-2]):(\d\d) ([AP])M", re.ASCII)
NUMERAL = re.compile(r"-?\d{1,60}(\.\d{1,60})?", re.ASCII)


def unquote(quoted: str) -> str:
    r"""Only `\"` is an escape, so that regexes and SQL pass through untouched."""
    return _ESCAPE.sub(lambda match: '"' if match[1] == '"' else match[0], quoted[1:-1])


def unquote_listed(quoted: str) -> str:
    """In a list, a backslash stands for the character after it."""
    return _ESCAPE.sub(r"\1", quoted[1:-1])


def date_or_time(text: str) -> date | time | None:
    with suppress(ValueError):
        if _DATE.fullmatch(text):
            return date.fromisoformat(text)
        if match := _TIME.fullmatch(text):
            if match[1]:
                return time(int(match[1]), int(match[2]))
            return time(int(match[3]) % 12 + 12 * (match[5] == "P"), int(match[4]))
    return None
