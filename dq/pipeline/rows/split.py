"""The engine's sink: sends each batch's rows to staged files, once."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import polars as pl

from dq.core.columns import column
from dq.core.source import Batch, Shard
from dq.engine.keyset import KeySet
from dq.ingest import as_text
from dq.ingest.raw import narrowed
from dq.lake import quarantine
from dq.lake.quarantine import FILE, REASONS, RECORD, ROW, RULES
from dq.lake.shape import Shape
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import DataFile, Files
from dq.lake.tables.verbatim import Footer, JudgedPiece
from dq.lake.versions import DELETE, KEPT, KIND
from dq.pipeline.erasure import scrubbing
from dq.pipeline.erasure.matcher import Erased
from dq.pipeline.raw import copies
from dq.pipeline.rows.derived import deletes_of, original_of, subset, with_misfits_in

ORIGINAL = "_dq_text_"  # Prefixes the original text of rows that repeat a key.
UNRENDERED = "_dq_unrendered"  # Whether a row's values stand in where that text is NULL.
UNPARSED = "Record can be parsed"


class RowVerdicts(Protocol):
    """What the rules said of one batch."""

    @property
    def batch(self) -> Batch: ...
    @property
    def quarantined(self) -> pl.Series: ...
    @property
    def repeated_key(self) -> pl.Series | None: ...
    def failures(self, mask: pl.Series) -> pl.DataFrame: ...


@dataclass(frozen=True)
class Unjudged:
    """A batch that no rule sees: deletes, or rows of a date that is blocked already."""

    batch: Batch
    repeated_key: None = None

    @property
    def quarantined(self) -> pl.Series:
        return pl.repeat(False, self.batch.rows.height, eager=True)

    def failures(self, mask: pl.Series) -> pl.DataFrame:
        none = pl.Series([[]], dtype=pl.List(pl.String)).new_from_index(0, int(mask.sum()))
        return pl.DataFrame({"rules": none, "reasons": none})


@dataclass(frozen=True, eq=False)
class Split:
    """Where the records went."""

    read: Counter[str] = field(default_factory=Counter)  # By file URL.
    passed: Files = ()
    failed: Files = ()
    repeats: Files = ()  # Deletes, and rows that passed but whose key repeats.
    deletes: Files = ()
    failed_keys: Files = ()  # Of a snapshot's failed records.
    unknown_keys: int = 0  # Those of them whose key cannot be read.
    reasons: Counter[str] = field(default_factory=Counter)
    superseded: int = 0
    samples: Sequence[pl.DataFrame] = ()  # To compare the files by.
    unwritten: Sequence[JudgedPiece] = ()  # Passed rows of files that may yet be copied whole.

    @classmethod
    def total(cls, each: Iterable["Split"]) -> "Split":
        parts, read, reasons = list(each), Counter[str](), Counter[str]()
        for part in parts:
            read.update(part.read)
            reasons.update(part.reasons)
        lists: dict[str, Any] = {
            name: [item for part in parts for item in getattr(part, name)]
            for name in (
                "passed",
                "failed",
                "repeats",
                "deletes",
                "failed_keys",
                "samples",
                "unwritten",
            )
        }
        counts: dict[str, Any] = {
            n: sum(getattr(part, n) for part in parts) for n in ("superseded", "unknown_keys")
        }
        return cls(read, reasons=reasons, **lists, **counts)


@dataclass(frozen=True)
class Splitter:
    staging: Staging
    partition: str
    attempt: int
    names: dict[str, str]  # The ledger's name for each file URL.
    shape: Shape | None = None  # Without one, only failures are staged.
    sample_step: int = 0
    is_deleted: KeySet | None = None  # Whether the date has a delete for a key.
    erased: Erased | None = None
    footers: dict[str, Footer] = field(default_factory=dict)  # Of the files that could be copied.

    @property
    def keeps_keys(self) -> bool:
        """Whether a failed record's row would be deleted, unless its key is known."""
        return bool(self.shape and self.shape.strategy.deletes_absent_keys)

    def __call__(self, verdicts: RowVerdicts) -> Split:
        batch = verdicts.batch
        passing, parts = self._without_failures(verdicts)
        if batch.rejects is not None and batch.rejects.height:
            parts.append(self.fail(self._unparsed(batch.rejects, batch.file)))
            parts.append(Split(unknown_keys=batch.rejects.height * self.keeps_keys))
        if shape := self.shape:
            parts += self._keep(batch, passing, verdicts.repeated_key, shape)
            if deletes := deletes_of(batch):
                sound, failures = self._without_failures(Unjudged(deletes))
                needed = deletes.rows.select(map(column, dict.fromkeys(shape.key + shape.order_by)))
                rows = shape.conform(needed.filter(sound)).with_columns(of_kind(DELETE))
                parts += [*failures, self._contending(rows, deletes, sound)]
        return Split.total(parts)

    def _without_failures(self, verdicts: RowVerdicts) -> tuple[pl.Series, list[Split]]:
        """Which rows pass. The others are staged, and all are counted."""
        batch = verdicts.batch
        faults = pl.concat([NO_FAULTS, *misfits(batch), *self._null_keys(batch)])
        failing, parts = verdicts.quarantined, [Split(Counter(batch.records_by_file()))]
        if faults.height:
            failing = failing.clone().scatter(faults["index"].unique().sort(), True)
        if failing.any():
            reasons = with_faults(verdicts.failures(failing), failing, faults)
            parts.append(self.fail(self.originals(batch, failing).hstack(reasons)))
            parts.append(self.keys_failed(batch.rows, failing))
        if self.shape and (unfit := with_misfits_in(batch, self.shape.key).misfits) is not None:
            parts.append(Split(unknown_keys=unfit["index"].n_unique() * self.keeps_keys))
        return ~failing, parts

    def keys_failed(self, rows: pl.DataFrame, failing: pl.Series) -> Split:
        """A snapshot has a record of these keys, so it does not delete them."""
        if not (self.shape and self.keeps_keys):
            return Split()
        keys = rows.select(map(column, self.shape.key)).filter(failing).drop_nulls()
        kept = self.shape.conform(keys).with_columns(of_kind(KEPT)) if keys.height else keys
        return Split(failed_keys=self.staging.write(kept, self.partition))

    def unjudged(self, shard: Shard) -> Split:
        return Split.total(self(Unjudged(batch)) for batch in shard.read())

    def fail(self, rows: pl.DataFrame) -> Split:
        reasons = Counter(dict(rows[RULES].explode().value_counts().iter_rows()))
        return Split(failed=self.stage(rows, "failed"), reasons=reasons)

    def stage(self, rows: pl.DataFrame, status: str) -> list[DataFile]:
        rows = quarantine.entries(scrubbing.without_quotations(rows), status, self.attempt)
        return self.staging.write(rows, self.partition)

    def originals(self, batch: Batch, mask: pl.Series) -> pl.DataFrame:
        """The rows as they came, and where from."""
        if self.erased:
            text = scrubbing.of_parsed(self.erased, subset(batch, mask))
        else:
            text = as_text(original_of(batch), mask)
        return text.hstack(self.places(batch, mask.arg_true()))

    def places(self, batch: Batch, indices: pl.Series) -> pl.DataFrame:
        if batch.files is None:
            names = pl.repeat(self.names[batch.file], len(indices), eager=True)
        else:
            names = batch.files.gather(indices).replace_strict(self.names, return_dtype=pl.String)
        return pl.DataFrame({FILE: names, ROW: batch.numbered().gather(indices)})

    def _keep(
        self, batch: Batch, passing: pl.Series, repeated: pl.Series | None, shape: Shape
    ) -> Iterator[Split]:
        if self.sample_step and (repeated is not None or not shape.key):
            yield Split(samples=[copies.sample(original_of(batch), repeated, self.sample_step)])
        if self.is_deleted:
            deleted = self.is_deleted(batch.rows.select(map(column, shape.key)))
            repeated = deleted if repeated is None else deleted | repeated
        if repeated is not None and (undecided := passing & repeated).any():
            yield self._contending(shape.conform(batch.rows.filter(undecided)), batch, undecided)
            passing = passing & ~repeated
        if self.footers:
            passing, unwritten = self._put_off(batch, passing)
            yield Split(unwritten=unwritten)
        passed = shape.conform(batch.rows.filter(passing))
        yield Split(passed=self.staging.write(passed, self.partition))

    def _put_off(self, batch: Batch, passing: pl.Series) -> tuple[pl.Series, list[JudgedPiece]]:
        """The rows to write now, and the others. After a failed row its file is not put off."""
        at, masks, found = 0, [passing.clear()], list[JudgedPiece]()
        for url, count in batch.records_by_file().items():
            mask, footer, pieces = passing.slice(at, count), self.footers.get(url), None
            if footer and type(batch) is Batch and count and mask.all():
                first = batch.positions if isinstance(batch.positions, int) else batch.positions[at]
                pieces = footer.pieces(batch.rows.slice(at, count), first - 1)
            if pieces is None:
                self.footers.pop(url, None)
            masks.append(mask if pieces is None else ~mask)
            at, found = at + count, [*found, *(pieces or ())]
        return pl.concat(masks), found

    def _contending(self, rows: pl.DataFrame, batch: Batch, mask: pl.Series) -> Split:
        """With their original text, since they may yet be quarantined."""
        if not mask.any():
            return Split()
        assert self.shape
        if self.shape.ranks_by_place:  # They never clash.
            text = self.places(batch, mask.arg_true())
        elif self.erased or self.shape.renames or original_of(batch) is not batch:
            text = self.originals(batch, mask)
        else:  # Few ever clash, so text that the staged values can give is left until then.
            types = {values.name: values.dtype for values in rows if values.name not in batch.text}
            needed = {name for name, dtype in batch.rows.schema.items() if types.get(name) != dtype}
            some = self.originals(replace(batch, rows=narrowed(batch.rows, needed)), mask)
            blank = pl.lit(None, pl.String)
            own = (column(n) if n in needed else blank.alias(n) for n in batch.rows.columns)
            text = some.select(*own, FILE, ROW, pl.lit(True).alias(UNRENDERED))
        text = text.rename(lambda name: ORIGINAL + name)
        return Split(repeats=self.staging.write(rows.hstack(text), self.partition))

    def _null_keys(self, batch: Batch) -> Iterator[pl.DataFrame]:
        if not self.shape:
            return
        roles = dict.fromkeys(self.shape.key, "key") | dict.fromkeys(
            self.shape.order_by, "order_by"
        )
        for name, role in roles.items():
            if batch.rows[name].has_nulls():
                nulls = batch.rows[name].alias("key").is_null().arg_true()
                if batch.misfits is not None:  # NULL only because it did not fit.
                    unfit = batch.misfits.filter(pl.col("column") == name)["index"]
                    nulls = nulls.filter(~nulls.is_in(unfit.implode()))
                yield nulls.to_frame("index").with_columns(
                    rules=pl.lit(f'{role.capitalize()} "{name}" is not NULL'),
                    reasons=pl.lit(f'"{name}" is NULL, and the dataset\'s {role} needs a value'),
                )

    def _unparsed(self, rejects: pl.DataFrame, file: str) -> pl.DataFrame:
        records = rejects.select(
            pl.exclude("position", "text", "reason"),  # What is known of a record even so.
            pl.lit(self.names[file]).alias(FILE),
            pl.col("position").cast(pl.Int64).alias(ROW),
            pl.col("text").alias(RECORD),
            pl.lit([UNPARSED]).alias(RULES),
            pl.concat_list("reason").alias(REASONS),
        )
        return scrubbing.of_unparsed(self.erased, records) if self.erased else records


NO_FAULTS = pl.DataFrame(schema={"index": pl.UInt32, "rules": pl.String, "reasons": pl.String})


def of_kind(kind: int) -> pl.Expr:
    return pl.lit(kind, pl.Int8).alias(KIND)


def misfits(batch: Batch) -> Iterator[pl.DataFrame]:
    if batch.misfits is not None:
        check = pl.format('Column "{}" fits its type', "column")
        check = pl.coalesce("rule", check) if "rule" in batch.misfits else check
        yield batch.misfits.select("index", rules=check, reasons="reason")


def with_faults(failures: pl.DataFrame, failing: pl.Series, faults: pl.DataFrame) -> pl.DataFrame:
    """The failing rows' failures of type and key, and then of rules."""
    if faults.height:
        by_row = faults.group_by("index").agg("rules", "reasons")
        own = (
            failing.arg_true()
            .to_frame("index")
            .join(by_row, "index", "left", maintain_order="left")
        )
        failures = pl.DataFrame(
            own[name].fill_null([]).list.concat(failures[name]) for name in ("rules", "reasons")
        )
    return failures.select(pl.col("rules").alias(RULES), pl.col("reasons").alias(REASONS))
