"""The other images of a row in a change record, such as `before`, and how they are emptied."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from dq.ingest.options import folded

OLDER = re.compile(r"before|prev|prior|(?<![a-z])old")


class Number(str):
    """As it was written, so that no digit changes on the way back."""


@dataclass(frozen=True)
class Images:
    members: Collection[str]  # An image has a field of one of these names.
    is_read: Collection[str] | None  # The names that `select` reads. None if all is published.
    selected: Collection[str]  # Its results.

    def values_in(self, name: str, text: str, names: Collection[str]) -> Iterator[str]:
        for image in self._within((folded(name),), _loaded(text)):
            yield from (v for n, v in image.items() if folded(n) in names and isinstance(v, str))

    def emptied(self, name: str, text: str, kept: Collection[str]) -> str:
        value = _loaded(text)
        if not (images := list(self._within((folded(name),), value))):
            return text
        for image in images:
            image.update(_only(image, kept))
        return _dumped(value)

    def _within(self, path: tuple[str, ...], value: Any) -> Iterator[dict[str, Any]]:
        if isinstance(value, list):
            for item in value:
                yield from self._within(path, item)
        elif isinstance(value, dict):
            if self._is_other(path) and any(folded(name) in self.members for name in value):
                yield value
            for name, member in value.items():
                yield from self._within((*path, folded(name)), member)

    def _is_other(self, path: tuple[str, ...]) -> bool:
        """`customer.id` is no image of `order.id`, so a published object needs a telling name."""
        unread = self.is_read is not None and path[-1] not in self.is_read
        return any(map(OLDER.search, path)) or unread and not any(n in self.selected for n in path)


def only_fields(name: str, text: str, kept: Collection[str]) -> str | None:
    """A cell with no values but those under these names."""
    value = _loaded(text)
    if isinstance(value, dict):
        return _dumped(_only(value, kept))
    return text if folded(name) in kept else None


def _only(value: dict[str, Any], kept: Collection[str]) -> dict[str, Any]:
    return {
        name: _only(member, kept)
        if isinstance(member, dict)
        else member
        if folded(name) in kept
        else None
        for name, member in value.items()
    }


def _loaded(text: str) -> Any:
    try:
        return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number)
    except (ValueError, RecursionError):
        return None


def _dumped(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dumped(n)}:{_dumped(v)}" for n, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_dumped, value)) + "]"
    return value if isinstance(value, Number) else json.dumps(value, ensure_ascii=False)
