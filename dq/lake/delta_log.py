"""What only the commits in a Delta log can tell: who changed which files, and when."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any
from urllib.parse import unquote

from dq import storage
from dq.core.errors import NotFound
from dq.storage.swap import WRITER

Action = dict[str, Any]


def commits(url: str, versions: Iterable[int]) -> Iterator[list[Action]]:
    """Each version's actions, until one has been cleaned from the log."""
    for version in versions:
        try:
            content = storage.at(url).read(storage.join(url, "_delta_log", f"{version:020d}.json"))
        except NotFound:
            return
        yield [json.loads(line) for line in content.splitlines() if line.strip()]


def written_by(url: str, version: int) -> str | None:
    """The name that dq gave a commit: empty for another program's, and None if there is none."""
    for commit in commits(url, [version]):
        return next((a["commitInfo"].get(WRITER, "") for a in commit if "commitInfo" in a), "")
    return None


def changed_partitions(url: str, versions: range, column: str) -> set[str]:
    files = (
        action.get("add") or action.get("remove") or {}
        for commit in commits(url, reversed(versions))
        for action in commit
    )
    changing = (file for file in files if file.get("dataChange"))
    return {(file.get("partitionValues") or {}).get(column) or "" for file in changing} - {""}


def removed_since(url: str, version: int, cutoff: datetime) -> set[str]:
    """From the commits, since a checkpoint forgets a removal after a week."""
    paths, cutoff_ms = set(), cutoff.timestamp() * 1000
    for commit in commits(url, range(version, -1, -1)):
        stamps = [
            action["commitInfo"].get("timestamp") for action in commit if "commitInfo" in action
        ]
        if stamps and stamps[0] and stamps[0] <= cutoff_ms:
            break
        paths |= {unquote(action["remove"]["path"]) for action in commit if "remove" in action}
    return {storage.join(url, path) for path in paths}
