"""What a repair must know of an edited workbook beyond its cells' text."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from dq.operations.backlog import ID
from dq.operations.workbook import DIGITS
from dq.storage import FileInfo

HEAD_ROWS = 20


@dataclass(frozen=True)
class EditedSheet:
    file: FileInfo
    name: str | None

    @classmethod
    def of(cls, file: FileInfo) -> "EditedSheet":
        """The first sheet that has ids. Others may hold notes."""
        from dq.ingest.formats import xlsx

        with xlsx.opened(file) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                if any(ID in row for row in islice(sheet.iter_rows(values_only=True), HEAD_ROWS)):
                    return cls(file, sheet.title)
        return cls(file, None)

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
        from dq.ingest.formats import xlsx

        with xlsx.opened(self.file) as book:
            (sheet := book[self.name]).reset_dimensions()
            rows = sheet.iter_rows(values_only=True)
            return {cell.lstrip("'") for row in rows for cell in row if isinstance(cell, str)}
