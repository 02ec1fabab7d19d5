"""The served report's sections, each kept until something that it was made from changes."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from dq import storage
from dq.config import Dataset
from dq.lake import Lake
from dq.lake.ledger import repairs
from dq.operations.standing import fault_in_inputs
from dq.pipeline import RunContext
from dq.pipeline.raw.listing import base_of
from dq.report.dataset_page import DatasetSection, section_of
from dq.report.page import Pages

UNSHOWN = ("alerts", "index.json.gz")  # In a dataset's audit folder.


class SectionCache:
    """For one state of dq.yaml. Asking costs listings, and reads no record of the ledger."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, bool, int], tuple[str, DatasetSection]] = {}
        self._contexts: dict[str, RunContext] = defaultdict(RunContext)

    def section_of(
        self, dataset: Dataset, pages: Pages, values: bool, most_bands: int
    ) -> DatasetSection:
        # The stamp comes first, so that a change while the section is made shows next time.
        key, stamp = (dataset.name, values, most_bands), self._stamp(dataset)
        known, section = self._kept.get(key, ("", None))
        if not section or known != stamp or section.holds_until <= datetime.now(UTC):
            section = section_of(dataset, pages, values, most_bands)
            if section.standing.state != "broken":  # The store may only have failed once.
                self._kept[key] = stamp, section
        return section

    def _stamp(self, dataset: Dataset) -> str:
        facts = [fault_in_inputs(dataset, self._contexts[dataset.name]), *_listings(dataset)]
        return hashlib.sha256("\n".join(facts).encode(errors="surrogatepass")).hexdigest()


def _listings(dataset: Dataset) -> Iterator[str]:
    yield from (table.stamp() for table in Lake(dataset).tables)
    yield from repairs.journal(dataset).names()
    audit = dataset.audit_url
    names = (name for name in storage.at(audit).children(audit) if name not in UNSHOWN)
    for folder in (base_of(dataset), *(storage.join(audit, name) for name in names)):
        yield from (f"{f.url} {f.size} {f.stamp}" for f in storage.at(folder).walk(folder))
