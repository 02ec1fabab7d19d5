"""A working project for a folder of raw files."""

import os
import re
import shutil
from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import yaml

from dq import storage
from dq.config.raw_pattern import RawPattern
from dq.core.errors import ConfigError
from dq.ingest import is_hidden, open_files
from dq.ingest.options import CsvOptions, ReadOptions
from dq.operations.recommend.change_feeds import ChangeFeed, recognise
from dq.operations.recommend.dated import DatedSource
from dq.operations.recommend.layout import date_in, pattern_of
from dq.operations.recommend.nulls import null_words
from dq.operations.recommend.profile import profile
from dq.operations.recommend.ruleset import Recommendation, recommend
from dq.operations.recommend.spelling import comment
from dq.storage import FileInfo
from dq.storage.local import explained

DATA = re.compile(r"\.(csv|tsv|jsonl?|ndjson|parquet|avro|xlsx)(\.\w+)?$", re.IGNORECASE)
NOT_A_NAME = r"[^/]*=[^/]*|\*|\b(raw|data|part)\b"


@dataclass(frozen=True)
class Feed:
    """The files of one dataset."""

    name: str
    files: dict[FileInfo, date]
    raw: str | None  # None for files without a date, which are copied into the project.

    @property
    def pattern(self) -> str:
        return self.raw or f"raw/{self.name}/dt={{date}}/*"


def project_from(path: str | os.PathLike[str], folder: str | os.PathLike[str]) -> list[Path]:
    """Write dq.yaml and a ruleset for each dataset found under `path`. Nothing is overwritten."""
    folder = Path(folder)
    refuse_existing([folder / "dq.yaml"])
    feeds = feeds_in(os.fspath(path), folder)
    texts = {folder / "dq.yaml": "lake: lake\ndatasets:\n"}
    for feed in feeds:
        nulls = null_words(list(feed.files))
        advice, changes = advice_for(feed, nulls)
        texts[folder / "dq.yaml"] += settings_of(feed, nulls, advice, changes)
        texts[folder / f"{feed.name}.dqdl"] = advice.ruleset
    copies = {target: file for feed in feeds for target, file in copies_of(feed, folder).items()}
    refuse_existing([*texts, *copies])
    for target, file in copies.items():
        with explained(str(target)):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(storage.at(file.url).local_copy(file), target)
    for target, text in texts.items():
        storage.at(str(target)).write(str(target), text.encode())
    return [*texts, *copies]


def refuse_existing(paths: list[Path]) -> None:
    for path in paths:
        if path.exists():
            raise ConfigError(f"{path}: already exists; choose an empty folder for the project")


def feeds_in(path: str, folder: Path) -> list[Feed]:
    root = path.rstrip("/") if storage.is_remote(path) else os.path.abspath(path)
    store = storage.at(root)
    if single := store.stat(root):
        root, files = os.path.dirname(root), [single]
    else:
        files = store.walk(root)
    if date_in(os.path.basename(root)):
        root = os.path.dirname(root)
    below = {file: file.url.removeprefix(root + "/") for file in files}
    below = {
        file: name
        for file, name in below.items()
        if DATA.search(name) and not any(map(is_hidden, name.split("/")))
    }
    if not below:
        raise ConfigError(f"{path}: no CSV, JSON, Parquet, Avro or Excel files here")
    return dated_feeds(root, below, folder) or undated_feeds(list(below))


def dated_feeds(root: str, below: dict[FileInfo, str], folder: Path) -> list[Feed]:
    patterns: dict[str, dict[FileInfo, date]] = defaultdict(dict)
    for file, name in below.items():
        if (pattern := pattern_of(name)) and (day := date_in(name)):
            patterns[pattern][file] = day
    feeds: list[Feed] = []
    for pattern, files in patterns.items():
        raw = raw_url = storage.join(root, pattern)
        near = not storage.is_remote(root) and Path(root).is_relative_to(folder.absolute().parent)
        try:
            RawPattern(raw := os.path.relpath(raw, folder) if near else raw)
        except ValueError as error:
            raise ConfigError(f"{raw}: cannot be a raw pattern ({error}); rename it") from None
        feeds.append(Feed(name_for(raw_url.partition("{")[0], feeds), files, raw))
    return feeds


def undated_feeds(files: list[FileInfo]) -> list[Feed]:
    """Files with the same columns are one dataset, each on the day that it was last changed."""
    alike = defaultdict(list)
    for file in files:
        alike[frozenset(open_files([file], ReadOptions()).schema)].append(file)
    feeds: list[Feed] = []
    for group in alike.values():
        shared = DATA.sub("", os.path.commonprefix([file.url for file in group]))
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


def advice_for(feed: Feed, nulls: list[str]) -> tuple[Recommendation, ChangeFeed | None]:
    options = ReadOptions(csv=CsvOptions(null_values=tuple(nulls)), for_lake=True)
    dates = {file.url: day for file, day in feed.files.items()}
    data, changes = recognise(DatedSource(open_files(list(feed.files), options), dates))
    return recommend(profile(data), has_versions=bool(changes)), changes


def settings_of(
    feed: Feed, nulls: list[str], advice: Recommendation, changes: ChangeFeed | None
) -> str:
    settings: dict[str, object] = {"raw": feed.pattern, "rules": f"{feed.name}.dqdl"}
    if nulls:
        settings["csv"] = {"null_values": nulls}
    if "dt" in map(str.lower, advice.types):
        settings["partition_column"] = "dq_date"
    settings["columns"] = advice.types
    lines = as_yaml({feed.name: changes.added_to(settings) if changes else settings}).splitlines()
    lines += [f"  {comment(remark)}" for remark in changes.remarks()] if changes else []
    if advice.key:
        lines += [
            "  # Each date replaces its own rows. To keep one row per key across dates instead:",
            "  " + comment(f"key: {as_yaml(advice.key, inline=True)}".strip()),
        ]
    return "".join(f"  {line}\n" for line in lines)


def as_yaml(value: object, inline: bool = False) -> str:
    return yaml.safe_dump(
        value, sort_keys=False, allow_unicode=True, default_flow_style=inline, width=10_000
    )
