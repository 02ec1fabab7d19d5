"""What the names of two raw files say about whether they can be one file."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable

from dq.config.raw_pattern import COMPRESSED

PACKING = re.compile(f"{COMPRESSED}$")


def stem(name: str) -> str:
    return PACKING.sub("", name)


def root(name: str) -> str:
    """Without its compression and its format. Namesakes share it."""
    return posixpath.splitext(stem(name))[0]


def is_packed(name: str) -> bool:
    return stem(name) != name


class Namesakes:
    """Finds the names that differ from another only by compression: a.csv, a.csv.gz and a.zip."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_zip: dict[str, list[str]] = defaultdict(list)
        for name in names:
            self._by_stem[stem(name)].append(name)
            self._by_zip[_as_zip(name)].append(name)

    def of(self, name: str) -> list[str]:
        """The name itself comes first."""
        zips = [other for other in self._by_zip[_as_zip(name)] if _as_zip(name) in (name, other)]
        found = dict.fromkeys([*self._by_stem[stem(name)], *zips])
        return sorted(found, key=lambda other: other != name)


def _as_zip(name: str) -> str:
    return posixpath.splitext(name)[0] + ".zip"


def folder_values(name: str) -> tuple[str, ...]:
    """Folders such as `store=a`. They are columns, so equal bytes in two are different rows."""
    return tuple(folder for folder in name.split("/")[:-1] if "=" in folder)


def may_be_one(one: str, other: str) -> bool:
    """No column has another value in each path. A project that moves may gain or lose some."""
    own, theirs = (dict(f.split("=", 1) for f in folder_values(name)) for name in (one, other))
    return all(own[column] == theirs[column] for column in own.keys() & theirs.keys())
