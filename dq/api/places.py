"""Where a result's failures are, in the numbers by which people find them in their files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from dq import storage
from dq.core.numbering import Numbering
from dq.core.source import Source
from dq.engine import Evaluation
from dq.engine.first_failures import Place

FOUND = pl.Schema({"position": pl.Int64, "line": pl.Int64, "file": pl.String, "unit": pl.String})


@dataclass(frozen=True)
class Location:
    file: str
    unit: str  # `line` of a text, `row` of a sheet, or else `record`.
    number: int


class Locator:
    """Reads one file's line numbers no further than it is asked, and so is asked in order."""

    def __init__(self, url: str, numberings: Sequence[Numbering]) -> None:
        self._url, self._ahead = url, pl.DataFrame(schema=FOUND)
        self._numbers = (
            numbers.with_columns(file=pl.lit(each.name), unit=pl.lit(each.unit))
            for each in numberings
            for numbers in each.numbers()
            if numbers.height
        )

    def find(self, positions: pl.Series) -> pl.DataFrame:
        """FOUND, for rising positions. A file that has no lines goes by its records' numbers."""
        asked = positions.cast(pl.Int64).to_frame("position")
        found = [self._ahead.clear()]
        while len(positions):
            found.append(self._ahead.join(asked, "position", "semi"))
            if self._ahead.height and self._ahead["position"][-1] >= positions[-1]:
                break
            if (following := next(self._numbers, None)) is None:
                break
            self._ahead = following
        return asked.join(pl.concat(found), "position", "left", maintain_order="left").with_columns(
            pl.col("line").fill_null(pl.col("position")),
            pl.col("file").fill_null(pl.lit(self._url)),
            pl.col("unit").fill_null(pl.lit("record")),
        )


@dataclass(frozen=True)
class Failures:
    """The first few of each kind. A frame or a table has no lines, and so has none here."""

    rules: list[list[Location]]  # For each rule; none for one that passed.
    misfits: dict[str, list[Location]]
    rejects: list[Location]

    @classmethod
    def of(cls, found: Evaluation, source: Source) -> "Failures":
        rules = [[] if rule.status == "PASS" else rule.first_failures for rule in found.rules]
        groups = [*rules, *found.first_misfits.values(), found.first_rejects]
        located = _located(source, (place for group in groups for place in group))

        def of(places: Iterable[Place]) -> list[Location]:
            return [located[place] for place in places if place in located]

        misfits = {name: of(found.first_misfits[name]) for name in found.misfits}
        return cls(list(map(of, rules)), misfits, of(found.first_rejects))


def _located(source: Source, places: Iterable[Place]) -> dict[Place, Location]:
    """Those in files that are still as they were judged."""
    wanted, located = defaultdict(set), dict[Place, Location]()
    for url, position in places:
        wanted[url].add(position)
    for file in source.files:
        if (url := file.url) in wanted and storage.at(url).stat(url) == file:
            found = Locator(url, source.numberings.get(url, ())).find(
                pl.Series(sorted(wanted[url]))
            )
            located |= {(url, at): Location(name, unit, n) for at, n, name, unit in found.rows()}
    return located
