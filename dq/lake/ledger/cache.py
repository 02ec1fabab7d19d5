"""A folder of the ledger in one file, so that a command reads only those that changed.

Each is kept with the stamp that it was listed under, and is used only while it still has it. So a
cache that is old, lost or damaged costs time, and never gives a wrong answer.
"""

import zlib
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import date

from pydantic import ValidationError

from dq import storage
from dq.core.errors import NotFound
from dq.core.records import Record
from dq.lake.ledger.summary import Summary

GZIP = 31


class LedgerCache(Record):
    records: dict[str, tuple[str, str]] = {}  # By name: the stamp and the text.
    # What has been found true, each with a digest of all that it depends on.
    findings: dict[str, str] = {}
    by_date: dict[str, dict[date, str]] = {}  # The same, of single dates.
    summaries: dict[date, Summary] = {}

    @classmethod
    def read(cls, url: str) -> "LedgerCache":
        with suppress(NotFound, zlib.error, ValidationError):
            return cls.model_validate_json(zlib.decompress(storage.at(url).read(url), GZIP))
        return cls()

    def renew(self, folder: str, listed: Mapping[str, str]) -> list[str]:
        """Reads the records whose stamp has changed. Names them, and those that are gone."""
        known, store = self.records, storage.at(folder)
        changed = [name for name, stamp in listed.items() if known.get(name, [None])[0] != stamp]
        with ThreadPoolExecutor(10) as pool:
            contents = pool.map(store.read, (storage.join(folder, name) for name in changed))
            for name, content in zip(changed, contents, strict=True):
                known[name] = listed[name], content.decode(errors="replace")
        self.records = {name: known[name] for name in listed}
        return [*changed, *(known.keys() - listed.keys())]

    def write(self, url: str) -> None:
        storage.at(url).write(
            url, zlib.compress(self.model_dump_json(exclude_defaults=True).encode(), 1, GZIP)
        )
