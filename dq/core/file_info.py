"""A file in a store, as it was when it was listed."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class FileInfo:
    url: str
    size: int
    modified: datetime
    stamp: str  # Changes whenever the content may have.
