"""Finds the date in a file's path, and the `raw:` pattern that a folder of files follows."""

import os
import re
from collections.abc import Sequence
from datetime import date

from dq.config.raw_pattern import COMPRESSED

# 2026-06-26, 20260626, 2026/06/26, year=2026/month=6/day=26 and the like.
DATE = re.compile(
    r"(?<!\d)(?P<year>(?:19|20)\d\d)"
    r"(?:(?P<gap1>[-_./](?:\w+=)?)(?P<month>\d\d?)(?P<gap2>[-_./](?:\w+=)?)(?P<day>\d\d?)(?!\d)"
    r"|(?P<packed>\d{4})(?=(?:\d\d){0,3}(?!\d)))"
)
# 26-06-2026 or 06262026: only the other files can tell the day from the month.
YEAR_LAST = re.compile(r"(?<!\d)(?:\d\d?(?P<gap>[-_./])\d\d?(?P=gap)|\d{4})(?:19|20)\d\d(?!\d)")


def find_date(path: str) -> tuple[re.Match[str], date] | None:
    for found in DATE.finditer(path):
        packed = found["packed"] or ""
        month, day = found["month"] or packed[:2], found["day"] or packed[2:]
        try:
            return found, date(int(found["year"]), int(month), int(day))
        except ValueError:
            continue
    return None


def date_in(path: str) -> date | None:
    found = find_date(path)
    return found[1] if found else None


def dated_part(urls: Sequence[str]) -> list[str]:
    """The paths without the folders that all share, since one of those may have a date too.

    Two are kept if the rest has no date: they may be the year and the month.
    """
    shared = os.path.commonprefix(list(urls)).split("/")[:-1]
    for kept in range(4):
        parts = [url.split("/", max(0, len(shared) - kept))[-1] for url in urls]
        if all(map(date_in, parts)):
            break
    return parts


def date_columns(path: str) -> frozenset[str]:
    """The names in folders such as `dt=2026-06-26` or `year=2026/month=6/day=26`."""
    found = find_date(path[path.rfind("/", 0, max(0, path.find("="))) + 1 :])
    if not found:
        return frozenset()
    spelled = found[0].string[: found[0].end()]
    start = spelled.rfind("/", 0, found[0].start()) + 1
    return frozenset(re.findall(r"([^/=]+)=", spelled[start:]))


def patterns_of(path: str) -> tuple[str, ...]:
    """The `raw:` patterns that a file and its like on other dates may follow."""
    located, last = find_date(path), YEAR_LAST.search(path)
    if last and (not located or last.start() < located[0].start() < last.end()):
        gap = last["gap"] or ""
        return _pattern(last, f"%d{gap}%m{gap}%Y"), _pattern(last, f"%m{gap}%d{gap}%Y")
    if not located:
        return ()
    found = located[0]
    layout = "%Y%m%d" if found["packed"] else f"%Y{found['gap1']}%m{found['gap2']}%d"
    return (_pattern(found, layout),)


def _pattern(found: re.Match[str], layout: str) -> str:
    path = found.string
    before, after = path[: found.start()], path[found.end() :]
    # Other partitions and serial numbers in front of the date vary within one dataset.
    before = re.sub(r"\d+(?=[^/]*$)", "*", re.sub(r"(?<==)[^/]+(?=/)", "*", before))
    *folders, name = after.split("/")
    extension = re.search(rf"(\.[A-Za-z]\w*)?({COMPRESSED})?$", name)
    rest = "/**/*" if folders[1:] else "/*" if folders else ""
    if not folders or folders[0]:  # The name goes on after the date.
        rest = "*" + rest
    placeholder = "{date}" if layout == "%Y-%m-%d" else f"{{date:{layout}}}"
    # A pattern takes a file whether or not it is compressed.
    return before + placeholder + rest + ((extension and extension[1]) or "")
