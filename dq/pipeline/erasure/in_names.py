"""Takes erased values out of the names of raw files that are gone, wherever the lake has them."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import polars as pl

from dq.core.records import Attempt
from dq.lake import Lake
from dq.lake.ledger import repairs
from dq.lake.ledger.repairs import Repair
from dq.lake.quarantine import FILE


def stand_in(name: str, parts: Sequence[str], key: str) -> str:
    """The same for equal names alone."""
    hidden = f"erased-{hashlib.sha256((key + name).encode()).hexdigest()[:12]}"
    return "/".join(hidden if part in parts else part for part in name.split("/"))


def rename(lake: Lake, names: Mapping[str, str]) -> None:
    """Messages quote a file's name too, so it is replaced in a record's whole text."""

    def renamed(text: str) -> str:
        for pair in names.items():
            old, new = (json.dumps(name, ensure_ascii=False)[1:-1] for name in pair)
            text = text.replace(old, new)
        return text

    quarantine, is_named = lake.quarantine, pl.col(FILE).is_in(list(names))
    with lake.workspace("erase") as staging:
        quarantine.rewrite(
            lambda: quarantine.holding(is_named, quarantine.table.files()),
            lambda file: file.read().with_columns(pl.col(FILE).replace(names)),
            staging,
        )
    for attempt in (each for dated in lake.ledger.by_partition().values() for each in dated):
        if (text := renamed(before := attempt.model_dump_json())) != before:
            lake.ledger.amend(Attempt.model_validate_json(text).but(partition=attempt.partition))
    journal = repairs.journal(lake.dataset)
    for partition in journal.partitions():
        for number, repair in enumerate(journal.entries(partition)):
            if (text := renamed(before := repair.model_dump_json())) != before:
                journal.replace(partition, number, Repair.model_validate_json(text))
