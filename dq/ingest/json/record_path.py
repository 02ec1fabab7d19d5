"""Where a JSON file's records are, from its first values."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from dq.core.errors import DataFault
from dq.ingest.files.text import TextFile
from dq.ingest.json.documents import Cursor
from dq.ingest.options import ReadOptions, folded
from dq.ingest.values import json_text

HEAD_BYTES = 1 << 16
_BOM = b"\xef\xbb\xbf"
_ARRAY_OF_RECORDS = re.compile(rb"\s*\[\s*[{\]]")
_INDENTED = re.compile(rb"\s*(\[|\{[ \t\r]*\n)")
_JOINED = re.compile(rb"\}[ \t]*\{")
_ENVELOPES = ("Records", "logEvents")  # AWS writes these on each line.
# Lists that describe the records, as pandas' schema.fields does.
_ABOUT = re.compile(r"(?i)(?:^|\.)_?(?:schema|fields|columns|meta|metadata|links)(?:\.|$)")
SETTING = "set json.records (--json-records)"


@dataclass(frozen=True)
class Layout:
    start: int
    spread: bool  # Whether records span lines or share them, as in an array.
    path: str = ""  # To the records, within each value.


def sniff(text: TextFile, options: ReadOptions, by_lines: bool) -> Layout:
    head = text.slice(0, HEAD_BYTES)
    if b"\0" in head[:4]:
        raise text.wrong_encoding()
    start, path = len(_BOM) * head.startswith(_BOM), options.json.records
    if path not in (None, "."):
        return Layout(start, True, str(path))
    spread = bool((_ARRAY_OF_RECORDS if by_lines else _INDENTED).match(head, start))
    if head[start:].lstrip().startswith(b"{"):
        first, after = _first_value(text, start)
        spread |= "\n" in first or _has_joined_objects(head[start:], after)
        if first and path is None:
            _require_no_envelope(text.url, first, not (after or by_lines), options)
    return Layout(start, spread)


def _first_value(text: TextFile, start: int) -> tuple[str, str]:
    """If it is valid, its text, and what follows it up to the start of the next."""
    with text.opened(start) as read, suppress(DataFault):
        cursor = Cursor(text.url, read, HEAD_BYTES)
        return cursor.value(), cursor.gap()
    return "", ""


def _has_joined_objects(head: bytes, after: str) -> bool:
    """Whether some line holds several whole objects, as Firehose writes them."""
    for line in filter(_JOINED.search, head.splitlines()):
        reads = iter([line])
        with suppress(DataFault, UnicodeError):
            if len(list(Cursor("", lambda _: next(reads, b""), 0).records(""))) > 1:  # noqa: B023
                return True
    return after.strip(" \t") == "{"


def _require_no_envelope(url: str, first: str, alone: bool, options: ReadOptions) -> None:
    try:
        value = json_text.load(first)
    except (ValueError, RecursionError):
        return
    if not options.known_names().isdisjoint(map(folded, value)):
        return
    lists = dict(_lists(value))
    paths = [path for path, items in lists.items() if _may_be_records(path, items, value, alone)]
    if paths and all(map(_ABOUT.search, paths)):
        # Beside those there may be records that are none today, or that are lists.
        others = {path: items for path, items in lists.items() if not _ABOUT.search(path)}
        rows = any(items and isinstance(items[0], list) for items in others.values())
        paths = [] if rows else [path for path, items in others.items() if not items] or paths
    paths = [path for path in paths if not _ABOUT.search(path)] or paths
    if paths:
        # A key may be a value, as in a map.
        shown = [path for path in paths if re.fullmatch(r"[A-Za-z_.]{1,40}", path)]
        example = " or ".join(shown[:3]) or "data.items"
        raise DataFault(
            f"{url}: an object in it holds a list, which may be the records; {SETTING} to"
            f' the list\'s path, as in {example}, or to "." if the object is itself a record'
        )
    nested = [member for member in value.values() if isinstance(member, dict | list)]
    tabular = any(items and isinstance(items[0], list) for items in lists.values())
    if alone and (len(nested) == len(value) > 1 or tabular):
        raise DataFault(
            f"{url}: it is one object of lists or objects. A table in that layout is unsupported;"
            f' export a list of records, or {SETTING} to "." if the object is itself a record'
        )


def _may_be_records(path: str, items: list[Any], whole: dict[str, Any], alone: bool) -> bool:
    if not items:
        return len(whole) == 1 and alone
    of_objects = all(isinstance(item, dict) for item in items)
    return of_objects and (alone or len(whole) == 1 or path in _ENVELOPES)


def _lists(value: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    """Those that are inside no other list, with their paths."""
    for key, member in value.items():
        if isinstance(member, list):
            yield key, member
        elif isinstance(member, dict):
            yield from ((f"{key}.{path}", items) for path, items in _lists(member))
