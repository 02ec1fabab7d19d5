"""The ledger's records in one file, so that a command reads only those that changed.

Each is kept with the stamp that it was listed under, and is used only while it still has it. So a
cache that is old, lost or damaged costs time, and never gives a wrong answer.
"""

import zlib
from contextlib import suppress

from pydantic import ValidationError

from dq import storage
from dq.core.errors import NotFound
from dq.core.records import Record

GZIP = 31


class LedgerCache(Record):
    records: dict[str, tuple[str, str]] = {}  # By name: the stamp and the text.
    # What has been found true, each with a digest of all that it depends on.
    findings: dict[str, str] = {}

    @classmethod
    def read(cls, url: str) -> "LedgerCache":
        with suppress(NotFound, zlib.error, ValidationError):
            return cls.model_validate_json(zlib.decompress(storage.at(url).read(url), GZIP))
        return cls()

    def write(self, url: str) -> None:
        storage.at(url).write(url, zlib.compress(self.model_dump_json().encode(), 1, GZIP))
