"""The retries that changed nothing. They are no attempts, but must not be repeated."""

from dq import storage
from dq.config import Dataset
from dq.core.errors import NotFound
from dq.core.records import Attempt, FileRecord, FrozenRecord


class Declined(FrozenRecord):
    """The references that a date's last such retry read."""

    attempt: int  # The published one that it left standing.
    references: dict[str, list[FileRecord]]
    reference_versions: dict[str, int]


def note(dataset: Dataset, retry: Attempt) -> None:
    url, read = _url(dataset, retry), {"references", "reference_versions"}
    entry = Declined(attempt=retry.number, **retry.model_dump(include=read))
    storage.at(url).write(url, entry.model_dump_json().encode())


def after(dataset: Dataset, attempt: Attempt) -> Attempt | None:
    """The attempt as if it had read what its last retry did, if it has had one."""
    url = _url(dataset, attempt)
    try:
        entry = Declined.model_validate_json(storage.at(url).read(url))
    except (NotFound, ValueError):  # Losing it costs one more retry.
        return None
    if entry.attempt != attempt.number:
        return None
    return attempt.but(references=entry.references, reference_versions=entry.reference_versions)


def _url(dataset: Dataset, attempt: Attempt) -> str:
    return storage.join(dataset.audit_url, "retries", f"{attempt.partition.key}.json")
