"""Adds a version to a dataset's registry, once, however many try at the same time."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.ingest.advice import columns_line, yaml_text
from dq.ingest.options import folded
from dq.lake import Lake
from dq.lake.ledger.attempts import Ledger
from dq.schema import streamed
from dq.schema.contracts import Candidate, propose
from dq.schema.definitions.shapes import Parsed
from dq.schema.model import Mode, Registry
from dq.schema.review import Review

Judge = Callable[[Registry, Mode], Review]


def judge_of_definition(
    dataset: Dataset, parsed: Parsed, path: str, for_stream: bool, since: date | None = None
) -> Judge:
    if not (for_stream or since) and (published := Ledger(dataset).published()):
        since = max(published).date + timedelta(days=1)
    beside = streamed.envelope(parsed.definition.format) if dataset.stream else []
    candidate = Candidate(
        parsed, Path(path).name, dataset.columns, since, for_stream=for_stream, beside=beside
    )
    if for_stream and dataset.select:
        candidate = replace(candidate, is_selected_from=True)
    if for_stream:
        _require_free_names(dataset, candidate)
    return lambda registry, mode: propose(registry, candidate, mode)


def _require_free_names(dataset: Dataset, candidate: Candidate) -> None:
    """Once records of it are in the topic, it is too late to say so."""
    landed = {field.name for field in streamed.envelope(candidate.parsed.definition.format)}
    taken = {folded(dataset.partition_column)}
    for own, read in zip(
        candidate.parsed.fields, candidate.fields_of(candidate.parsed), strict=True
    ):
        if folded(own.name) in landed:
            raise ConfigError(
                f'{candidate.origin}: `dq land` adds a column "{own.name}"; rename it'
            )
        if folded(read.name) in taken:
            alias = columns_line("new_name", f"{{aliases: [{yaml_text(own.name)}]}}")
            raise ConfigError(
                f'{candidate.origin}: the lake cannot tell "{own.name}" from its partition column '
                f"or another field; rename it in the definition, or with {alias}"
            )
        taken.add(folded(read.name))


def registered(lake: Lake, judge: Judge, mode: Mode) -> tuple[Review, bool]:
    """The verdict on the registry as it was last seen, and whether this call changed it."""
    verdicts = []

    def change(registry: Registry) -> Registry:
        verdict = judge(registry, mode)
        verdicts.append((verdict, verdict.registry != registry))
        if verdict.registry != registry:
            lake.ledger.take_format()  # An older dq would drop the definitions that it rewrote.
        return verdict.registry

    lake.register(change)
    return verdicts[-1]
