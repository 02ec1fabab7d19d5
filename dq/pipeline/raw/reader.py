"""How one date's files become the records that keys, rules and the schema see."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from dq.core.executor import Executor
from dq.core.partition import Partition
from dq.core.source import Source
from dq.ingest import ReadOptions, open_files
from dq.lake import Lake
from dq.lake.contract import Contract
from dq.lake.ledger.repairs import Correction
from dq.pipeline.rows.presence import as_delivered
from dq.pipeline.rows.selected import Selection, selected
from dq.storage import FileInfo


@dataclass(frozen=True)
class DateReader:
    lake: Lake
    partition: Partition
    contract: Contract
    corrections: Sequence[Correction] = ()
    executor: Executor = field(default_factory=Executor)
    with_before: bool = False  # Whether change records keep the image of the row before them.

    @classmethod
    def of(cls, lake: Lake, partition: Partition) -> "DateReader":
        """Under the lake's present contract, and without repairs."""
        return cls(lake, partition, lake.curated.contract())

    def open(self, files: Sequence[FileInfo], with_discards: bool = False) -> Source:
        """The records as they came, repaired."""
        by_file: dict[str, dict] = defaultdict(dict)
        for each in self.corrections:
            if with_discards and each.discard and not each.values:  # Only raw still has them.
                continue
            values = None if each.erased or each.discard and not with_discards else each.values
            by_file[self.lake.dataset.project.locate(each.file)][each.row] = values
        return open_files(files, self._options(), dict(by_file), self.executor)

    def select(self, source: Source) -> Selection:
        return selected(self.lake.dataset, source, self.partition, self.contract.raw_types())

    def columns(self, raw: Source, selection: Selection) -> Source:
        """For the schema to judge: the results that the files have, and those that some lack."""
        if not selection.outputs:
            return selection.source
        return as_delivered(selection, raw, self.contract.registry, self.executor)

    def _options(self) -> ReadOptions:
        contract = self.contract
        options = self.lake.read_options(self.partition, contract.registry, contract.raw_types())
        return replace(options, with_before=self.with_before)
