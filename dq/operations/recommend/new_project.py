"""A working project for a folder of raw files."""

import os
import re
import shlex
import shutil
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
from dq.ingest import column_names, is_hidden
from dq.ingest.options import ReadOptions, folded
from dq.operations.recommend.change_feeds import as_change_records
from dq.operations.recommend.dqdl_text import comment
from dq.operations.recommend.first_run import rehearsed
from dq.operations.recommend.layout import patterns_of
from dq.operations.recommend.read_settings import settings_for
from dq.storage import FileInfo
from dq.storage.local import explained

SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)+\.?$")
NOT_A_NAME = r"[^/]*=[^/]*|\*|\b(raw|data|part)\b"


@dataclass(frozen=True)
class Feed:
    """The files of one dataset."""

    name: str
    files: dict[FileInfo, date]
    raw: str | None  # None for files without a date, which are copied into the project.
    folders: RawFolders | None = None

    @property
    def pattern(self) -> str:
        return self.raw or f"raw/{self.name}/dt={{date}}/*"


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
    feeds = feeds_in(os.fspath(path), folder, options, tell)
    texts = {folder / "dq.yaml": "lake: lake\ndatasets:\n"}
    keyless = []
    for feed in feeds:
        settings, advice, remarks = settings_for(feed.files, replace(options, folders=feed.folders))
        keyless += [feed.name] * ("changes" in settings and "key" not in settings)
        own = {"raw": feed.pattern, "rules": f"{feed.name}.dqdl"}
        texts[folder / "dq.yaml"] += entry_of(feed.name, own | settings, advice.key, remarks)
        texts[folder / f"{feed.name}.dqdl"] = advice.ruleset
    copies = {target: file for feed in feeds for target, file in copies_of(feed, folder).items()}
    refuse_existing([*texts, *copies])
    for target, file in copies.items():
        with explained(str(target)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(storage.at(file.url).local_copy(file), target)
    for target, text in texts.items():
        storage.at(str(target)).write(str(target), text.encode())
    for name in keyless:
        tell(f"{name} is a change feed whose key is not evident; add key to it in dq.yaml")
    for feed in () if keyless else feeds:
        for note in rehearsed(folder, feed.name):
            tell(note)
    return [*texts, *copies]


def refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if path.exists():
            raise ConfigError(f"{path}: already exists; choose an empty folder for the project")


def feeds_in(
    path: str, folder: Path, options: ReadOptions, tell: Callable[[str], object]
) -> list[Feed]:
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
    feeds = dated_feeds(root, {file: below[file] for file in columns}, folder, given)
    if given and not feeds:
        raise ConfigError(f"{path}: no file that can be read matches this pattern")
    feeds = feeds or undated_feeds({file: names for file, names in columns.items() if names})
    for file in columns:
        if not any(file in feed.files for feed in feeds):
            why = "its path has no date, as the others' do" if columns[file] else "it is empty"
            tell(f"left out {file.url}: {'it does not match the pattern' if given else why}")
    if any(len(feed.files) > 1 and not feed.raw for feed in feeds):
        tell(
            "found no date in the files' paths, so each is copied under the day that it was last"
            " changed; if they have one, give --from a pattern, as in 'sales_{date:%y%m%d}.csv'"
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
    root: str, below: dict[FileInfo, str], folder: Path, given: str | None
) -> list[Feed]:
    layouts: dict[tuple[str, ...], list[FileInfo]] = defaultdict(list)
    for file, name in below.items():
        layouts[(given,) if given else patterns_of(name)].append(file)
    feeds: list[Feed] = []
    near = not storage.is_remote(root) and Path(root).is_relative_to(folder.absolute().parent)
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
        raw, folders = (
            os.path.relpath(url, folder) if near else url,
            RawFolders(url, checked(url).base),
        )
        feeds.append(Feed(name_for(url.partition("{")[0], feeds), readings[url], raw, folders))
    return feeds


def checked(raw: str) -> RawPattern:
    try:
        return RawPattern(raw)
    except ValueError as error:
        raise ConfigError(f"{raw}: cannot be a raw pattern ({error}); rename it") from None


def dates_by(raw: str, files: list[FileInfo]) -> dict[FileInfo, date]:
    pattern = checked(raw)
    dates = {f: pattern.date_of(f.url.removeprefix(pattern.base).lstrip("/")) for f in files}
    return {file: day for file, day in dates.items() if day}


def undated_feeds(columns: dict[FileInfo, frozenset[str]]) -> list[Feed]:
    """Files with the same columns are one dataset, each on the day that it was last changed."""
    alike = defaultdict(list)
    for file, names in columns.items():
        alike[names].append(file)
    feeds: list[Feed] = []
    for group in alike.values():
        shared = SUFFIXES.sub("", os.path.commonprefix([file.url for file in group]))
        if len(group) > 1:  # The start of a serial number is no part of the name.
            shared = re.sub(r"[\d_. -]+$", "", shared)
        dates = {file: file.modified.date() for file in group}
        feeds.append(Feed(name_for(shared, feeds), dates, None))
    return feeds


def name_for(path: str, feeds: list[Feed]) -> str:
    """The last part of the path that says anything, made plain and unlike the other feeds'."""
    parts = (re.sub(r"\W+", "_", part) for part in re.sub(NOT_A_NAME, "", path).split("/"))
    name = next(filter(None, (part.strip("_") for part in reversed(list(parts)))), "data")
    taken = {feed.name.casefold() for feed in feeds}
    return f"{name}_{len(feeds) + 1}" if name.casefold() in taken else name


def copies_of(feed: Feed, folder: Path) -> dict[Path, FileInfo]:
    if feed.raw:
        return {}
    shared = os.path.commonpath([os.path.dirname(file.url) for file in feed.files])
    flat = {file: os.path.relpath(file.url, shared).replace("/", "_") for file in feed.files}
    dated = folder / "raw" / feed.name
    return {dated / f"dt={day}" / flat[file]: file for file, day in feed.files.items()}


def entry_of(name: str, settings: Mapping[str, object], key: list[str], remarks: list[str]) -> str:
    lines = as_yaml({name: settings}).splitlines()
    lines += [f"  {comment(remark)}" for remark in remarks]
    if key:
        lines += [
            "  # Each date replaces its own rows. To keep one row per key across dates instead:",
            "  " + comment(f"key: {as_yaml(key, inline=True)}".strip()),
        ]
    return "".join(f"  {line}\n" for line in lines)


def as_yaml(value: object, inline: bool = False) -> str:
    return yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, default_flow_style=inline, width=10_000
    )
