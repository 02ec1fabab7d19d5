"""What only the commits in a Delta log can tell: who changed which files, and when."""

import json
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any

from dq import storage
from dq.core.errors import NotFound
from dq.storage.deletion_vector import Vector
from dq.storage.delta_uri import located

Action = dict[str, Any]


def actions_in(content: bytes) -> list[Action]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]


def content_of(actions: Iterable[Action]) -> bytes:
    return "\n".join(map(json.dumps, actions)).encode()


def commits(url: str, versions: Iterable[int]) -> Iterator[list[Action]]:
    """Each version's actions, until one has been cleaned from the log."""
    for version in versions:
        try:
            content = storage.at(url).read(storage.join(url, "_delta_log", f"{version:020d}.json"))
        except NotFound:
            return
        yield actions_in(content)


def removed_since(url: str, version: int, cutoff: datetime) -> set[str]:
    """Data files and vectors. From the commits, since a checkpoint forgets them after a week."""
    removals, cutoff_ms = list[Action](), cutoff.timestamp() * 1000
    for commit in commits(url, range(version, -1, -1)):
        stamps = [
            action["commitInfo"].get("timestamp") for action in commit if "commitInfo" in action
        ]
        if stamps and stamps[0] and stamps[0] <= cutoff_ms:
            break
        removals += (action["remove"] for action in commit if "remove" in action)
    vectors = (Vector.described(url, v) for each in removals if (v := each.get("deletionVector")))
    return {located(url, each["path"]) for each in removals} | {v.url for v in vectors if v.url}


def forget_bounds(url: str, version: int, live: Collection[str]) -> None:
    """Leave statistics only for these files, given a checkpoint of this version.

    The earlier commits are rewritten and not deleted, or a stalled writer could make one again.
    """
    store = storage.at(url)
    for file in store.walk(storage.join(url, "_delta_log")):
        number, _, kind = file.url.rpartition("/")[2].partition(".")
        if not number.isdigit() or int(number) >= version:
            continue
        if kind != "json":  # A checkpoint, or another program's digest of commits.
            store.delete(file.url)
            continue
        [actions] = commits(url, [int(number)])
        described = (action.get("add") or action.get("remove") or {} for action in actions)
        gone = [each for each in described if located(url, each.get("path", "")) not in live]
        # Another program's commit may also quote its predicate.
        quoting = [(a.get("commitInfo") or {}).get("operationParameters") or {} for a in actions]
        dropped = [each.pop("stats", None) for each in gone]
        dropped += [each.pop("predicate", None) for each in quoting]
        if any(dropped):
            store.write(file.url, content_of(actions))
            if not storage.is_remote(url):  # Hadoop's checksum would no longer match.
                store.delete(storage.join(url, "_delta_log", f".{number}.json.crc"))
