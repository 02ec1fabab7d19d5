"""librdkafka's mock cluster, which speaks Kafka's protocol on loopback from inside this process.

It makes a topic of four partitions when one is first named, and keeps 5 MB of each.
"""

import ctypes
import json
from ctypes import c_void_p
from datetime import UTC, datetime

import psutil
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


class RefusingKafka(MockKafka):
    """One that can be told to answer with errors, for which Python's client has no call."""

    OFFSET_COMMIT, FIND_COORDINATOR = 8, 10

    def __init__(self, topic="users"):
        loaded = (part.path for part in psutil.Process().memory_maps())
        self._c = c = ctypes.CDLL(next(path for path in loaded if "librdkafka" in path))
        for name in ("conf_new", "new", "mock_cluster_new"):
            getattr(c, f"rd_kafka_{name}").restype = c_void_p
        c.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p
        settings = c_void_p(c.rd_kafka_conf_new())
        c.rd_kafka_conf_set(settings, b"log_level", b"0", None, 0)
        self._owner = c_void_p(c.rd_kafka_new(0, settings, None, 0))
        self._cluster = c_void_p(c.rd_kafka_mock_cluster_new(self._owner, 1))
        self.topic, self.address = topic, c.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()
        self.producer = Producer({"bootstrap.servers": self.address, "linger.ms": 1, **QUIET})

    def refuse(self, request, error, times=1000):
        errors = (ctypes.c_int * times)(*[error] * times)
        push = self._c.rd_kafka_mock_push_request_errors_array
        push(self._cluster, request, ctypes.c_size_t(times), errors)

    def close(self):
        self._c.rd_kafka_mock_cluster_destroy(self._cluster)
        self._c.rd_kafka_destroy(self._owner)
