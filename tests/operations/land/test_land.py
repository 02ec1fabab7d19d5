import base64
import json
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count

import polars as pl
import pytest
from confluent_kafka import Producer
from support.kafka import QUIET, MockKafka, avro, definition, noon, serializer
from support.project import OPEN_GATE
from support.servers import http_server

from dq.lake import Lake
from dq.operations.land import land
from dq.storage.local import LocalStore


@pytest.fixture
def send(project, kafka):
    encode = serializer(project, avro(id="long"))
    return lambda *ids, **options: kafka.send(*(encode({"id": n}) for n in ids), **options)


def landed(project, **options):
    return land(str(project.path), "d", lambda _: None, **options)


def raw_files(project):
    return sorted(project.folder.glob("raw/**/*.parquet"))


def raw_ids(project):
    return sorted(n for file in raw_files(project) for n in pl.read_parquet(file)["id"])


def publish(project):
    landed(project)
    attempts = project.run()
    assert attempts and [a.causes for a in attempts] == [[]] * len(attempts)


def test_records_land_by_their_date_in_the_datasets_zone(project, kafka, send, capsys):
    project.configure(timezone="Pacific/Auckland")  # 13 hours ahead.
    send(1, key=b"\xff", timestamp=noon(1) - 3_600_001)
    send(2, 3, partition=3)
    assert project.dq("land", "d", "--json") == 0
    assert json.loads(capsys.readouterr().out) == {
        "dataset": "d", "records": 3, "undecoded": 0, "skipped": 0, "expired": 0, "files": 2,
        "dates": {"2026-03-01": 1, "2026-03-02": 2},
    }  # fmt: skip
    assert kafka.committed() == [1, 0, 0, 2]
    project.run()
    rows = project.curated().sort("id")
    assert rows.select("dt", "kafka_partition", "kafka_offset", "kafka_key").rows() == [
        ("2026-03-01", 0, 0, b"\xff"),
        ("2026-03-02", 3, 0, None),
        ("2026-03-02", 3, 1, None),
    ]
    assert rows["kafka_timestamp"][1] == datetime(2026, 3, 1, 12, tzinfo=UTC)
    assert project.dq("land", "d") == 0
    assert capsys.readouterr().out == "d: no new records\n"


def test_a_record_with_an_absurd_time_lands_on_the_day_of_landing(project, send):
    send(1, timestamp=2**62)
    before = datetime.now(UTC).date()
    assert before <= min(landed(project).dates) <= datetime.now(UTC).date()


def test_what_cannot_be_decoded_is_quarantined_with_its_bytes(project, kafka, send):
    stream = kafka.stream(unknown_ids="quarantine")
    project.configure(gate=OPEN_GATE, stream=stream)
    send(1)
    bad = [b"\xffs3cret", b"\x03\x00" + bytes(20), None, b""]
    kafka.send(*bad, key=b"k")
    publish(project)
    rows = project.open_rows().sort("kafka_offset")
    assert [text and base64.b64decode(text) for text in rows["_dq_record"]] == [*bad[:3], ""]
    assert rows["kafka_key"].to_list() == ["aw=="] * 4
    reasons = rows["_dq_reasons"].list.first()
    for offset, word in enumerate(["header", "no version of d", "tombstone", "header"], 1):
        assert reasons[offset - 1].startswith(f"partition 0, offset {offset}: ")
        assert word in reasons[offset - 1]
    assert project.curated()["id"].to_list() == [1]


def test_an_undecoded_record_can_be_repaired(project, kafka, send):
    from dq.operations import repair
    from dq.operations.edits import read_edits

    project.configure(gate=OPEN_GATE)
    send(1)
    kafka.send(b"two")
    publish(project)
    assert project.dq("quarantine", "d", "--export", path := project.folder / "fix.csv") == 0
    pl.read_csv(path, infer_schema=False).with_columns(id=pl.lit("2")).write_csv(path)
    lake = Lake(project.dataset)
    repair.store(lake, repair.compare(lake, read_edits(lake, str(path)).rows), "me")
    publish(project)
    assert project.curated().sort("id").select("id", "kafka_offset").rows() == [(1, 0), (2, 1)]


