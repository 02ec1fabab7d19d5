"""How each column is typed, and the check that a guess from a sample holds for the rest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from dq.core.errors import DataFault
from dq.ingest import inference
from dq.ingest.advice import type_line
from dq.ingest.name_matching import Column
from dq.ingest.options import CURRENCY
from dq.ingest.raw import Style
from dq.ingest.types import type_label
from dq.ingest.values import convert, json_text
from dq.ingest.values.convert import Converted
from dq.ingest.values.notation import Evidence, Notation
from dq.ingest.values.render import rendered
from dq.ingest.values.survey import maybe_typed, plainly_text, survey

Survey = Mapping[str, Mapping[Style, Evidence]]
SHORT_COLUMN = 20_000  # For fewer values, the calls cost more than the work.
PROBE_VALUES = 500
# Makes a batch count for far more than the sorts seen before it, however few its values.
WEIGHT = 1000


class WrongGuess(Exception):
    """Some values may call for another type or notation. Only a full survey can tell."""


@dataclass(frozen=True)
class Typing:
    columns: Mapping[str, Column]
    given: Mapping[Style, Notation]
    written: Notation  # What is given for CSV.
    # The votes of all columns, for those whose own values do not settle their notation.
    votes: Mapping[Style, Evidence] = field(default_factory=dict)

    @cached_property
    def _dated(self) -> bool:
        return any(column.start.is_temporal() for column in self.columns.values())

    def _given(self, column: Column) -> dict[Style, Notation]:
        # An amount with its currency is text that a person wrote, whatever the format.
        own = self.written if column.spec.format == CURRENCY else None
        return {style: column.given(own or each, self._dated) for style, each in self.given.items()}

    def decided(self, tallies: Survey, complete: bool) -> "Typing":
        """Columns that the survey does not cover, or covers in part, stay open to correction."""
        votes = self._votes(tallies)
        columns = {}
        for name, column in self.columns.items():
            evidence = tallies.get(name, {})
            final = not column.surveyed or (complete and name in tallies)
            seen = None if final else {style: _sorts(found) for style, found in evidence.items()}
            columns[name] = replace(column.decided(evidence, votes, self._given(column)), seen=seen)
        _require_one_date_of_digits(columns, tallies)
        return replace(self, columns=columns, votes=votes)

    def _votes(self, tallies: Survey) -> dict[Style, Evidence]:
        votes: dict[Style, Evidence] = defaultdict(Evidence)
        for evidence in tallies.values():
            for style, found in evidence.items():
                sorts = ("whole", "round", "fraction")
                numbers = max(sum(found[mark, sort] for sort in sorts) for mark in ".,")
                dates = found["date"] + found["midnight"] + found["timestamp"]
                if max(numbers, dates) * 2 > found["values"]:  # Free text has no say.
                    votes[style].update({key: n for key, n in found.items() if key[0] == "vote"})
                    votes[style]["no list"] += found["no list"]
        return dict(votes)

    def survey(self, name: str, text: pl.Series, bare: pl.Series | None, style: Style) -> Evidence:
        column = self.columns[name]
        if column.start.is_nested():
            bare = text.is_not_null()
        return survey(text, bare, self._given(column)[style], column.start)

    def as_text(self, names: Iterable[str]) -> "Typing":
        return replace(
            self, columns={**self.columns, **{n: self.columns[n].as_text() for n in names}}
        )

    def plainly_converted(
        self, columns: Mapping[str, pl.Series], style: Style
    ) -> dict[str, Converted]:
        """Those whose text is all plainly of their type. Short ones are read end to end."""
        alike: dict[tuple[pl.DataType, Notation], dict[str, pl.Series]] = defaultdict(dict)
        for name, text in columns.items():
            column = self.columns[name]
            dtype = column.dtype
            simple = dtype.is_numeric() or dtype.is_temporal() or _is_guessed_text(column)
            if simple and len(text) < SHORT_COLUMN and text.dtype == pl.String:
                alike[dtype, column.notations[style]][name] = text
        found: dict[str, Converted] = {}
        for (dtype, notation), texts in alike.items():
            if len(texts) > 1 and dtype == pl.String:
                found |= _all_words(texts, notation)
            elif len(texts) > 1:
                found |= convert.all_plain(texts, dtype, notation)
        return found

    def converted(
        self, name: str, raw: pl.Series, bare: pl.Series | None, style: Style
    ) -> Converted:
        column = self.columns[name]
        done = self._converted(column, raw, bare, style)
        if column.may_become_text and done.misfits() is not None:
            raise WrongGuess
        return done

    def _converted(
        self, column: Column, raw: pl.Series, bare: pl.Series | None, style: Style
    ) -> Converted:
        if style is not Style.TYPED and raw.dtype != pl.String:  # It stands for its text.
            if json_text.holds(column.dtype, raw.dtype):
                return Converted(raw.cast(column.dtype, strict=False))
            raw = rendered(raw)
        if column.dtype == convert.EACH_TYPE and raw.dtype != column.dtype:
            if style.marks_strings and bare is None:
                bare = raw.is_not_null() & (raw.dtype != pl.String)
            return convert.by_kind(rendered(raw), bare)
        if raw.dtype != pl.String:
            return self._recast(column, raw, style)
        if column.dtype == pl.String:
            if _is_guessed_text(column):
                self._confirm_text(column, raw, bare, style)
            return Converted(raw)
        if bare is not None and column.notations[style].decimal == ",":  # JSON's own is a point.
            raw = raw.str.replace(".", ",", literal=True).zip_with(bare, raw)
        done = convert.from_text(raw, column.dtype, column.notations[style])
        if column.seen is not None:
            self._confirm_type(column, raw, done, bare, style)
        return done

    def _recast(self, column: Column, raw: pl.Series, style: Style) -> Converted:
        if raw.dtype == column.dtype:
            return Converted(raw)
        done = convert.from_typed(raw, column.dtype, column.notations[style])
        if column.declared or column.may_become_text or (misfits := done.misfits()) is None:
            return done
        assert done.text is not None
        text = done.text.gather(misfits)
        if not convert.at_clock_changes(text, column.dtype, column.notations[style]).all():
            raise DataFault(
                f'column "{column.name}": some {type_label(raw.dtype)} values cannot be'
                f" stored as {type_label(column.dtype)} without loss; add"
                f" {type_line(column.name, pl.String())} to keep them, or"
                f" another type to quarantine them{inference.lossy(column.name, raw.dtype)}"
            )
        return done

    def _confirm_text(
        self, column: Column, text: pl.Series, bare: pl.Series | None, style: Style
    ) -> None:
        step = _probe_step(text)
        if plainly_text(probe := text.drop_nulls().gather_every(step), column.notations[style]):
            return
        bare = None if bare is None else bare.filter(text.is_not_null()).gather_every(step)
        found = self.survey(column.name, probe, bare, style)
        if found["values"]:
            found["values"] -= found["values"] // 10  # A probe cannot settle a close call.
            self._confirm(column, found, style)

    def _confirm_type(
        self, column: Column, text: pl.Series, done: Converted, bare: pl.Series | None, style: Style
    ) -> None:
        if column.dtype == pl.Null and text.null_count() < len(text):
            raise WrongGuess
        if (unusual := done.unusual) is None:
            return
        found = self.survey(
            column.name, text.gather(unusual), None if bare is None else bare.gather(unusual), style
        )
        plain = done.values.count() - done.values.gather(unusual).count()
        found.update(dict.fromkeys(["values", *_plain_sorts(column.dtype)], plain))
        self._confirm(column, found, style)

    def _confirm(self, column: Column, found: Evidence, style: Style) -> None:
        """If each batch, taken with the sorts already seen, agrees, then so does the whole."""
        evidence = dict(column.seen or {})
        weighted = Evidence({key: tally * WEIGHT for key, tally in found.items()})
        evidence[style] = evidence.get(style, Evidence()) + weighted
        try:
            again = column.decided(evidence, self.votes, self._given(column))
        except DataFault:
            raise WrongGuess from None
        retold = again.dtype != pl.String and again.notations != column.notations
        if again.dtype != column.dtype or retold:
            raise WrongGuess


def _is_guessed_text(column: Column) -> bool:
    return column.dtype == pl.String and column.seen is not None and column.start == pl.Null


def _probe_step(text: pl.Series) -> int:
    return text.count() // PROBE_VALUES + 1


def _all_words(texts: Mapping[str, pl.Series], notation: Notation) -> dict[str, Converted]:
    """Those with so few doubtful values that no probe could be mostly of them."""
    doubts = maybe_typed(list(texts.values()), notation)
    return {
        name: Converted(text)
        for (name, text), doubtful in zip(texts.items(), doubts, strict=True)
        if doubtful * _probe_step(text) * 2 < text.count()
    }


def _require_one_date_of_digits(columns: Mapping[str, Column], tallies: Survey) -> None:
    """A pattern such as %Y%m%d fits many ids too."""
    names = [
        name
        for name, column in columns.items()
        if column.start == pl.Null and column.dtype.is_temporal()
        if any(
            found[".", "whole"] * 2 > found["values"] for found in tallies.get(name, {}).values()
        )
    ]
    if names[1:]:
        raise DataFault(
            f'columns "{names[0]}" and "{names[1]}" may hold dates or numbers; declare those that'
            f" hold dates, as in {type_line(names[0], columns[names[0]].dtype)}"
        )


def _sorts(found: Evidence) -> Evidence:
    """Which sorts occur, without their numbers."""
    return Evidence(key for key in found if key != "values")


def _plain_sorts(dtype: pl.DataType) -> list[object]:
    if dtype.is_numeric():
        return [(".", "whole"), (",", "whole")]
    return [type_label(dtype).partition("<")[0]]
