"""Lands batch after batch, until the topic is where it ended when the run began."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date

from dq import storage
from dq.config import Dataset
from dq.config.stream import StreamSettings
from dq.core.errors import ConfigError
from dq.ingest.limits import MIB
from dq.ingest.options import folded
from dq.operations.land.destinations import RawPaths
from dq.operations.land.landings import Landing, Landings, Progress
from dq.operations.land.layouts import UNDECODED, Decoded, tables_of
from dq.operations.land.registries import SchemaRegistry, connected
from dq.operations.land.rows import Decoder
from dq.operations.land.topic import Topic, fingerprint, opened

BATCH_BYTES = 32 * MIB
BY_FILE = (
    "a date is gated again whenever it gains a file; with `unit: file`, each file is gated once"
)
BY_OFFSET = (
    "offsets no longer say which record of a key is the newest; set `order_by: [kafka_timestamp, "
    "kafka_offset]` and run `dq rebuild {}`"
)
Warn = Callable[[str], None]


@dataclass
class Landed:
    """What this run wrote."""

    dates: Counter[date] = field(default_factory=Counter)  # Records, undecoded ones included.
    undecoded: int = 0
    skipped: int = 0  # Tombstones.
    expired: int = 0  # Offsets that Kafka deleted before they were landed.
    files: int = 0
    loss: str = ""  # Which offsets expired.
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        days, counts = sorted(self.dates), []
        if days:
            span = f"{days[0]} to {days[-1]}" if days[1:] else days[0]
            records = "record" if self.dates.total() == 1 else "records"
            counts.append(f"landed {self.dates.total():,} {records} of {span}")
        notable = {
            "could not be decoded": self.undecoded,
            "tombstones skipped": self.skipped,
            "expired unread": self.expired,
        }
        counts += [f"{count:,} {what}" for what, count in notable.items() if count]
        return "; ".join(counts) or "no new records"


@dataclass(frozen=True)
class KafkaBatch:
    records: list[Decoded]
    skipped: int
    partitions: dict[int, Progress]  # After it.


def drain(dataset: Dataset, stream: StreamSettings, warn: Warn, new_topic: bool) -> Landed:
    paths = RawPaths(dataset)
    with connected(dataset, stream) as registry, opened(dataset, stream) as topic:
        landed = Lander(dataset, stream, topic, paths, warn).run(registry, new_topic)
    if topic.commit_failure:
        landed.notes.append(topic.commit_failure)
    if landed.files and "given_unit" not in dataset.model_fields_set and dataset.mode != "snapshot":
        landed.notes.append(f"{dataset.place_of()}: {BY_FILE}")
    return landed


class Lander:
    def __init__(
        self, dataset: Dataset, stream: StreamSettings, topic: Topic, paths: RawPaths, warn: Warn
    ) -> None:
        self._dataset, self._stream, self._topic, self._warn = dataset, stream, topic, warn
        self._paths, self._landings, self._landed = paths, Landings(dataset, paths), Landed()
        self._last = self._landings.recovered()

    def run(self, registry: SchemaRegistry | None, new_topic: bool) -> Landed:
        is_by_offset = [*map(folded, self._dataset.order_by[:1])] == ["kafka_offset"]
        disorder = BY_OFFSET.format(self._dataset.name)
        while not self._is_same_topic(spans := self._topic.spans()):
            if not new_topic:
                raise ConfigError(
                    f'{self._dataset.place_of("stream", "topic")}: "{self._stream.topic}" does not '
                    "hold the records that were landed so far: it is another topic, or was made "
                    f"anew. If all its records are new, run `dq land {self._dataset.name} "
                    "--new-topic`"
                )
            if is_by_offset:
                raise ConfigError(
                    f"{self._dataset.place_of('order_by')}: in a new topic, {disorder}"
                )
            self._commit(KafkaBatch([], 0, {}))
        if is_by_offset and 0 < len(self._last.partitions) < len(spans):
            self._landed.notes.append(f"the topic has gained partitions, so {disorder}")
            self._warn(self._landed.notes[-1])
        # Read after the offsets, the lake has the definition of every record before them.
        decoder = Decoder(self._dataset, self._stream, registry)
        self._report_expired(spans)
        # After a rival's batch, the reading starts again from there.
        while not all(map(self._commit, self._batches(spans, decoder))):
            pass
        self._topic.commit(self._last.offsets())
        return self._landed

    def _is_same_topic(self, spans: Mapping[int, range]) -> bool:
        """Each partition's last landed record is read again, if Kafka still has it."""
        done = self._last.partitions
        is_beyond = any(n not in spans or own.next > spans[n].stop for n, own in done.items())
        if is_beyond or (done and self._last.topic != self._stream.topic):
            return False
        lasts = {n: own.last for n, own in done.items() if own.last and own.last[0] in spans[n]}
        again = self._topic.read({n: range(at, at + 1) for n, (at, _) in lasts.items()})
        return all(fingerprint(found) == lasts[n][1] for n, _, found in again if found is not None)

    def _report_expired(self, spans: Mapping[int, range]) -> None:
        if not (done := self._last.offsets()):
            return
        gaps = {n: range(done.get(n, 0), span.start) for n, span in spans.items()}
        if lost := [f"{n} ({gap.start} to {gap.stop - 1})" for n, gap in gaps.items() if gap]:
            self._landed.expired = sum(map(len, gaps.values()))
            self._landed.loss = (
                f'Kafka deleted {self._landed.expired:,} offsets of "{self._stream.topic}" before '
                f"they were landed, in partition {', '.join(lost)}. Have those records sent again, "
                "and land more often or raise the topic's retention"
            )
            self._warn(self._landed.loss)  # Before a commit makes the gap a thing of the past.

    def _batches(self, spans: Mapping[int, range], decoder: Decoder) -> Iterator[KafkaBatch]:
        before, done = self._last.partitions, self._last.offsets()
        nexts = {n: max(done.get(n, 0), span.start) for n, span in spans.items()}
        lasts = {n: own.last for n, own in before.items()}
        wanted = {n: range(nexts[n], span.stop) for n, span in spans.items()}
        records, skipped, size = list[Decoded](), 0, 0

        def batch() -> KafkaBatch:
            decoder.require_proven()
            after = {n: Progress(next=nexts[n], last=lasts.get(n)) for n in spans}
            return KafkaBatch(records, skipped, before | after)

        for number, following, message in self._topic.read(wanted):
            nexts[number] = following
            if message is None:
                continue
            lasts[number] = following - 1, fingerprint(message)
            if not (decoded := decoder.row_of(message)):
                skipped += 1
                continue
            layout, row, weight = decoded
            day = self._paths.date_of(message.timestamp()[1])
            records.append(Decoded(day, layout, row, message))
            size += weight
            if len(records) >= self._stream.batch or size >= BATCH_BYTES:
                yield batch()
                records, skipped, size = [], 0, 0
        if (rest := batch()).partitions != self._last.partitions:
            yield rest

    def _commit(self, batch: KafkaBatch) -> bool:
        """False if a rival landed from the same offsets first."""
        number, token = self._last.number + 1, secrets.token_hex(4)
        # With no order_by, the file with the later name wins a key.
        in_key_order = bool(self._dataset.key and not self._dataset.order_by)
        made = list(tables_of(batch.records, in_key_order))
        digits = len(str(len(made)))
        urls = (
            self._paths.url(day, f"landed-{number:08d}-{token}-{index:0{digits}d}-{layout.name}")
            for index, (day, layout, _) in enumerate(made)
        )
        files = list(map(self._dataset.project.relative, urls))
        own = Landing(
            number=number, topic=self._stream.topic, partitions=batch.partitions, files=files
        )
        is_own = self._landings.commit(own, [table for _, _, table in made])
        self._last = self._landings.settled()
        self._topic.commit(self._last.offsets())
        if is_own and self._last != own:
            # Far behind a rival, it may only have taken the number of an entry that was pruned.
            places = map(self._dataset.project.locate, files)
            is_own = all(storage.at(place).stat(place) for place in places)
        if is_own:
            for day, layout, table in made:
                self._landed.dates[day] += len(table)
                self._landed.undecoded += len(table) if layout is UNDECODED else 0
            self._landed.skipped += batch.skipped
            self._landed.files += len(made)
        return self._last == own