def test_a_date_of_nothing_but_garbage_is_blocked_and_quarantined(project, kafka):
    kafka.send(b"a", b"b")
    assert landed(project).undecoded == 2
    [attempt] = project.run()
    assert (attempt.outcome, project.open_rows().height) == ("blocked", 2)


def test_a_topic_may_end_in_a_transactions_marker(project, kafka):
    project.configure(columns={"kafka_key": "string"})
    encode = serializer(project, avro(id="long"))
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": "t", **QUIET})
    producer.init_transactions(30)
    for number in (1, 2):
        producer.begin_transaction()
        producer.produce(kafka.topic, encode({"id": number}), "k", partition=0, timestamp=noon(1))
        producer.commit_transaction(30)
        publish(project)
    assert project.curated().sort("id").select("kafka_offset", "kafka_key").rows() == [
        (0, "k"),
        (2, "k"),
    ]
    assert kafka.committed()[0] == 4 and len(Lake(project.dataset).registry().versions) == 1


def test_a_skipped_tombstone_is_no_record(project, kafka, send):
    project.configure(stream=kafka.stream(tombstones="skip"))
    kafka.send(None)
    assert [landed(project).skipped for _ in range(2)] == [1, 0]
    assert raw_files(project) == []


def test_equal_records_in_two_files_are_no_copy(project, send):
    for _ in range(2):
        send(1, 1)
        publish(project)
    assert project.curated().height == 4


HISTORIES = {
    "FULL_ALL": [avro(id="int"), avro(id="int", a=("int", 0)), avro(id="int", b=("string", ""))],
    "BACKWARD": [avro(id="int", a="int"), avro(id="long", a="int"), avro(id="long")],
    "FORWARD": [avro(id="long"), avro(id="long", a="int"), avro(id="int", a="int", b="string")],
    "NONE": [avro(id="int", a="int"), avro(id="int", b="string"), avro(id="int", a="string")],
    "DISABLED": [avro(id="int")],
}


@pytest.mark.parametrize("mode", HISTORIES)
def test_every_version_passes_the_gate_which_adds_none(project, kafka, mode):
    project.configure(schema=mode)
    producers, ids = [], count()
    for content in HISTORIES[mode]:
        producers.append((serializer(project, content), content["fields"][1:]))
        for encode, fields in producers:
            record = {f["name"]: "7" if f["type"] == "string" else 7 for f in fields}
            for day in (1, 1 + len(producers)):
                kafka.send(encode(record | {"id": next(ids)}), day=day)
        kafka.send(
            producers[0][0]({f["name"]: 7 for f in producers[0][1]} | {"id": next(ids)}), day=9
        )
        publish(project)
    assert sorted(project.curated()["id"]) == list(range(next(ids)))
    assert len(Lake(project.dataset).registry().versions) == len(producers)


def test_the_gates_own_version_does_not_bind_the_next_producer(project, kafka):
    project.configure(stream=None)  # As in a producer's copy of the project.
    kafka.send(serializer(project, avro(id="int"))({"id": 1}))
    project.configure(stream=kafka.stream(), columns={"id": "long"})
    publish(project)
    assert Lake(project.dataset).registry().versions[1].definition is None
    assert project.dq("schema", "check", "d", definition(project, avro("Other", id="int"))) == 1
    assert serializer(project, avro(id="int", a=("int", 0))).version == 3


def test_an_avro_alias_renames_the_column_for_old_producers_too(project, kafka):
    project.configure(schema="BACKWARD")
    old = serializer(project, avro(mail="string"))
    kafka.send(old({"mail": "a"}))
    publish(project)
    (renamed := avro(email="string"))["fields"][0]["aliases"] = ["mail"]
    kafka.send(serializer(project, renamed)({"email": "b"}), old({"mail": "c"}), day=2)
    publish(project)
    rows = project.curated()
    assert sorted(rows["email"]) == ["a", "b", "c"] and "mail" not in rows


