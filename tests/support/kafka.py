"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback from inside this process.

It makes a topic of four partitions when one is first named, and keeps 5 MB of each.
"""

import json
from datetime import UTC, datetime

from confluent_kafka import Consumer, Producer, TopicPartition

from dq import serde

QUIET = {"log_level": 0, "enable.metrics.push": False}


def noon(day):
    return int(datetime(2026, 3, day, 12, tzinfo=UTC).timestamp() * 1000)


def avro(name="User", /, **types):
    """A type that is given as `(type, default)` has that default."""
    fields = [
        {
            "name": n,
            **(dict(zip(("type", "default"), t, strict=True)) if type(t) is tuple else {"type": t}),
        }
        for n, t in types.items()
    ]
    return {"type": "record", "name": name, "fields": fields}


def definition(project, content, suffix=".avsc"):
    path = project.folder / f"v{len(list(project.folder.glob('v[0-9]*'))) + 1}{suffix}"
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def serializer(project, content, suffix=".avsc", **options):
    path = definition(project, content, suffix)
    return serde.Serializer("d", path, config=project.path, register=True, **options)


class MockKafka:
    def __init__(self, topic="users"):
        self.topic = topic
        self.producer = Producer({"test.mock.num.brokers": 1, "linger.ms": 1, **QUIET})
        [broker] = self.producer.list_topics(topic, timeout=30).brokers.values()
        assert broker.host == "127.0.0.1"
        self.address = f"{broker.host}:{broker.port}"

    def stream(self, **settings):
        # The mock holds an empty fetch for the whole wait, even if a record comes.
        kafka = {"bootstrap.servers": self.address, "fetch.wait.max.ms": 10}
        return {"kafka": kafka, "topic": self.topic, **settings}

    def send(self, *values, day=1, partition=0, **options):
        for value in values:
            given = {"partition": partition, "timestamp": noon(day), **options}
            self.producer.produce(self.topic, value, **given)
        assert self.producer.flush(30) == 0

    def committed(self, group="dq-d"):
        consumer = Consumer({"bootstrap.servers": self.address, "group.id": group, **QUIET})
        try:
            found = consumer.committed([TopicPartition(self.topic, n) for n in range(4)], 30)
            return [max(each.offset, 0) for each in found]
        finally:
            consumer.close()
