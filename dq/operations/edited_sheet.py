"""What a repair must know of an edited workbook beyond its cells' text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any

from dq.core.errors import ConfigError
from dq.ingest.options import folded
from dq.operations.backlog import ID
from dq.operations.workbook import DIGITS, meant
from dq.storage import FileInfo

HEAD_ROWS = 20


def no_ids(path: str) -> ConfigError:
    return ConfigError(f"{path}: no {ID} column; start from `dq quarantine --export FILE`")


@dataclass(frozen=True)
class EditedSheet:
    file: FileInfo
    name: str

    @classmethod
    def of(cls, file: FileInfo) -> "EditedSheet":
        """The first sheet that has ids. Others may hold notes."""
        from dq.ingest.formats import xlsx_book

        with xlsx_book.opened(file) as book:
            for sheet in book.worksheets:
                if any(ID in row for row in islice(sheet.iter_rows(values_only=True), HEAD_ROWS)):
                    return cls(file, sheet.title)
        raise no_ids(file.url)

    def meant(
        self, row_id: str, edit: Mapping[str, str | None], exported: Sequence[Mapping[str, Any]]
    ) -> dict[str, str | None]:
        """A row's values, given those that it may have been exported with."""
        values = {n: meant(cell, (each.get(n) for each in exported)) for n, cell in edit.items()}
        for name in (n for n in values if values[n] is None and exported[0].get(n) is not None):
            if (row_id, folded(name)) in self._formulas:
                raise ConfigError(
                    f'{row_id}: its "{name}" is a formula with no result; save the workbook in a'
                    " spreadsheet, or enter the value. Nothing was repaired"
                )
        return values

    def is_text(self, cell: str) -> bool:
        """Whether it was entered as text, and so has its writer's marks and not the format's."""
        return cell in self._texts

    def is_rounded(self, cell: str) -> bool:
        """Whether it is a number that has more digits than a spreadsheet keeps."""
        try:
            return abs(float(cell)) >= 10**DIGITS and not self.is_text(cell)
        except ValueError:
            return False

    @cached_property
    def _texts(self) -> set[str]:
        from dq.ingest.formats import xlsx_book

        with xlsx_book.opened(self.file) as book:
            sheet = book[self.name]
            rows = sheet.iter_rows(values_only=True)
            return {cell.lstrip("'") for row in rows for cell in row if isinstance(cell, str)}

    @cached_property
    def _formulas(self) -> set[tuple[str, str]]:
        """Their rows' ids, and their columns' folded names."""
        from dq.ingest.formats import xlsx_book

        with xlsx_book.opened(self.file, formulas=True) as book:
            sheet = book[self.name]
            rows = dropwhile(lambda row: all(cell.value != ID for cell in row), sheet.iter_rows())
            names = [folded(str(cell.value)) for cell in next(rows, ())]
            named = (dict(zip(names, row, strict=False)) for row in rows)
            return {
                (row[folded(ID)].value, name)
                for row in named
                for name, cell in row.items()
                if cell.data_type == "f" and folded(ID) in row
            }
