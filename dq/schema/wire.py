"""How two definitions differ on the wire, where more counts than their columns."""

from collections.abc import Iterator
from dataclasses import dataclass

from dq.schema.definitions.shapes import Parsed


@dataclass(frozen=True)
class WireChange:
    path: str  # Empty for the record itself.
    cause: str
    backward: bool
    forward: bool

    def __str__(self) -> str:
        what = f'"{self.path}"' if self.path else "the record"
        if not self.backward and not self.forward:
            return f"changed {what}: {self.cause}"
        reader, writer = ("old", "new") if self.backward else ("new", "old")
        return f"{reader} readers cannot read {what} from {writer} producers: {self.cause}"


def wire_changes(old: Parsed, new: Parsed) -> Iterator[WireChange]:
    before, after = old.definition.format, new.definition.format
    if before != after:
        yield WireChange("", f"its format goes from {before} to {after}", False, False)
        return
    for path, cause in dict.fromkeys(new.cannot_read(old, is_newer=True)):
        yield WireChange(path, cause, backward=False, forward=True)
    for path, cause in dict.fromkeys(old.cannot_read(new, is_newer=False)):
        yield WireChange(path, cause, backward=True, forward=False)
