"""Which partition each raw file must be, and which partitions a run must gate, in memory.

A file's place is its date, or None in a folder with no date, and its name. A name such as `23-0`
begins with the file's hour.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from dq.core.partition import Partition


@dataclass(frozen=True)
class Seen:
    """What a finished attempt was made on."""

    outcome: str
    files: dict
    settings: str = ""
    decisions: int = 0  # How many waivers and repairs.
    is_repeat: bool = False  # Of another partition's file.


@dataclass
class Partitions:
    unit: str
    is_dated: bool = True
    same_name: str = "corrects"
    files: dict = field(default_factory=dict)  # By place.
    paths: dict = field(default_factory=dict)  # Below the date's folder, by place.
    latest: dict = field(default_factory=dict)  # What each partition's last attempt has seen.
    standing: dict = field(default_factory=dict)  # And the one that published or retracted it.
    last_files: dict = field(default_factory=dict)  # Even if they have expired since.
    listed: set = field(default_factory=set)  # Partitions and names that may have been scrubbed.

    def note(self, partition, seen):
        self.latest[partition] = seen
        if seen.files:
            self.last_files[partition] = seen.files
        if seen.outcome in ("published", "retracted"):
            self.standing[partition] = seen
        elif seen.outcome == "skipped":
            self.standing.pop(partition, None)

    def published_files(self, partition):
        seen = self.standing.get(partition)
        return seen.files if seen and seen.outcome == "published" else {}

    def on(self, day):
        return {name: file for (dated, name), file in self.files.items() if dated == day}

    def place(self, partition, name):
        return partition.whole if self.is_dated else None, name

    def unit_of(self, day):
        """A date that has hours or files keeps that unit."""
        return next((p.unit for p in self.latest if p.whole == day and p != day), self.unit)

    def divided(self):
        """The files by partition and name."""
        found = defaultdict(dict)
        for day in {day for day, _ in self.files}:
            for name, file in (files := self.on(day)).items():
                found[self._owner(day, name, files) if day else self._arrived(name)][name] = file
        return dict(sorted(found.items()))

    def _owner(self, day, name, present):
        unit, whole = self.unit_of(day), self.standing[day].files if day in self.standing else {}
        if unit == "day" or (unit == "hour" and whole):
            return day
        if unit == "hour":
            return Partition(f"{day}T{name[:2]}")
        had = {p: files for p, files in self.last_files.items() if p.whole == day and p != day}
        had |= {day: whole} if whole else {}
        if named := [partition for partition, files in had.items() if name in files]:
            return min(named)
        # Of equal files that are gone, it is the one whose rows are published.
        for partition in sorted(had, key=lambda p: (not self.published_files(p), p)):
            if any(old not in present and f == present[name] for old, f in had[partition].items()):
                return partition
        first = f"{day}/{self.paths[day, name]}"
        ids = (Partition(first if n == 1 else f"{first}~{n}") for n in count(1))
        return next(partition for partition in ids if partition not in self.latest)

    def _arrived(self, name):
        file = self.files[None, name]
        if own := self._named(name):
            return own
        for partition, files in self.last_files.items():
            [(old_name, old)] = files.items()
            is_moved = old_name != name and (old, old.modified) == (file, file.modified)
            if is_moved and self._named(old_name) != partition:
                return partition
        last = self._last_called(name)
        moment = max(file.modified, last.arrival + timedelta(seconds=1)) if last else file.modified
        moments, path = (moment + timedelta(seconds=n) for n in count()), self.paths[None, name]
        ids = (Partition(f"{each:%Y-%m-%d/@%Y%m%dT%H%M%SZ}/{path}") for each in moments)
        return next(partition for partition in ids if partition not in self.latest)

    def _last_called(self, name):
        now = self.files.get((None, name))
        named = sorted((p for p, files in self.last_files.items() if name in files), reverse=True)
        for partition in named if now else ():
            if self.last_files[partition][name] is now:
                return partition
            if partition.arrival <= now.modified:
                break
        return next(iter(named), None)

    def _named(self, name):
        if not (file := self.files.get((None, name))) or not (last := self._last_called(name)):
            return None
        [old] = (self.published_files(last) or self.last_files[last]).values()
        is_scrubbed = (last, name) in self.listed and not self.published_files(last)
        goes_on = self.same_name != "new" or file.text.startswith(old.text) or is_scrubbed
        return last if goes_on else None

    def as_a_copy(self, partition, files, keyed):
        """The outcome of a file that equals another, or None."""
        if partition.unit != "file":
            return None
        [(name, file)], own = files.items(), self.latest.get(partition)
        if file in self.published_files(partition).values():
            return None
        was_judged = own and file in own.files.values()
        if was_judged and own.outcome == "skipped":
            return "skipped"
        near = [p for p in self.latest if p != partition]
        near = [p for p in near if p.whole == partition.whole or not self.is_dated]
        only_published = was_judged and not own.is_repeat
        equal = [p for p in near if file in self._originals(p, name, only_published)]
        if not equal:
            return None
        later = (p for p in near if p > max(equal))
        may_undo = keyed and any(self.latest[p].outcome in ("published", "blocked") for p in later)
        return "blocked" if may_undo or self.published_files(partition) else "skipped"

    def _originals(self, partition, name, only_published):
        """The files that stand for its rows. Not a copy, nor one that it has handed over."""
        yield from self.published_files(partition).values()
        latest = self.latest[partition]
        if only_published or latest.is_repeat:
            return
        if partition.unit == "day":
            yield from self.standing.get(partition, Seen("", {})).files.values()
        elif latest.outcome == "retracted":
            yield from self.last_files.get(partition, {}).values()
        elif latest.outcome == "blocked" and name not in latest.files:
            yield from latest.files.values()

    def handed_over(self, raw):
        """The blocks of which a file is now another partition's."""
        return [
            partition
            for partition, seen in sorted(self.latest.items())
            if seen.outcome == "blocked"
            and any(self._has_taken(o, raw, partition) for o in raw if o != partition)
        ]

    def _has_taken(self, other, raw, partition):
        """A name that is used again in a folder with no date does not end the block on its rows."""
        own, theirs, seen = raw.get(partition, {}), raw[other], self.latest[partition].files
        if not self.is_dated:
            return not own and theirs == seen
        moved = [file for name, file in own.items() if name not in seen]
        gone = {name: file for name, file in seen.items() if name not in own and file not in moved}
        is_within = partition == other.whole
        return is_within and any(n in theirs or f in theirs.values() for n, f in gone.items())

    def is_delivered_anew(self, partition, now, seen):
        """A change of a file that an erasure listed may only be its scrubbing."""
        new = Counter(now.values()) - Counter(seen.values())
        changed = {name for name, file in now.items() if file in new and seen.get(name) != file}
        return any(name not in seen or (partition, name) not in self.listed for name in changed)
