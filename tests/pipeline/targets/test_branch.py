"""`dq wap` on a table that pyiceberg writes and reads."""

import itertools
import uuid
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from unittest import mock

import pyarrow as pa
import pytest
from pyiceberg.transforms import DayTransform
from support.faults import Killed, at_write, raising
from support.iceberg import catalog_of, rows_of
from support.prefect_server import prefect_server
from support.project import Project, read_delta
from support.servers import http_server, s3_bucket

from dq.config.branch import Branch
from dq.lake.ledger.attempts import Ledger
from dq.lake.tables.iceberg.draft import Draft

RULE = 'ColumnValues "temperature" between -10 and 50 with threshold > 0.9'
SCHEMA = pa.schema({"id": pa.int64(), "temperature": pa.float64(), "dt": pa.timestamp("us")})


def readings(ids, hot=()):
    rows = [(n, 105.0 if n in hot else 21.5, datetime(2026, 6, 1 + n % 2)) for n in ids]
    return pa.table(list(zip(*rows, strict=True)), SCHEMA)


class Sensors(Project):
    def __init__(self, folder, rules=RULE, top=None, version=2):
        super().__init__(folder, rules, top, format="iceberg")
        self.catalog = catalog_of(self.dataset.project)
        self.catalog.create_namespace("iot")
        table = self.catalog.create_table(
            "iot.rooms", SCHEMA, properties={"format-version": version}
        )
        table.update_spec().add_field("dt", DayTransform(), "day").commit()
        table.append(readings([0]))
        self.fork("b")

    @property
    def table(self):
        return self.catalog.load_table("iot.rooms")

    def fork(self, name, source="main"):
        head = self.table.snapshot_by_name(source).snapshot_id
        self.table.manage_snapshots().create_branch(head, name).commit()

    def write(self, ids, hot=(), branch="b"):
        self.table.append(readings(ids, hot), branch=branch)

    def wap(self, *more, branch="b", table="iot.rooms"):
        return self.dq(
            "wap", table, "--branch", branch, "--rules", self.folder / "rules.dqdl", *more
        )

    def main(self):
        return sorted(rows_of(self.table)["id"])

    def quarantined(self, status="failed"):
        rows = read_delta(f"{self.dataset.lake}/quarantine/iot.rooms")
        return sorted(map(int, rows.filter(_dq_status=status)["id"])) if rows.height else []


def before_the_first_commit(action):
    real, calls = Draft.commit, itertools.count()

    def commit(draft):
        if next(calls) == 0:
            action()
        real(draft)

    return mock.patch.object(Draft, "commit", commit)


@pytest.mark.parametrize("version", [1, 2])
def test_main_never_shows_a_bad_reading_and_keeps_its_own_commits(tmp_path, version):
    rooms = Sensors(tmp_path, version=version)
    rooms.write(range(1, 41), hot=[7, 8])
    rooms.write([100], branch="main")
    assert rooms.main() == [0, 100]
    with before_the_first_commit(lambda: rooms.write([200], branch="main")):
        assert rooms.wap() == 0

    assert rooms.main() == [*range(7), *range(9, 41), 100, 200]
    assert rooms.quarantined() == [7, 8]
    for entry in rooms.table.history():
        assert not rooms.table.scan("temperature > 50", snapshot_id=entry.snapshot_id).count()
    assert rooms.table.scan("dt < '2026-06-02T00:00:00' and id > 30").count() == 7
    branch = Branch.of(rooms.dataset.project, "iot.rooms", "b", rules=["rules.dqdl"])
    [attempts] = Ledger(branch).by_partition().values()
    assert [(a.state, a.rows.published) for a in attempts] == [("abandoned", 0), ("done", 38)]


def test_each_delivery_is_published_once_and_keeps_its_quarantined_rows(tmp_path, capsys):
    rooms = Sensors(tmp_path)
    rooms.write(range(1, 21), hot=[1])
    rooms.fork("later", source="b")
    with before_the_first_commit(lambda: rooms.write([21])):
        assert rooms.wap() == 0
    assert rooms.wap() == 0 and "nothing that main lacks" in capsys.readouterr().out
    rooms.write(range(22, 42), hot=[22])
    assert rooms.wap() == 0
    assert rooms.main() == [0, *range(2, 22), *range(23, 42)]
    assert rooms.quarantined() == [1, 22]
    assert rooms.wap(branch="later") == 0
    assert rooms.main() == [0, *range(2, 22), *range(23, 42)]


def test_a_blocked_branch_is_held_until_it_passes(tmp_path):
    rooms = Sensors(tmp_path)
    rooms.fork("other")
    rooms.write([1, 2], hot=[1])
    rooms.write([50, 51], hot=[50], branch="other")
    assert [rooms.wap(), rooms.wap(branch="other"), rooms.wap()] == [1, 1, 1]
    assert (rooms.main(), rooms.quarantined(), rooms.quarantined("held")) == ([0], [1, 50], [2, 51])
    rooms.write(range(3, 30))
    assert rooms.wap() == 0
    assert rooms.main() == [0, *range(2, 30)]
    assert (rooms.quarantined(), rooms.quarantined("held")) == ([1, 50], [51])
    assert rooms.quarantined("closed") and rooms.dq("maintain", "--older-than", "0s") == 0
    assert (rooms.quarantined(), rooms.quarantined("closed")) == ([1, 50], [])


