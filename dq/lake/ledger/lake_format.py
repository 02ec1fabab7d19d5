"""The lake's format version, by which an older dq refuses what it would misread."""

import json

from dq import storage
from dq.core.errors import NotFound, StorageError

PLAIN = 2  # Format 1 is read as it is, and the first attempt raises it to this.
SPLIT_DATES = 3  # A lake needs it only once it has an hour or a file.
NEWEST = SPLIT_DATES


class LakeFormat:
    def __init__(self, lake: str) -> None:
        self._url = storage.join(lake, "audit", "format.json")
        self._known = self._read()

    def take(self, needed: int = PLAIN) -> None:
        """Before the first write that needs it."""
        if self._known < needed and self._read() < needed:
            storage.at(self._url).write(self._url, json.dumps({"format": needed}).encode())
        self._known = max(self._known, needed)

    def _read(self) -> int:
        try:
            found = json.loads(storage.at(self._url).read(self._url))["format"]
        except NotFound:
            return 0
        except (ValueError, KeyError, TypeError):
            raise StorageError(f"{self._url}: damaged; restore it from a backup") from None
        if found not in range(1, NEWEST + 1):
            raise StorageError(
                f"{self._url}: the lake has format {found} and this dq reads format {NEWEST}; "
                "upgrade dq-gate"
            )
        return found
