"""An Excel workbook, opened so that nothing of its sheets is parsed until it is asked for."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import IO, Any

from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS
from openpyxl.xml.functions import iterparse

from dq.core.errors import DataFault, DqError, UnreadableFile
from dq.ingest import limits
from dq.ingest.files.archives import stored_bytes
from dq.ingest.files.suffixes import unsupported
from dq.storage import FileInfo

# They are about styles and extensions, which do not bear on values.
warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")


class _SharedStrings:
    """Parsed as far as cells ask. openpyxl's own drop every `x005F_`, which marks plain text."""

    def __init__(self, archive: zipfile.ZipFile, path: str | None) -> None:
        self.path, self._known, self._rest = path, list[str](), self._parsed(archive, path)

    def __getitem__(self, index: int) -> str:
        self._known += islice(self._rest, max(index + 1 - len(self._known), 0))
        return self._known[index]

    @staticmethod
    def _parsed(archive: zipfile.ZipFile, path: str | None) -> Iterator[str]:
        with archive.open(path or "") as source:
            for _, node in iterparse(source):
                if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                    yield Text.from_tree(node).content
                    node.clear()


class _Sheet(ReadOnlyWorksheet):
    def _get_size(self) -> None:
        """Writers often state it wrongly, which would cut the table short."""


class _Workbook(ExcelReader):
    def read_strings(self) -> None:
        part = self.package.find(SHARED_STRINGS)
        self.shared_strings = _SharedStrings(self.archive, part and part.PartName[1:])

    def read_worksheets(self) -> None:
        for entry, part in self.parser.find_sheets():
            if part.target in self.valid_files:
                sheet = _Sheet(self.wb, entry.name, part.target, self.shared_strings)
                sheet.sheet_state = entry.state
                self.wb._sheets.append(sheet)


@contextmanager
def opened(file: FileInfo, formulas: bool = False) -> Iterator[Any]:
    """openpyxl's workbook, with `formulas` or else the values that they last had."""
    with stored_bytes(file) as stream:
        try:
            _check_kind(file.url, stream)
            reader = _Workbook(stream, read_only=True, data_only=not formulas)
            reader.read()
            with closing(reader.wb) as book:
                yield book
        except DqError:
            raise
        except Exception as error:  # openpyxl passes on whatever its parsers raise.
            message = f"{file.url}: it cannot be read as an xlsx workbook"
            raise UnreadableFile(
                f"{message}; it may be cut off or of another format", str(error)
            ) from None


def _check_kind(url: str, stream: IO[bytes]) -> None:
    fix = "save it as an ordinary .xlsx workbook"
    if stream.read(4) == b"\xd0\xcf\x11\xe0":
        raise unsupported(url, "an encrypted or Excel 97 workbook is", fix)
    with zipfile.ZipFile(stream) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
            most = limits.MAX_WORKBOOK_BYTES // limits.MIB
            raise DataFault(f"{url}: unzipped, it is past the limit of {most} MiB; export a CSV")
        with archive.open("_rels/.rels") as relations:
            if re.search(rb"purl\.oclc\.org/ooxml|workbook\.bin", relations.read(limits.MIB)):
                raise unsupported(url, "a Strict Open XML or binary workbook is", fix)
