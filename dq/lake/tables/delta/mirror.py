"""A local copy of the end of a Delta log, which deltalake reads as if it were the table.

deltalake replays the log for every question, which in a bucket costs dozens of requests. Here each
file is fetched once, and a commit lands by the store's own compare-and-swap.
"""

import json
import re
import shutil
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import polars as pl

from dq import storage
from dq.core.errors import NotFound
from dq.core.executor import in_threads
from dq.lake.tables.delta import delta_log
from dq.lake.tables.delta.delta_log import Action
from dq.storage import FileInfo
from dq.storage.local import explained

LOG_FILE = re.compile(r"(\d{20})\.(json|checkpoint[.\w-]*)")
PART = re.compile(r"(\d{20}\.checkpoint)\.\d{10}\.(\d{10})\.parquet")
LAST_CHECKPOINT = "_last_checkpoint"


class Mirror:
    def __init__(self, url: str) -> None:
        self._log, self._store = storage.join(url, "_delta_log"), storage.at(url)
        self._held: set[str] = set()
        self._folder: Path | None = None
        self._was_empty = False
        self._parsed: dict[str, dict[str, list[Action]]] = {}  # By held file, and by kind.
        self.stamp = ""  # Of the last commit, when the log was last listed.

    @property
    def folder(self) -> Path:
        """For deltalake to open as the table."""
        if not self._folder:
            with explained(tempfile.gettempdir()):
                self._folder = Path(tempfile.mkdtemp(prefix="dq-"))
                weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
                (self._folder / "_delta_log").mkdir()
        return self._folder

    @property
    def version(self) -> int | None:
        return max(map(_version_of, self._held), default=None)

    @property
    def since_checkpoint(self) -> int:
        """How many commits a reader replays."""
        base = max(map(_version_of, filter(_is_checkpoint, self._held)), default=-1)
        return (self.version or 0) - base

    def look(self) -> dict[str, FileInfo]:
        """List the end of the log, and fetch nothing."""
        end = self._end()
        commits = [file for name, file in end.items() if not _is_checkpoint(name)]
        self._was_empty = not end
        self.stamp = f"{commits[-1].url} {commits[-1].stamp}" if commits else ""
        return end

    def fetch(self) -> bool:
        """Whether files have left the copy, so that a table on it must be opened again."""
        try:
            return self._fetch()
        except NotFound:  # An erasure has just replaced the checkpoint.
            self._fetch()
            return True

    def _fetch(self) -> bool:
        end, version = self.look(), self.version
        continues = version is not None and _commit(version) in end
        stale = not continues and self.keep_only(set())
        checkpoints = [] if continues else list(filter(_is_checkpoint, end))
        base = max(map(_version_of, checkpoints or self._held), default=-1)
        wanted = [name for name in checkpoints if _version_of(name) == base]
        commits = (name for name in end if not _is_checkpoint(name) and name not in self._held)
        wanted += [name for name in commits if _version_of(name) >= base]
        contents = in_threads(lambda name: self._store.read(end[name].url), wanted)
        for name, content in zip(wanted, contents, strict=True):
            with explained(str(self._path(name))):
                self._path(name).write_bytes(content)
        self._held.update(wanted)
        return stale

    def land(self, version: int, content: bytes) -> bool:
        """False if a rival made that version."""
        name = _commit(version)
        try:
            with explained(str(self._path(name))):
                self._path(name).write_bytes(content)
            if landed := self._store.create(storage.join(self._log, name), content):
                self._held.add(name)
        finally:
            self.drop_drafts()
        return landed

    def transactions(self) -> dict[str, Action]:
        """The last `txn` of each name. deltalake can only look one up."""
        return {each["appId"]: each for each in self._all("txn")}

    def protocol(self) -> Action:
        """Known even if deltalake cannot open the table. Empty while there is none."""
        return next(reversed(self._all("protocol")), {})

    def statistics(self, paths: Sequence[str]) -> dict[str, str | None]:
        """Of these files, as their writers gave them. A checkpoint need not keep them as text."""
        found: dict[str, str | None] = {}
        for name in self._held if paths else ():
            if name.endswith(".parquet"):
                adds = storage.scan_parquet(str(self._path(name))).select("add").unnest("add")
                if "stats" in adds.collect_schema():
                    wanted = adds.filter(pl.col("path").is_in(paths)).select("path", "stats")
                    found.update(wanted.collect().iter_rows())
        return found | {add["path"]: add.get("stats") for add in self._all("add") if paths}

    def _all(self, kind: str) -> list[Action]:
        """In the order of the log."""
        self._parsed |= {name: self._parse(name) for name in self._held - self._parsed.keys()}
        return [each for name in sorted(self._held) for each in self._parsed[name][kind]]

    def _parse(self, name: str) -> dict[str, list[Action]]:
        """Of a checkpoint in Parquet, only the kinds that it has few of."""
        if name.endswith(".json"):
            actions = delta_log.actions_in(self._path(name).read_bytes())
        else:
            rows = storage.scan_parquet(str(self._path(name)))
            rows = rows.select(pl.col("^(txn|protocol)$"))
            actions = rows.filter(pl.any_horizontal(pl.all().is_not_null())).collect().to_dicts()
        found = defaultdict(list)
        for action in actions:
            for kind in filter(action.get, action):
                found[kind].append(action[kind])
        return found

    def send_checkpoint(self, version: int) -> None:
        """The one that deltalake has written here. What it sums up leaves the copy."""
        name = f"{version:020d}.checkpoint.parquet"
        for each in (name, LAST_CHECKPOINT):
            self._store.write(storage.join(self._log, each), self._path(each).read_bytes())
        self.keep_only({name, _commit(version)})

    def drop_drafts(self) -> None:
        self.keep_only(self._held)

    def keep_only(self, names: set[str]) -> bool:
        others = (
            [path for path in self._path("").iterdir() if path.name not in names]
            if self._folder
            else []
        )
        for path in others:
            path.unlink()
        self._held = names
        self._parsed = {name: found for name, found in self._parsed.items() if name in names}
        return bool(others)

    def _end(self) -> dict[str, FileInfo]:
        """The log from the version that is held, or else from its last checkpoint."""
        if (version := self.version) is not None and _commit(version) in (
            end := self._from(version)
        ):
            return end
        if self._was_empty and not self._from(0):
            return {}
        with suppress(NotFound, ValueError, LookupError, TypeError):  # The hint may be lost or old.
            hint = json.loads(self._store.read(storage.join(self._log, LAST_CHECKPOINT)))
            if any(map(_is_checkpoint, end := self._from(hint["version"]))):
                return end
        return self._from(0)

    def _from(self, version: int) -> dict[str, FileInfo]:
        found = self._store.walk(self._log, after=f"{version:020d}")
        names = {file.url.removeprefix(self._log + "/"): file for file in found}
        log = {name: file for name, file in names.items() if LOG_FILE.fullmatch(name)}
        written = {name for name, file in log.items() if file.size}
        return {
            n: file for n, file in log.items() if not _is_checkpoint(n) or _is_whole(n, written)
        }

    def _path(self, name: str) -> Path:
        return self.folder / "_delta_log" / name


def _commit(version: int) -> str:
    return f"{version:020d}.json"


def _version_of(name: str) -> int:
    return int(name[:20])


def _is_checkpoint(name: str) -> bool:
    return ".checkpoint" in name


def _is_whole(checkpoint: str, written: set[str]) -> bool:
    """Its writer may have died before the last of its parts."""
    if not (part := PART.fullmatch(checkpoint)):
        return checkpoint in written
    start, count = part.groups()
    return all(f"{start}.{n:010d}.{count}.parquet" in written for n in range(1, int(count) + 1))
