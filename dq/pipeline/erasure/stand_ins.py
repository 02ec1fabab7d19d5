"""What takes the place of a raw file's name, and of its id, where those hold an erased value."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator

from dq.core.partition import Partition

Finder = Callable[[str], list[str]]  # Of the parts of a path that are the values.
STAND_IN = re.compile(r"[~ \x01]?erased-[0-9a-f]{12}$")


def for_name(name: str, in_path: Finder, key: str) -> str:
    """The same for equal names alone."""
    parts = in_path(name)
    return "/".join(_hidden(name, key) if part in parts else part for part in name.split("/"))


def for_ids(
    old: Collection[Partition], known: Iterable[Partition], in_path: Finder, key: str
) -> dict[str, str]:
    """Each keeps its date, its time of arrival and its place in the order, which decides ties."""
    found, ordered, below = {}, sorted({*known, *old}), ""
    for place, at in enumerate(ordered):
        if at in old:
            above = next((later.id for later in ordered[place:] if later not in old), "~")
            head = at.id.removesuffix(at.file)
            last = below.removeprefix(head) if below.startswith(head) else ""
            names = [for_name(at.file, in_path, key), *_just_after(last, _hidden(at.id, key))]
            ids = (head + name for name in names if not in_path(name))
            found[at.id] = next((new for new in ids if below < new < above), head + names[0])
        below = found.get(at.id, at.id)
    return found


def _just_after(name: str, ending: str) -> Iterator[str]:
    """Those that borrow the least of the name come first."""
    for gaps in (("", "~", " "), ("\x01",)):
        yield from (name[:n] + gap + ending for n in range(len(name) + 1) for gap in gaps)


def _hidden(name: str, key: str) -> str:
    digest = hashlib.sha256((key + name).encode(errors="backslashreplace")).hexdigest()
    return f"erased-{digest[:12]}"
