"""The blocks whose files are other partitions now, after a change of `unit` or `same_name`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from dq.config import Dataset
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.contents import Contents
from dq.lake.ledger.file_names import root
from dq.lake.ledger.summary import DECIDED, last_done
from dq.pipeline.raw.delivery import difference
from dq.storage import FileInfo


class Handovers:
    def __init__(
        self, dataset: Dataset, raw: Mapping[Partition, Sequence[FileInfo]], contents: Contents
    ) -> None:
        self._dataset, self._raw, self._contents = dataset, raw, contents

    def block_of(self, attempts: Sequence[Attempt]) -> Attempt | None:
        """The partition's block, if it is one. A handover may have been cut short since."""
        if not (block := last_done(attempts, *DECIDED)) or block.outcome != "blocked":
            return None
        dataset, at, contents = self._dataset, block.partition, self._contents
        own = self._raw.get(at, ())
        if at.arrival and not own:
            # Another file under its name leaves the block, whose rows are now nowhere else.
            theirs = [f for record in block.files for f in self._by_name[root(record.name)]]
            return block if difference(dataset, theirs, block.files, contents).kept else None
        if not (theirs := self._split_off.get(at, [])):
            return None
        gone = difference(dataset, own, block.files, contents).gone
        found = difference(dataset, theirs, [f for f in block.files if f.name in gone], contents)
        return block if found.kept or found.replacing else None

    @cached_property
    def _by_name(self) -> dict[str, list[FileInfo]]:
        found = defaultdict(list)
        for file in (file for files in self._raw.values() for file in files):
            found[root(self._dataset.project.relative(file.url))].append(file)
        return found

    @cached_property
    def _split_off(self) -> dict[Partition, list[FileInfo]]:
        """By date, the files that are gated by hour or singly."""
        found = defaultdict[Partition, list[FileInfo]](list)
        for at in (at for at in self._raw if at.unit != "day"):
            found[at.whole] += self._raw[at]
        return found


def before_the_block(attempts: list[Attempt]) -> list[Attempt]:
    """Up to the one that a handover goes back to."""
    standing = last_done(attempts, "published", "retracted")
    return [each for each in attempts if standing and each.number <= standing.number]