@pytest.mark.parametrize("format", ["delta", "iceberg"])
def test_changes_are_selected_from_a_stream(project, kafka, format):
    select = "coalesce(after.id, before.id) as id, after.mail as mail, op, kafka_offset"
    feed = {"key": "id", "order_by": "kafka_offset", "delete_when": "op = 'd'"}
    project.configure(select=select, gate=OPEN_GATE | {"max_deleted": 1}, format=format, **feed)
    row = avro("Row", id="int", mail="string")
    change = avro(op="string", before=(["null", row], None), after=(["null", "Row"], None))
    encode = serializer(project, change)
    kafka.send(*(encode({"op": "c", "after": {"id": n, "mail": "a"}}) for n in (1, 2)), b"?")
    publish(project)
    row["fields"].append({"name": "age", "type": "int", "default": 0})
    kafka.send(serializer(project, change)({"op": "d", "before": {"id": 1, "mail": "a"}}))
    publish(project)
    assert project.curated().rows() == [(2, "a", "c", 1, "2026-03-01")]
    assert project.open_rows().height == 1


class Killed(BaseException):
    pass


def test_a_kill_at_any_write_neither_loses_nor_doubles(project, kafka, send, monkeypatch):
    project.configure(stream=kafka.stream(batch=2))
    left, seen = [0], {}

    def dying(method):
        def call(*arguments):
            left[0] -= 1
            if left[0] == -1:
                raise Killed
            return method(*arguments)

        return call

    for name in ("write", "create", "delete_folder"):
        monkeypatch.setattr(LocalStore, name, dying(getattr(LocalStore, name)))
    for step in count():
        for day in (1, 2):
            send(2 * step + day, day=day)
        left[0] = step
        try:
            landed(project)
            break
        except Killed:
            assert sum(kafka.committed()) <= len(raw_ids(project))
            seen |= {file: file.stat().st_ino for file in raw_files(project)}
        landed(project)
    assert step == 6 and raw_ids(project) == list(range(1, 2 * step + 3))
    assert {file: file.stat().st_ino for file in seen} == seen
    assert not list(project.folder.glob("lake/landing/d/staged/*"))


def test_racing_landers_land_each_record_once(project, kafka, send):
    project.configure(stream=kafka.stream(batch=3))
    for partition in range(4):
        send(*range(partition, 80, 4), partition=partition, day=1 + partition % 2)
    with ThreadPoolExecutor(3) as pool:
        counts = [done.dates.total() for done in pool.map(landed, [project] * 3)]
    assert raw_ids(project) == list(range(80)) and sum(counts) == 80


@pytest.mark.parametrize("gone, ids", [("raw", [2]), ("lake/landing", [1, 2])])
def test_neither_expired_raw_nor_a_lost_journal_lands_a_record_again(project, send, gone, ids):
    send(1)
    landed(project)
    shutil.rmtree(project.folder / gone)
    send(2)
    landed(project)
    assert raw_ids(project) == ids


@pytest.mark.parametrize("records", [1, 2, 3])
def test_a_topic_that_was_made_anew_is_not_read_from_old_offsets(project, send, capsys, records):
    send(1, 2)
    landed(project)
    other, encode = MockKafka(), serializer(project, avro(id="long"))
    other.send(*(encode({"id": 3 + n}) for n in range(records)), day=2)
    project.configure(stream=other.stream())
    assert project.dq("land", "d") == 2
    assert "`dq land d --new-topic`" in capsys.readouterr().err
    assert [project.dq("land", "d", "--new-topic") for _ in range(2)] == [0, 0]
    assert raw_ids(project) == list(range(1, 3 + records))


