"""The things that tests ask for, as rules. As in SQL, a NULL passes unless it is asked about.

A rule is of a named type where one means the same, and CustomSql otherwise: Glue has both.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dq import sql
from dq.dqdl.literals import date_or_time
from dq.operations.importing import regexes
from dq.operations.importing.imported import Imported, NoEqual
from dq.operations.importing.warehouse_sql import Value, expression, name, number, string
from dq.operations.recommend.dqdl_text import Proposal, listed, quoted

Rules = list[Proposal]
Bounds = Sequence[tuple[str, str]]  # Each an operator and SQL.
ONE_ITEM = "a rule on the items of a list sees one item at a time"


@dataclass(frozen=True)
class Scope:
    """The rows that a test looks at, and whether it only warns."""

    model: Imported
    warns: bool = False
    where: str = ""
    # For the items of a list: what goes before and after a condition, to make it the row's.
    around: tuple[str, str] = ("", "")

    def narrowed(self, condition: str | None) -> "Scope":
        """`condition` is in the warehouse's SQL."""
        return self.only(expression(condition, self.model.dialect)) if condition else self

    def only(self, condition: str) -> "Scope":
        if any(self.around):
            return self._inside(f"not ({condition}) or (", ")")
        return replace(self, where=_both(self.where, condition))

    def items_of(self, value: Value) -> tuple["Scope", Value]:
        """A row fails if any item does."""
        item = "item" + "_" * self.around[0].count("forall(")
        return self._inside(f"forall({value.sql}, {item} -> coalesce(", ", true))"), Value(item)

    def _inside(self, before: str, after: str) -> "Scope":
        return replace(self, around=(self.around[0] + before, after + self.around[1]))

    def complete(self, value: Value) -> Rules:
        if not value.column:
            return self.holds(f"{value.sql} is not null")
        return self._of_rows(f"IsComplete {_text(value.column)}")

    def among(self, value: Value, texts: Sequence[str], negated: bool = False) -> Rules:
        operator = "not in" if negated else "in"
        if not texts:
            raise NoEqual("it lists no values")
        # DQDL would take a list of dates for instants.
        if not value.column or any(date_or_time(t) or not t.isprintable() for t in texts):
            return self.holds(f"{value.sql} {operator} ({', '.join(map(string, texts))})")
        items = [*map(listed, texts), *([] if negated else ["NULL"])]
        return self._of_rows(f"ColumnValues {_text(value.column)} {operator} [{', '.join(items)}]")

    def within(self, value: Value, bounds: Bounds) -> Rules:
        return self._bounded("ColumnValues", value, value.sql, bounds)

    def length(self, value: Value, bounds: Bounds) -> Rules:
        return self._bounded("ColumnLength", value, f"length({value.sql})", bounds)

    def _bounded(self, kind: str, value: Value, measured: str, bounds: Bounds) -> Rules:
        rules = []
        for operator, bound in bounds:
            if value.column and number(bound):
                rule = f"{kind} {_text(value.column)} {operator} {number(bound)}"
                rules += self._of_rows(rule, f"{value.sql} is not null")
            else:
                rules += self.holds(f"{measured} {operator} {bound}")
        return rules

    def matches(self, value: Value, regex: str, negated: bool = False) -> Rules:
        word = "not " if negated else ""
        if not value.column:
            return self.holds(f"{value.sql} {word}rlike {string(regexes.searching(regex))}")
        rule = f"ColumnValues {_text(value.column)} {word}matches {_text(regexes.whole(regex))}"
        return self._of_rows(rule, f"{value.sql} is not null")

    def holds(self, condition: str) -> Rules:
        """A row fails if the condition is false."""
        condition = condition.join(self.around)
        return self._selecting(f"coalesce({condition}, true)", condition)

    def unique(self, values: Sequence[Value], nulls_repeat: bool = False) -> Rules:
        """Across the whole table. Unless `nulls_repeat`, a row with any NULL in them passes."""
        names = [value.column for value in values]
        if (len(values) > 1 or nulls_repeat) and not all(names):
            raise NoEqual("only columns can be unique together, and not expressions")
        key = {each.lower() for each in self.model.key}
        has_key = bool(key) and key <= {each.lower() for each in names}
        present = " and ".join(f"{value.sql} is not null" for value in values)
        if not all(names):
            repeated = f"{self._rows('primary', present)} group by 1 having count(*) > 1"
            rules = self._absent_from(values[0], repeated)
        else:
            rule = f"IsUnique {' '.join(map(_text, names))}"
            rules = self._of_rows(rule, "" if nulls_repeat or has_key else present)
        if has_key:  # Then another partition's row is an older version, and no repeat.
            return rules
        itself = name(self.model.itself())
        if len(values) == 1 and not nulls_repeat:
            return rules + self._absent_from(values[0], self._rows(itself, present))
        if nulls_repeat:  # IsUnique leaves out a row in which all are NULL.
            blank = " and ".join(f"{value.sql} is null" for value in values)
            once = f"(select count(*) {self._rows('primary', blank)}) < 2"
            rules += self._selecting(f"not ({blank}) or {once}", blank)
        same = _paired(values, "<=>" if nulls_repeat else "=", values)
        return rules + self._selecting(
            f"not exists (select 1 {self._rows(f'{itself} o', same)})", present, " p"
        )

    def _absent_from(self, value: Value, rows: str) -> Rules:
        test = f"{value.sql} is null or {value.sql} not in (select {value.sql} {rows})"
        return self._selecting(test, value.sql)

    def found_in(
        self, values: Sequence[Value], table: str | None, fields: Sequence[Value], where: str = ""
    ) -> Rules:
        """A foreign key; to the model itself if there is no `table`.

        ReferentialIntegrity would fail a NULL, and takes no `where`.
        """
        tables = [self.model.other(table)] if table else ["", self.model.itself()]
        theirs, tests = replace(self, where=where), [f"{value.sql} is null" for value in values]
        for alias in (name(each) if each else "primary" for each in tables):
            if len(values) == 1:
                # Unqualified, a column that the other table lacks would be taken for this one's.
                field = f"{alias}.{fields[0].sql}" if fields[0].column else fields[0].sql
                tests.append(f"{values[0].sql} in (select {field} {theirs._rows(alias)})")
            else:
                tests.append(
                    f"exists (select 1 {theirs._rows(f'{alias} o', _paired(fields, '=', values))})"
                )
        read = " and ".join(value.sql for value in values)
        return self._selecting(" or ".join(tests), read, " p" if len(values) > 1 else "")

    def exists(self, value: Value) -> Rules:
        return self._of_partition(f"ColumnExists {_text(value.column)}")

    def row_count(self, conditions: Sequence[str]) -> Rules:
        where = f" where {_text(self.where)}" if self.where else ""
        return [r for each in conditions for r in self._of_partition(f"RowCount {each}{where}")]

    def aggregate(self, selected: str, conditions: Sequence[str]) -> Rules:
        return self.result_of(f"select {selected} {self._rows('primary')}", conditions)

    def result_of(self, query: str, conditions: Sequence[str]) -> Rules:
        rules = (f"CustomSql {_text(query)} {each}" for each in conditions)
        return [proposal for rule in rules for proposal in self._of_partition(rule)]

    def _rows(self, table: str, condition: str = "") -> str:
        if any(self.around):
            raise NoEqual(ONE_ITEM)
        where = _both(self.where, condition)
        return f"from {table}" + (f" where {where}" if where else "")

    def _selecting(self, test: str, about: str, alias: str = "") -> Rules:
        """The rows that pass, by the columns that decide it: those in `about` and in `where`."""
        columns = ", ".join(map(name, sql.columns_of(_both(about, self.where)))) or "*"
        outside = f"not coalesce({self.where}, false) or " if self.where else ""
        query = f"select {columns} from primary{alias} where {outside}{test}"
        return [Proposal(f"CustomSql {_text(query)}", "warn" if self.warns else "quarantine")]

    def _of_rows(self, rule: str, condition: str = "") -> Rules:
        if where := _both(self.where, condition):
            rule += f" where {_text(where)}"
        return [Proposal(rule, "warn" if self.warns else "quarantine")]

    def _of_partition(self, rule: str) -> Rules:
        if any(self.around):
            raise NoEqual(ONE_ITEM)
        return [Proposal(rule, "warn" if self.warns else "block")]


def _both(first: str, second: str) -> str:
    if not (first and second):
        return first or second
    return " and ".join(
        f"({each})" if re.search(r"(?i)\bor\b", each) else each for each in (first, second)
    )


def _paired(theirs: Sequence[Value], operator: str, ours: Sequence[Value]) -> str:
    pairs = zip(theirs, ours, strict=True)
    return " and ".join(f"o.{their.sql} {operator} p.{our.sql}" for their, our in pairs)


def _text(text: str) -> str:
    if re.search(r'(?<!\\)(\\\\)*\\("|\Z)', text):
        raise NoEqual("DQDL cannot spell a backslash at the end of text or before a quote")
    return quoted(text)
