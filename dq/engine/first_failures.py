"""The first few records that fail each check, noted as the scan passes them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from dq.core.source import Batch

FEW = 5
Place = tuple[str, int]  # A file's URL, and a record's number in it.


@dataclass
class FirstFailures:
    verdicts: dict[str, list[Place]] = field(default_factory=dict)  # By derived column.
    misfits: dict[str, list[Place]] = field(default_factory=dict)  # By column.
    rejects: list[Place] = field(default_factory=list)

    @classmethod
    def of(cls, batch: Batch, verdicts: Mapping[str, pl.Series]) -> "FirstFailures":
        found = cls({n: list(_places(batch, (~each).arg_true())) for n, each in verdicts.items()})
        if batch.misfits is not None:
            for (name,), own in batch.misfits.partition_by("column", as_dict=True).items():
                found.misfits[name] = list(_places(batch, own["index"]))
        if batch.rejects is not None:
            found.rejects = [(batch.file, at) for at in batch.rejects["position"].head(FEW)]
        return found

    def extend(self, later: "FirstFailures") -> None:
        for ours, theirs in ((self.verdicts, later.verdicts), (self.misfits, later.misfits)):
            for name, places in theirs.items():
                ours[name] = [*ours.get(name, ()), *places][:FEW]
        self.rejects = [*self.rejects, *later.rejects][:FEW]


def _places(batch: Batch, indices: pl.Series) -> Iterator[Place]:
    at = batch.positions
    for index in indices.head(FEW):
        file = batch.file if batch.files is None else batch.files[index]
        yield file, at + index if isinstance(at, int) else at[index]
