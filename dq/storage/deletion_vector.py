"""Delta's deletion vectors: the rows of a Parquet file that its table no longer has."""

import base64
import struct
import uuid
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import polars as pl
from pyroaring import BitMap64

from dq import storage
from dq.core.errors import NotFound, StorageError
from dq.storage.delta_uri import located

Descriptor = Mapping[str, Any]  # As in the log.
FILE_PREFIX = "deletion_vector_"
FILE_VERSION, MAGIC = b"\x01", struct.pack("<I", 1681511377)
UUID_LETTERS = 20
# Z85 is Base85 with its letters in another order.
Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
B85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"


class DamagedVector(StorageError):
    pass


@dataclass(frozen=True)
class Vector:
    """It is in a file, or else in `content`. It never changes, and is read only on need."""

    rows: int
    content: bytes = field(default=b"", repr=False)
    url: str | None = None
    offset: int = 0

    @classmethod
    def of(cls, positions: pl.Series) -> "Vector":
        bitmap = BitMap64(positions.to_list())
        bitmap.run_optimize()
        return cls(len(bitmap), MAGIC + bitmap.serialize())

    @classmethod
    def described(cls, table: str, descriptor: Descriptor) -> "Vector":
        kind, text = descriptor["storageType"], descriptor["pathOrInlineDv"]
        if kind == "i":
            return cls(descriptor["cardinality"], _decoded(text)[: descriptor["sizeInBytes"]])
        if kind == "u":
            folder, name = text[:-UUID_LETTERS], uuid.UUID(bytes=_decoded(text[-UUID_LETTERS:]))
            url = storage.join(table, *filter(None, [folder]), _file_name(name))
        else:
            url = located(table, text)
        # The first vector of a file follows its version.
        return cls(descriptor["cardinality"], url=url, offset=descriptor.get("offset") or 1)

    @cached_property
    def positions(self) -> pl.Series:
        """In order, from 0."""
        try:
            content = self._content()
            found = BitMap64.deserialize(content[len(MAGIC) :])
            if content.startswith(MAGIC) and len(found) == self.rows:
                return pl.Series(list(found), dtype=pl.UInt32)
        except (NotFound, ValueError, IndexError, struct.error):
            pass
        raise DamagedVector(
            f"{self.url or 'an inline deletion vector'}: missing or damaged; restore it from a "
            "backup, or if it is curated's, use `dq rebuild`"
        )

    def _content(self) -> bytes:
        if not self.url:
            return self.content
        whole = storage.at(self.url).read(self.url)
        [size] = struct.unpack_from(">I", whole, self.offset)
        content, checksum = struct.unpack_from(f">{size}sI", whole, self.offset + 4)
        if not whole.startswith(FILE_VERSION) or zlib.crc32(content) != checksum:
            raise ValueError
        return content

    def written_to(self, table: str) -> Descriptor:
        """In a file of its own at the table's root, which is the form that most readers know."""
        content, name = self._content(), uuid.uuid4()
        framed = struct.pack(f">I{len(content)}sI", len(content), content, zlib.crc32(content))
        storage.at(table).write(storage.join(table, _file_name(name)), FILE_VERSION + framed)
        letters = base64.b85encode(name.bytes).decode().translate(str.maketrans(B85, Z85))
        return {
            "storageType": "u",
            "pathOrInlineDv": letters,
            "offset": len(FILE_VERSION),
            "sizeInBytes": len(content),
            "cardinality": self.rows,
        }

    def in_file(self, positions: pl.Series) -> pl.Series:
        """Where in the file these positions among its remaining rows are."""
        remaining_before = self.positions - pl.int_range(self.rows, dtype=pl.UInt32, eager=True)
        return positions + remaining_before.search_sorted(positions, "right")


def _decoded(letters: str) -> bytes:
    return base64.b85decode(letters.translate(str.maketrans(Z85, B85)))


def _file_name(name: uuid.UUID) -> str:
    return f"{FILE_PREFIX}{name}.bin"
