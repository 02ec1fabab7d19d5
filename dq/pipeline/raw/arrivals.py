"""Under a pattern with no date, which partition each file is. A new one is dated by its arrival."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from operator import itemgetter
from zoneinfo import ZoneInfo

from dq import storage
from dq.config import Dataset
from dq.core.partition import SECOND, Partition
from dq.core.records import Attempt, FileRecord
from dq.lake.ledger import erasures
from dq.lake.ledger.attempts import Ledger
from dq.lake.ledger.contents import Content, Contents
from dq.lake.ledger.file_names import Namesakes, may_be_one
from dq.lake.ledger.summary import Dated, content_tag, has_come, last_done, last_files, name_tag
from dq.pipeline.raw.listing import below_base
from dq.pipeline.raw.single_files import has_same_base
from dq.pipeline.raw.twins import is_twin
from dq.storage import FileInfo
from dq.storage.local import has_time_of

Raw = dict[Partition, list[FileInfo]]
Known = tuple[Partition, list[Attempt]]


class Arrivals:
    """The ledger's summaries tell which dates to read, so a long history costs nothing."""

    def __init__(
        self, dataset: Dataset, ledger: Ledger, contents: Contents, files: Sequence[FileInfo]
    ) -> None:
        self._dataset, self._ledger, self._contents = dataset, ledger, contents
        self._present = {dataset.project.relative(file.url): file for file in files}
        self._summaries, self._dates = ledger.summaries(), defaultdict[str, list[date]](list)
        for day, summary in self._summaries.items():
            for tag in summary.names.split():
                self._dates[tag].append(day)
        self._tagged = defaultdict[str, list[str]](list)
        for name in self._present:
            self._tagged[name_tag(name)].append(name)
        self._by_name: dict[str, Partition | None] = {}
        self._moved: dict[Partition, str] = {}
        self._names: dict[date, tuple[Namesakes, dict[str, list[Known]]]] = {}

    @cached_property
    def by_date(self) -> dict[date, list[FileInfo]]:
        found = defaultdict(list)
        for tag, names in self._tagged.items():
            for file in map(self._present.__getitem__, names):
                known = self._dates.get(tag)
                found[known[-1] if known else self._modified_on(file)].append(file)
        return dict(found)

    def on(self, day: date) -> Raw:
        """With those that turn out to be of another date."""
        tags = self._summaries[day].names.split() if day in self._summaries else []
        own = map(self._dataset.project.relative, (f.url for f in self.by_date.get(day, ())))
        return self._placed([*own, *(name for tag in tags for name in self._tagged.get(tag, ()))])

    def unknown(self, day: date) -> Raw:
        """Of the files that can be a partition of this date which the ledger does not know them as.

        A known name may have been freed by a move.
        """
        is_reused = self._dataset.same_name == "new"
        return self._placed(
            name
            for tag, names in self._tagged.items()
            for name in names
            if is_reused or tag not in self._dates or self._modified_on(self._present[name]) == day
        )

    def _modified_on(self, file: FileInfo) -> date:
        return file.modified.astimezone(ZoneInfo(self._dataset.timezone)).date()

    def _placed(self, names: Iterable[str]) -> Raw:
        found = {self._partition_of(name): [self._present[name]] for name in sorted(set(names))}
        return {at: files for at, files in found.items() if at}

    def _partition_of(self, name: str) -> Partition | None:
        """None for what a compressor is making of another file."""
        file, dataset = self._present[name], self._dataset
        if own := self._named(name):
            return own
        if self._is_twin(name):
            return None
        if moved := self._moved_from(name):
            return moved
        last = next((at for at, _ in self._namesakes(name)), None)
        after = last.end("UTC") if last and last.arrival else file.modified
        short = below_base(dataset, file)
        new = Partition.arriving(max(file.modified, after), dataset.timezone, short)
        while has_come(self._ledger.on(new.date).get(new, [])):  # That one has been moved away.
            new = Partition.arriving(new.end("UTC"), dataset.timezone, short)
        # A run may have claimed it while it was still being written.
        days = self._dates.get(name_tag(short), ())
        claimed = (
            at
            for at, attempts in self._ledger.on(*days[-1:]).items()
            if at.file == short and not has_come(attempts) and at > (last or Partition(""))
        )
        return next(claimed, new)

    def _namesakes(self, name: str) -> Iterator[Known]:
        """Newest first: the partitions that last had this name, or one that it has replaced."""
        for day in reversed(self._dates.get(name_tag(name), ())):
            if day not in self._names:
                owners = defaultdict(list)
                for at, attempts in self._ledger.on(day).items():
                    for record in last_files(attempts):
                        owners[record.name].append((at, attempts))
                self._names[day] = Namesakes(owners), owners
            kin, by_name = self._names[day]
            free = (other for other in kin.of(name) if other == name or other not in self._present)
            yield from sorted(
                (k for o in free for k in by_name[o]), key=itemgetter(0), reverse=True
            )

    def _last_called(self, name: str) -> Known | None:
        """A file that has lain beside a later namesake stays itself when that one goes."""
        file = self._present[name]
        for at, attempts in self._namesakes(name):
            if own := next((old for old in last_files(attempts) if old.name == name), None):
                if (own.size, own.stamp) == (file.size, file.stamp):
                    return at, attempts
                if not at.arrival or at.arrival <= file.modified:  # Or it may be an earlier one.
                    break
        return next(self._namesakes(name), None)

    def _named(self, name: str) -> Partition | None:
        if name not in self._by_name:
            found = self._last_called(name)
            stays = found and (self._dataset.same_name != "new" or self._continues(name, *found))
            self._by_name[name] = found[0] if found and stays else None
        return self._by_name[name]

    def _continues(self, name: str, partition: Partition, attempts: list[Attempt]) -> bool:
        published, file = last_done(attempts, "published"), self._present[name]
        [*_, old] = published.files if published else last_files(attempts)
        if (old.size, old.stamp) == (file.size, file.stamp):
            return True
        if self._content(name) == self._contents.of(old.sha256):
            return True
        from dq.pipeline.raw import growth

        if growth.has_same_start(file, old):
            return True
        if published:
            return growth.begins_with_rows(self._dataset, self._ledger, file, published)
        return (partition, old.name) in erasures.listed_files(self._dataset)  # It was scrubbed.

    def _is_twin(self, name: str) -> bool:
        others = Namesakes(self._tagged[name_tag(name)]).of(name)[1:]
        known = (self._present[other] for other in others if self._named(other))
        return any(is_twin(self._present[name], file, self._contents) for file in known)

    def _moved_from(self, name: str) -> Partition | None:
        """Without a sign of a move, an equal file may be a change back, or count again."""
        file = self._present[name]
        if not any(summary.contents for summary in self._summaries.values()):
            return None
        content = self._content(name)
        for at, old in with_content(self._ledger, self._contents, content, last_files):
            is_there = any(self._named(n) == at for n in self._tagged.get(name_tag(old.name), ()))
            if is_there or self._moved.get(at, name) != name or not may_be_one(name, old.name):
                continue
            kept_its_time = at.arrival and at.arrival <= file.modified < at.arrival + SECOND
            kept_its_time = kept_its_time or has_time_of(file, old.stamp)  # It had been corrected.
            is_elsewhere = not Namesakes([old.name]).of(name)  # Compression is no move.
            if is_elsewhere and (kept_its_time or has_same_base(name, old.name)):
                self._moved[at] = name
                return at
        return None

    def _content(self, name: str) -> Content:
        found = self._contents.of_file(file := self._present[name])
        storage.release_copies([file])
        return found


def with_rehearsed(ledger: Ledger, *days: date) -> Dated:
    """The partitions of these dates, as a dry run would have left them."""
    found = ledger.on(*sorted(days))
    more = {
        at: [*found.get(at, ()), *new] for at, new in ledger.rehearsed.items() if at.date in days
    }
    return dict(sorted((found | more).items())) if more else found


def with_content(
    ledger: Ledger,
    contents: Contents,
    content: Content,
    files_of: Callable[[Sequence[Attempt]], list[FileRecord]],
    day: date | None = None,
) -> Iterator[tuple[Partition, FileRecord]]:
    """Newest first: the partitions, of this date or of any, that have it among these files."""
    days = [day] if day else []
    if not day:
        tags = [content_tag(checksum) for checksum in contents.forms_of(content)]
        days = [d for d, s in ledger.summaries().items() if any(t in s.contents for t in tags)]
        days += {at.date for at in ledger.rehearsed}
    for at, attempts in reversed(with_rehearsed(ledger, *days).items()):
        records = files_of(attempts)
        if old := next((each for each in records if contents.of(each.sha256) == content), None):
            yield at, old