def test_a_unique_key_that_main_gains_meanwhile_is_not_doubled(tmp_path):
    rooms = Sensors(tmp_path, 'IsUnique "id"')
    rooms.write(range(1, 21))
    with before_the_first_commit(lambda: rooms.write([5], branch="main")):
        assert rooms.wap() == 1
    assert rooms.wap("--min-score", "0") == 0
    assert (rooms.main(), rooms.quarantined()) == (list(range(21)), [5])


def test_a_rewrite_is_published_unless_main_rewrote_the_same_file(tmp_path, capsys):
    rooms = Sensors(tmp_path, RULE + ', RowCountMatch "main" > 0')
    rooms.write([2, 4, 6], branch="main")
    for name in ("x", "y"):
        rooms.fork(name)
        rooms.table.delete("id = 2" if name == "x" else "id = 4", branch=name)
    assert rooms.wap(branch="x") == 1
    assert rooms.wap("--max-withdrawn", "0.5", branch="x") == 0
    assert rooms.wap(branch="y") == 2 and "main has changed since" in capsys.readouterr().err
    assert rooms.main() == [0, 4, 6]


def test_a_bad_update_leaves_the_good_row_on_main(tmp_path):
    rooms = Sensors(tmp_path)
    rooms.write(range(1, 60), branch="main")
    rooms.fork("x")
    rooms.table.overwrite(readings([33], hot=[33]), "id = 33", branch="x")
    assert rooms.wap(branch="x") == 1
    assert (rooms.main(), rooms.quarantined()) == (list(range(60)), [33])
    rooms.table.overwrite(readings([33]), "id = 33", branch="x")
    assert (rooms.wap(branch="x"), rooms.main()) == (0, list(range(60)))


def test_a_run_killed_at_any_write_loses_and_doubles_nothing(tmp_path):
    rooms, good, hot = Sensors(tmp_path), [0], []
    for moment in itertools.count(1, 2):  # Just after each write.
        ids = range(moment * 20 + 1, moment * 20 + 21)
        rooms.write(ids, hot=ids[:1])
        with suppress(Killed), at_write(moment, raising(Killed())) as happened:
            rooms.wap()
        assert rooms.wap() == 0
        good, hot = [*good, *ids[1:]], [*hot, ids[0]]
        assert (rooms.main(), rooms.quarantined()) == (good, hot)
        if not happened:
            break


def test_passing_rows_of_any_type_are_unchanged(tmp_path):
    rooms = Sensors(tmp_path, 'ColumnValues "id" > 0 with threshold > 0.1')
    columns = {
        "id": [0, 1],
        "a b": [Decimal("1.25")] * 2,
        "at": [time(1, 2, 3, 4)] * 2,
        "uuid": pa.array([uuid.UUID(int=5).bytes] * 2, pa.uuid()),
        "map": pa.array([[("k", 1)]] * 2, pa.map_(pa.string(), pa.int32())),
        "nested": [{"xs": [1.5]}] * 2,
    }
    table = rooms.catalog.create_table("iot.odd", pa.table(columns).schema)
    table.append(pa.table(columns).slice(1))
    table.append(pa.table(columns), branch="b")  # A branch that never was part of main.
    assert rooms.wap("--max-quarantined", "1", table="iot.odd") == 0
    first, second = table.refresh().scan().to_arrow().to_pylist()
    assert first == second


@pytest.mark.parametrize(
    "arguments, told",
    [
        ({"branch": "bb"}, 'no branch "bb"; did you mean "b"'),
        ({"branch": "main"}, "name the branch to audit"),
        ({"table": "iot.none"}, 'has no table "iot.none"'),
        ({"table": "rooms"}, "NAMESPACE.TABLE"),
        ({"table": "d"}, "use `dq run d`"),
    ],
)
def test_mistakes(tmp_path, capsys, arguments, told):
    assert Sensors(tmp_path).wap(**arguments) == 2
    assert told in capsys.readouterr().err


def test_on_s3(tmp_path):
    with s3_bucket() as bucket:
        rooms = Sensors(tmp_path, top={"lake": f"{bucket}/lake"})
        rooms.write(range(1, 21), hot=[3])
        assert rooms.wap() == 0
        assert (len(rooms.main()), rooms.quarantined()) == (20, [3])


def test_as_a_flow(tmp_path):
    from dq import flows
    from dq.flows.connection import using

    rooms = Sensors(tmp_path)
    arguments = ("iot.rooms", "b", "rules.dqdl", str(rooms.path))
    with using(f"{prefect_server().url}/api"):
        rooms.write([1], hot=[1])
        assert flows.write_audit_publish(*arguments, return_state=True).name == "Blocked"
        rooms.write(range(2, 21))
        assert flows.write_audit_publish(*arguments, return_state=True).name == "Published"
    assert rooms.main() == [0, *range(2, 21)]


def test_a_blocked_branch_alerts_once_and_recovers(tmp_path):
    with http_server() as inbox:
        sensors = Sensors(tmp_path, top={"notify": [{"webhook": inbox.url}]})
        sensors.write([1, 2], hot=[1])
        sensors.wap(), sensors.wap()
        sensors.write(range(3, 30))
        sensors.wap()
    told = [event["detail"] for event in inbox.json() if event["detail"]["alert"]]
    assert [detail["kind"] for detail in told] == ["alert", "recovery"]
    assert "dq wap iot.rooms --branch b" in told[0]["message"]
