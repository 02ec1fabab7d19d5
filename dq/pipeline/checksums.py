"""The checksums of a date's files. Large ones are taken while the rows are judged."""

from concurrent.futures import ThreadPoolExecutor

from dq import storage
from dq.ingest.discovery import files_of
from dq.ingest.readiness import NotReady
from dq.pipeline import inputs
from dq.pipeline.work import Work
from dq.records import FileRecord

LARGE_BYTES = 16 * 2**20


def start(work: Work) -> None:
    for file in work.files:
        inputs.record_of(work.dataset, file, sha256="")  # Refuses a name that cannot be stored.
    # Waivers and repairs name their files by checksum.
    if any(work.basis.decisions) or sum(file.size for file in work.files) < LARGE_BYTES:
        work.attempt.files = _records(work)
        return
    background = ThreadPoolExecutor(1)
    work.checksums = background.submit(_records_if_untouched, work)
    background.shutdown(wait=False)


def finish(work: Work) -> None:
    if work.checksums:
        work.attempt.files = work.checksums.result()


def require_untouched(work: Work) -> None:
    if files_of(work.dataset, work.day) != work.files:
        raise NotReady("its files changed during the run")


def _records(work: Work) -> list[FileRecord]:
    checksums = zip(work.files, work.executor.map(storage.checksum, work.files), strict=True)
    return [inputs.record_of(work.dataset, file, sha256) for file, sha256 in checksums]


def _records_if_untouched(work: Work) -> list[FileRecord]:
    """Otherwise a checksum could be of newer bytes than the rows were."""
    records = _records(work)
    require_untouched(work)
    return records
