"""Takes erased values out of the names of raw files that are gone, wherever the lake has them.

A file's id holds its name, so its partition takes another id. The lake agrees with its ledger after
each step, and a renaming that a crash cuts short is repeated as part of its erasure.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import polars as pl

from dq import storage
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake import Lake, quality, relabelling
from dq.lake.ledger import erasures
from dq.lake.ledger.erasures import Renaming
from dq.lake.quarantine import FILE, REASONS
from dq.notify.log import DeliveryLogs

Reword = Callable[[str], str]


def finish(lake: Lake) -> None:
    """The caller purges the tables."""
    if not (renaming := erasures.renaming(lake.dataset)):
        return
    ids, ledger = renaming.ids, lake.ledger
    attempts = [attempt for dated in ledger.by_partition().values() for attempt in dated]
    reword = _rewording(renaming, attempts)
    _in_quarantine(lake, renaming)
    relabelling.copy_markers(lake, ids)
    logs = DeliveryLogs(lake.dataset.audit_url)
    with logs.locked() if logs.names() else nullcontext():
        outdated = list(_in_journals(lake, renaming, reword))
        for attempt in reversed(attempts):  # The one that curated took must not be lacking.
            if (
                new := _reworded(stored := json.loads(attempt.model_dump_json()), reword)
            ) != stored:
                ledger.amend(Attempt.model_validate_json(json.dumps(new)))
    relabelling.move_rows(lake, ids)
    for old in ids:
        ledger.remove(Partition(old))
    for url in outdated:
        storage.at(url).delete(url)
    relabelling.drop_markers(lake, ids)
    if ids:
        ledger.by_partition()
        quality.purge(lake)
    erasures.end_renaming(lake.dataset)


def _rewording(renaming: Renaming, attempts: list[Attempt]) -> Reword:
    """Messages quote a file too. A longer name that only has one of these in it stays."""
    short = {Partition(old).file: Partition(new).file for old, new in renaming.ids.items()}
    changed = short | renaming.names | renaming.ids
    known = {text for a in attempts for text in (a.partition.id, *(f.name for f in a.files))}
    texts = {text: text for text in known if any(old in text for old in changed)} | changed
    pattern = re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))))
    return lambda text: pattern.sub(lambda found: texts[found[0]], text)


def _reworded(value: Any, reword: Reword) -> Any:
    if isinstance(value, dict):
        return {reword(name): _reworded(each, reword) for name, each in value.items()}
    if isinstance(value, list):
        return [_reworded(each, reword) for each in value]
    return reword(value) if isinstance(value, str) else value


def _in_quarantine(lake: Lake, renaming: Renaming) -> None:
    quarantine, is_named = lake.quarantine, pl.col(FILE).is_in(list(renaming.names))
    reasons = pl.col(REASONS).list.eval(pl.element().str.replace_many(renaming.names))
    with lake.workspace("erase") as staging:
        quarantine.rewrite(
            lambda: quarantine.holding(is_named, quarantine.table.files()),
            lambda file: file.read().with_columns(pl.col(FILE).replace(renaming.names), reasons),
            staging,
        )


def _in_journals(lake: Lake, renaming: Renaming, reword: Reword) -> Iterator[str]:
    """And in all else beside the attempts. Yields the files that now have a copy under a new id."""
    audit, store = lake.dataset.audit_url, storage.at(lake.dataset.audit_url)
    others = (name for name in store.children(audit) if name not in ("attempts", "partitions"))
    folders = [lake.dataset.url_in("repairs"), *(storage.join(audit, name) for name in others)]
    keys = {Partition(old).key: Partition(new).key for old, new in renaming.ids.items()}
    for file in [file for folder in folders for file in store.walk(folder)]:
        if file.url.endswith((".json", ".listed")):
            folder, _, name = file.url.rpartition("/")
            key, dot, rest = name.partition(".")
            stored = json.loads(store.read(file.url))
            if (new := _reworded(stored, reword)) != stored or key in keys:
                store.write(f"{folder}/{keys.get(key, key)}{dot}{rest}", json.dumps(new).encode())
            if key in keys:
                yield file.url
