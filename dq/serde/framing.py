"""Glue's frame: the byte 3, a compression byte, a definition's 16-byte id, and the payload."""

import zlib
from io import BytesIO
from uuid import UUID

from dq.ingest.limits import MAX_RECORD_BYTES, MIB
from dq.serde.errors import BadRecord

PLAIN, ZLIB = b"\x03\x00", b"\x03\x05"
HEADER_BYTES = 18
TOO_LONG = f"its payload, inflated, is over the limit of {MAX_RECORD_BYTES // MIB} MiB"


def compressed(plain: bytes) -> bytes:
    if len(plain) > HEADER_BYTES + MAX_RECORD_BYTES:
        raise BadRecord(f"the record cannot be compressed: {TOO_LONG}")
    return ZLIB + plain[2:HEADER_BYTES] + zlib.compress(plain[HEADER_BYTES:])


def opened(data: bytes) -> tuple[bytes, BytesIO]:
    """The header and the payload that the record would have with no compression."""
    if len(data) < HEADER_BYTES or data[:2] not in (PLAIN, ZLIB):
        raise BadRecord("it does not start with the header of Glue's wire format")
    payload = data[HEADER_BYTES:] if data[:2] == PLAIN else _inflated(data[HEADER_BYTES:])
    return PLAIN + data[2:HEADER_BYTES], BytesIO(payload)


def id_in(header: bytes) -> UUID:
    return UUID(bytes=header[2:])


def _inflated(payload: bytes) -> bytes:
    inflater = zlib.decompressobj()
    try:
        inflated = inflater.decompress(payload, MAX_RECORD_BYTES + 1)
    except zlib.error:
        inflated = b""
    if len(inflated) > MAX_RECORD_BYTES:
        raise BadRecord(TOO_LONG)
    if not inflater.eof or inflater.unused_data:
        raise BadRecord("its zlib payload is damaged or cut off")
    return inflated
