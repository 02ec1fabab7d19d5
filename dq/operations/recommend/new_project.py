"""A working project for a folder of raw files."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import yaml

from dq import storage
from dq.config.raw_folders import RawFolders
from dq.config.raw_pattern import DATE, RawPattern
from dq.core.errors import ConfigError, DataFault, UnreadableFile
from dq.core.partition import Partition
from dq.ingest import column_names, is_hidden
from dq.ingest.options import ReadOptions, folded
from dq.operations.recommend import drop_folders, units
from dq.operations.recommend.change_feeds import as_change_records
from dq.operations.recommend.dqdl_text import comment
from dq.operations.recommend.first_run import rehearsed
from dq.operations.recommend.layout import patterns_of
from dq.operations.recommend.read_settings import settings_for
from dq.storage import FileInfo

UNITS = {
    "hour": "Each hour is judged and published on its own. Remove unit to gate whole dates.",
    "file": "A date's files came at different times, so each is judged and published on its own."
    " Remove unit to gate whole dates.",
}
WATCHED = "Each new file is gated once. If a name is used again for new rows, add same_name: new."
SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)+\.?$")
NOT_A_NAME = r"[^/]*=[^/]*|\*|\b(raw|data|part)\b"


@dataclass(frozen=True)
class Feed:
    """The files of one dataset."""

    name: str
    files: dict[FileInfo, Partition]
    url: str  # The pattern.

    @property
    def first(self) -> Partition:
        return min(self.files.values())

    def raw_for(self, folder: Path) -> str:
        is_near = Path(self.url).is_relative_to(folder.absolute().parent)
        return os.path.relpath(self.url, folder) if is_near else self.url


def project_from(
    path: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    options: ReadOptions | None = None,
    tell: Callable[[str], object] = lambda note: None,
) -> list[Path]:
    """Write dq.yaml and a ruleset for each dataset found under `path`. Nothing is overwritten.

    `tell` hears of each file that is left out, and of each date that would not be published.
    """
    folder, options = Path(folder), options or ReadOptions()
    refuse_existing([folder / "dq.yaml"])
    feeds = feeds_in(os.fspath(path), options, tell)
    texts = {folder / "dq.yaml": "lake: lake\ndatasets:\n"}
    keyless = []
    for feed in feeds:
        folders = RawFolders(feed.url, checked(feed.url).base)
        settings, advice, remarks = settings_for(feed.files, replace(options, folders=folders))
        keyless += [feed.name] * ("changes" in settings and "key" not in settings)
        own = {"raw": feed.raw_for(folder), "rules": f"{feed.name}.dqdl"}
        if feed.first.arrival and settings.get("changes") == "dms":
            raise ConfigError(f"{feed.url}: DMS's files need a date in their paths; add one")
        if feed.first.arrival:
            remarks = [WATCHED, *remarks]
        elif (unit := feed.first.unit) != "day":
            own["unit"], remarks = unit, [UNITS[unit], *remarks]
        texts[folder / "dq.yaml"] += entry_of(feed.name, own | settings, advice.key, remarks)
        texts[folder / f"{feed.name}.dqdl"] = advice.ruleset
    refuse_existing(list(texts))
    for target, text in texts.items():
        storage.at(str(target)).write(str(target), text.encode())
    for name in keyless:
        tell(f"{name} is a change feed whose key is not evident; add key to it in dq.yaml")
    for feed in () if keyless else feeds:
        for note in rehearsed(folder, feed.name):
            tell(note)
    return list(texts)


def refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if path.exists():
            raise ConfigError(f"{path}: already exists; choose an empty folder for the project")


def feeds_in(path: str, options: ReadOptions, tell: Callable[[str], object]) -> list[Feed]:
    root = path.rstrip("/") if storage.is_remote(path) else os.path.abspath(path)
    given = None
    if DATE.search(root):
        base = checked(root).base
        root, given = base, root.removeprefix(base).lstrip("/")
    store = storage.at(root)
    if single := store.stat(root):
        root, files = os.path.dirname(root), [single]
    else:
        files = store.walk(root)
    if not given and patterns_of(os.path.basename(root)):
        root = os.path.dirname(root)
    below = {file: file.url.removeprefix(root + "/") for file in files}
    below = {file: name for file, name in below.items() if not any(map(is_hidden, name.split("/")))}
    columns = {}
    for file in below:
        try:
            columns[file] = frozenset(map(folded, _names_in(file, options)))
        except (DataFault, UnreadableFile) as fault:
            tell(f"left out {fault}")
    if not columns:
        raise ConfigError(
            f"{path}: no CSV, JSON, Parquet, Avro, ORC or Excel file here can be read"
        )
    feeds = dated_feeds(root, {file: below[file] for file in columns}, given, options)
    if given and not feeds:
        raise ConfigError(f"{path}: no file that can be read matches this pattern")
    filled = {file: names for file, names in columns.items() if names}
    feeds = feeds or undated_feeds(root, filled, alone=bool(single))
    for file in columns:
        if not any(file in feed.files for feed in feeds):
            why = "its path has no date, as the others' do" if columns[file] else "it is empty"
            tell(f"left out {file.url}: {'it does not match the pattern' if given else why}")
    if any(len(feed.files) > 1 and feed.first.arrival for feed in feeds):
        tell(
            "found no date in the files' paths, so each is dated by when it was last changed;"
            " if they have one, give --from a pattern, as in 'sales_{date:%y%m%d}.csv'"
        )
    return feeds


def _names_in(file: FileInfo, options: ReadOptions) -> list[str]:
    try:
        return column_names(file, options)
    except DataFault:  # A lone change record looks like an object that holds the records.
        if not (given := as_change_records([file], options)).changes:
            raise
        return column_names(file, given)


def dated_feeds(
    root: str, below: dict[FileInfo, str], given: str | None, options: ReadOptions
) -> list[Feed]:
    layouts: dict[tuple[str, ...], list[FileInfo]] = defaultdict(list)
    for file, name in below.items():
        layouts[(given,) if given else patterns_of(name)].append(file)
    feeds: list[Feed] = []
    for patterns, files in layouts.items():
        readings = {url: dates_by(url, files) for url in (storage.join(root, p) for p in patterns)}
        most = max(map(len, readings.values()), default=0)
        if not most:
            continue
        url, *rivals = (url for url, dates in readings.items() if len(dates) == most)
        if rivals:
            raise ConfigError(
                f"{files[0].url}: its date may have the day or the month first; say which with"
                f" --from {shlex.quote(url)} or --from {shlex.quote(rivals[0])}"
            )
        dates = readings[url]
        url, found = units.by_hour(url, dates) or (url, {})
        if not found:
            is_single = units.come_singly(dates) and not _belong_together(list(dates), options)
            found = {
                file: Partition.of_file(day, below[file]) if is_single else Partition.of(day)
                for file, day in dates.items()
            }
        feeds.append(Feed(name_for(url.partition("{")[0], feeds), found, url))
    return feeds


def _belong_together(files: list[FileInfo], options: ReadOptions) -> bool:
    return as_change_records(files, options).changes == "dms"


def checked(raw: str) -> RawPattern:
    try:
        return RawPattern(raw)
    except ValueError as error:
        raise ConfigError(f"{raw}: cannot be a raw pattern ({error}); rename it") from None


def dates_by(raw: str, files: list[FileInfo]) -> dict[FileInfo, date]:
    pattern = checked(raw)
    dates = {f: pattern.date_of(f.url.removeprefix(pattern.base).lstrip("/")) for f in files}
    return {file: day for file, day in dates.items() if day}


def undated_feeds(root: str, columns: dict[FileInfo, frozenset[str]], alone: bool) -> list[Feed]:
    files, feeds = {file.url.removeprefix(root + "/"): file for file in columns}, list[Feed]()
    for pattern, names in drop_folders.watching({n: columns[f] for n, f in files.items()}, alone):
        shared = SUFFIXES.sub("", os.path.commonprefix([files[name].url for name in names]))
        if len(names) > 1:  # The start of a serial number is no part of the name.
            shared = re.sub(r"[\d_. -]+$", "", shared)
        elif not alone and len(files) == 1:  # Others will come, under other names.
            shared = os.path.dirname(shared)
        found = {files[n]: Partition.arriving(files[n].modified, "UTC", n) for n in names}
        feeds.append(Feed(name_for(shared, feeds), found, storage.join(root, pattern)))
    return feeds


def name_for(path: str, feeds: list[Feed]) -> str:
    """The last part of the path that says anything, made plain and unlike the other feeds'."""
    parts = (re.sub(r"\W+", "_", part) for part in re.sub(NOT_A_NAME, "", path).split("/"))
    name = next(filter(None, (part.strip("_") for part in reversed(list(parts)))), "data")
    taken = {feed.name.casefold() for feed in feeds}
    return f"{name}_{len(feeds) + 1}" if name.casefold() in taken else name


def entry_of(name: str, settings: Mapping[str, object], key: list[str], remarks: list[str]) -> str:
    lines = as_yaml({name: settings}).splitlines()
    lines += [f"  {comment(remark)}" for remark in remarks]
    if key:
        lines += [
            "  # Each delivery replaces only its own rows. To keep one row per key instead:",
            "  " + comment(f"key: {as_yaml(key, inline=True)}".strip()),
        ]
    return "".join(f"  {line}\n" for line in lines)


def as_yaml(value: object, inline: bool = False) -> str:
    return yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, default_flow_style=inline, width=10_000
    )
