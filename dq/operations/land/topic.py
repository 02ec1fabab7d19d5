"""A Kafka topic, read from given offsets up to where it ended when the reading began."""

import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition
from pydantic import SecretStr

from dq.config import Dataset
from dq.config.document import UNSET
from dq.config.stream import StreamSettings
from dq.core.errors import ConfigError, StorageError

# Landing each record once depends on these, so they overrule the dataset's.
FIXED = {
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    "allow.auto.create.topics": "false",
}
# The client's log can quote its settings, and its metrics are telemetry.
DEFAULTS = {"log_level": "0", "enable.metrics.push": "false"}
Message = Any  # confluent-kafka's.


def fingerprint(message: Message) -> int:
    """Tells a record from one that a later topic of the same name has at its offset."""
    return zlib.crc32(b"%d" % message.timestamp()[1], len(message.value() or b""))


def header_of(message: Message, name: str) -> bytes | None:
    return dict(headers).get(name) if (headers := message.headers()) else None


def revealed(dataset: Dataset, secrets: Mapping[str, SecretStr], *place: str) -> dict[str, str]:
    """`place` is where they stand under `stream:`."""
    given = {name: value.get_secret_value() for name, value in secrets.items()}
    for name, value in given.items():
        if UNSET in value:
            cause = f"the environment variable {value.split(UNSET)[1]} is not set; export it"
            raise ConfigError(f"{dataset.place_of('stream', *place, name)}: {cause}")
    return given


@contextmanager
def opened(dataset: Dataset, stream: StreamSettings) -> Iterator["Topic"]:
    topic = Topic(dataset, stream)
    try:
        yield topic
    except KafkaException as error:
        raise topic.failure(error.args[0]) from None
    finally:
        topic.close()


class Topic:
    def __init__(self, dataset: Dataset, stream: StreamSettings) -> None:
        self._name, self._seconds = stream.topic, stream.timeout.total_seconds()
        self._place, self._trouble = dataset.place_of("stream"), set[str]()
        self.commit_failure = ""
        given = revealed(dataset, stream.kafka, "kafka")
        quiet = {n: v for n, v in DEFAULTS.items() if n != "log_level" or "debug" not in given}
        settings = {"group.id": f"dq-{dataset.name}", **quiet, **given, **FIXED}
        try:
            self._consumer = Consumer({**settings, "error_cb": self._note})
        except (KafkaException, TypeError, ValueError) as error:
            names = [name for name in given if name in str(error)] or ["these settings"]
            raise ConfigError(
                f"{self._place}: librdkafka refuses {', '.join(names)}; check the names, the "
                "values and the files that they name",
                detail=str(error),
            ) from None

    def spans(self) -> dict[int, range]:
        """The offsets that each partition now holds."""
        found = self._consumer.list_topics(self._name, self._seconds).topics[self._name]
        if found.error:
            raise self.failure(found.error)
        spans = {}
        for number in sorted(found.partitions):
            partition = TopicPartition(self._name, number)
            spans[number] = range(*self._consumer.get_watermark_offsets(partition, self._seconds))
        return spans

    def read(self, spans: Mapping[int, range]) -> Iterator[tuple[int, int, Message | None]]:
        """Each record with its partition and the offset after it. A partition ends with None.

        Not every offset has a record: transactions and compaction leave holes.
        """
        ends = {number: span.stop for number, span in spans.items() if span}
        self._consumer.assign([TopicPartition(self._name, n, spans[n].start) for n in ends])
        while ends:
            message = self._next()
            number, offset = message.partition(), message.offset()
            if number not in ends:
                continue
            is_record = not message.error() and offset < ends[number]
            if is_record:
                yield number, offset + 1, message
            if not is_record or offset + 1 == ends[number]:
                self._consumer.incremental_unassign([TopicPartition(self._name, number)])
                yield number, min(offset + is_record, ends.pop(number)), None

    def commit(self, offsets: Mapping[int, int]) -> None:
        """For whoever watches the group's lag. dq goes by the lake's record, not by these."""
        places = [TopicPartition(self._name, *place) for place in offsets.items()]
        if not places or self.commit_failure:  # Each failure can take as long as a timeout.
            return
        try:
            for place in self._consumer.commit(offsets=places, asynchronous=False):
                if place.error:
                    self._without_group(place.error)
        except KafkaException as error:
            self._without_group(error.args[0])

    def close(self) -> None:
        self._consumer.close()

    def failure(self, error: KafkaError) -> StorageError:
        """Only an error's kind is told: its text can quote a setting."""
        self._consumer.poll(0)  # Delivers what went wrong in the background.
        kinds = ", ".join(sorted({_kind(error), *self._trouble}))
        return StorageError(
            f'{self._place}: Kafka failed on topic "{self._name}" ({kinds}); check the topic, the '
            "brokers and the credentials, then run again. `debug: broker` under kafka: shows more",
            detail=error.str(),
        )

    def _next(self) -> Message:
        deadline = time.monotonic() + self._seconds
        while (message := self._consumer.poll(0.5)) is None:
            if time.monotonic() > deadline:
                raise self.failure(KafkaError(KafkaError._TIMED_OUT))
        if (error := message.error()) and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            self._without_group(error)  # Partitions are assigned, so reading needs none.
            return self._next()
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise self.failure(error)
        return message

    def _without_group(self, error: KafkaError) -> None:
        self.commit_failure = (
            f"{self._place}: Kafka did not take the group's offsets ({_kind(error)}), so the lag "
            "that it shows is wrong. The landing does not depend on them; to mend the lag, set a "
            "`group.id` under kafka: that dq may use, and nothing else does"
        )

    def _note(self, error: KafkaError) -> None:
        self._trouble.add(_kind(error))


def _kind(error: KafkaError) -> str:
    return error.name().strip("_").replace("_", " ").lower()