def test_records_that_expired_unread_raise_an_alert(project, kafka, send, capsys):
    send(1)
    landed(project)
    for _ in range(8):  # The mock keeps 5 MB.
        kafka.send(b"?" * 900_000)
    with http_server() as inbox:
        project.top["notify"] = [{"webhook": inbox.url}]
        project.configure()
        assert [project.dq("land", "d") for _ in range(2)] == [1, 0]
        [alert] = inbox.json()
    told = 'Kafka deleted 3 offsets of "users" before they were landed, in partition 0 (1 to 3)'
    assert told in alert["detail"]["message"] and told in capsys.readouterr().err


@pytest.mark.parametrize(
    "raw", ["raw/{date:%Y/%m/%d}", "raw/{date}/**", "raw/{date}-*.parquet", "raw/*/{date}/x-*"]
)
def test_the_gate_finds_what_is_landed(project, send, raw):
    project.configure(raw=raw)
    send(1)
    publish(project)
    assert project.curated()["dt"].to_list() == ["2026-03-01"]


MISTAKES = {
    "another format":  ({"raw": "raw/{date}/*.csv"}, "raw/dt={date}/*.parquet"),
    "one file a date": ({"raw": "raw/{date}.parquet"}, "raw/dt={date}/*.parquet"),
    "hours":           ({"raw": "raw/{date:%Y/%m/%d/%H}/*"}, "raw/dt={date}/*.parquet"),
    "only the newest": ({"files": "newest"}, "`files: newest`"),
    "a forced format": ({"raw_format": "csv"}, "`raw_format: csv`"),
    "no stream":       ({"stream": None}, "add `stream:"),
}  # fmt: skip


@pytest.mark.parametrize("settings, message", MISTAKES.values(), ids=list(MISTAKES))
def test_nothing_lands_where_the_gate_would_not_read_it(project, send, capsys, settings, message):
    send(1)
    project.configure(**settings)
    assert project.dq("land", "d") == 2
    assert message in capsys.readouterr().err and not (project.folder / "raw").exists()


def test_with_no_definition_records_stay_in_the_topic(project, kafka, capsys):
    kafka.send(b"\x03\x00" + bytes(17))
    assert project.dq("land", "d") == 2
    assert "dq schema register d" in capsys.readouterr().err and raw_files(project) == []


def test_kafkas_settings_stay_out_of_messages(project, kafka, send, capfd):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = {"bootstrap.servers": f"127.0.0.1:{closed.getsockname()[1]}"}
        for settings, message in [
            ({"security.protocol": "s3cret"}, "refuses security.protocol"),
            ({"sasl.pasword": "s3cret"}, "refuses sasl.pasword"),
            ({"sasl.password": "s3cret${DQ_NOT_SET}"}, "DQ_NOT_SET is not set"),
            ({"sasl.password": "s3cret", **nobody}, "all brokers down"),
        ]:
            stream = kafka.stream(timeout="0.3s")
            project.configure(stream=stream | {"kafka": stream["kafka"] | settings})
            assert project.dq("schema", "show", "d") == 0  # Only landing needs them.
            assert project.dq("land", "d") == 2
            told = "".join(capfd.readouterr())
            assert message in told and "s3cret" not in told


def test_a_lander_that_stalled_past_the_kept_entries_counts_nothing(
    project, kafka, send, monkeypatch
):
    from dq.operations.land import landings

    project.configure(stream=kafka.stream(batch=1))
    send(1, 2, 3, 4)
    commit, rivals = landings.Landings.commit, []

    def after_a_rival(*arguments):
        monkeypatch.setattr(landings.Landings, "commit", commit)
        rivals.append(landed(project))
        return commit(*arguments)

    monkeypatch.setattr(landings, "KEPT_ENTRIES", 2)
    monkeypatch.setattr(landings.Landings, "commit", after_a_rival)
    assert [done.dates.total() for done in (landed(project), *rivals)] == [0, 4]
    assert raw_ids(project) == [1, 2, 3, 4]
