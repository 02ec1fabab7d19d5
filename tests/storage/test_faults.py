"""A store that asks to try again, fails, and loses replies."""

from datetime import date, timedelta

import boto3
import polars as pl
import pytest
from support.project import OPEN_GATE, Project, around, as_partition, read_delta
from support.proxy import LANDED_500, LOST
from support.servers import aws_profile

from dq import pipeline, storage
from dq.cli import main
from dq.core.errors import Conflict, StorageError, unexpected
from dq.lake.ledger import waivers
from dq.lake.tables.delta.delta_table import Delta
from dq.lake.tables.staging import Staging
from dq.lake.tables.table import Change

ONE, TWO = "2026-06-01", "2026-06-02"
FAULTS = [409, LOST, LANDED_500]


def is_swap(request):
    return request.is_swap


def project_in(bucket, folder):
    project = Project(folder, 'ColumnValues "v" > 0', {"lake": bucket}, key=["id"], gate=OPEN_GATE)
    project.deliver(ONE, "id,v\n1,1\n2,1\n3,-1\n")
    return project


@pytest.mark.slow
@pytest.mark.parametrize("fault", [409, LOST])
def test_nothing_is_skipped_or_doubled_when_every_swap_first_fails(s3, tmp_path, fault):
    (bucket, proxy), seen = s3, set()

    def once_each(request):
        if request.is_swap and request.path not in seen:
            seen.add(request.path)
            return fault
        return None

    proxy.fault, project = once_each, project_in(bucket, tmp_path)
    project.deliver(TWO, "id,v\n1,2\n")
    assert [(a.number, a.outcome) for a in project.run()] == [(1, "published")] * 2
    assert project.dq("waive", "d", TWO, "--limit", "min_score", "--reason", "known") == 0

    assert sorted(project.curated().rows()) == [(1, 2, TWO), (2, 1, ONE)]
    assert project.quarantine()["id"].to_list() == ["3"]
    assert read_delta(project.dataset.url_in("versions")).height == 1
    assert len(waivers.journal(project.dataset).entries(as_partition(TWO))) == 1
    assert [len(project.attempts(day)) for day in (ONE, TWO)] == [1, 1]
    assert proxy.injected[fault] == len(seen) >= 11


@pytest.mark.parametrize("fault", FAULTS)
def test_a_rivals_equal_write_is_never_taken_for_ours(s3, fault):
    bucket, proxy = s3
    store, url = storage.at(bucket), bucket + "/claim"
    assert store.create(url, b"equal")
    proxy.fail(fault, is_swap)
    assert not store.create(url, b"equal")

    ours, rival = (Delta(bucket + "/table", "dt") for _ in range(2))
    ours.commit(Change(types={"id": pl.Int64()}))
    assert ours.version == rival.version == 1

    def rival_first(request):
        if request.is_swap:
            proxy.fault = lambda _: None
            rival.commit(Change())
            return fault
        return None

    proxy.fault = rival_first
    with pytest.raises(Conflict):
        ours.commit(Change())
    assert ours.version == 2


@pytest.mark.slow
def test_commits_that_cannot_be_read_back_double_no_row(s3, tmp_path):
    """Each table's commit lands just as the store goes down. Versions may then hold a row twice."""
    (bucket, proxy), hit = s3, {}
    project = project_in(bucket, tmp_path)
    project.run()

    def outage(request):
        table = request.path.partition("/_delta_log/")[0]
        if "/quality/" in table:
            return None
        if request.is_swap and table != request.path and not request.path.endswith("0.json"):
            hit.setdefault(table, [request.path, 0])
        if table in hit and hit[table][0] == request.path and hit[table][1] < 4:
            hit[table][1] += 1  # The write and the read, each with its retry.
            return LOST
        return None

    proxy.fault = outage
    project.deliver(TWO, "id,v\n1,2\n4,-1\n")
    project.run()
    project.run()
    assert [count for _, count in hit.values()] == [4] * 3
    assert sorted(project.curated().rows()) == [(1, 2, TWO), (2, 1, ONE)]
    assert sorted(project.quarantine()["id"]) == ["3", "4"]
    project.deliver(TWO, "id,v\n5,1\n")
    project.run()
    assert sorted(project.curated().rows()) == [(1, 1, ONE), (2, 1, ONE), (5, 1, TWO)]


def test_a_write_that_landed_counts_though_no_reply_ever_came(s3):
    bucket, proxy = s3
    table = Delta(bucket + "/table", "dt")
    table.commit(Change(types={"id": pl.Int64()}))
    proxy.fail(LOST, is_swap, times=99)
    assert storage.at(bucket).create(bucket + "/claim", b"")
    assert table.commit(Change()) == table.version == 2
    table.vacuum(timedelta(days=40))  # It sets the log's retention.
    assert table.version == 3


@pytest.mark.parametrize(
    "fault, cause",
    [
        (500, "500 InternalError: it is overloaded or failing"),
        (503, "503 SlowDown: it is overloaded or failing"),
        (LOST, "the connection to the store failed"),
        ("expired", "400 ExpiredToken: the credentials have expired; renew them"),
        ("moved", "the bucket is in another region"),
    ],
)
def test_every_client_names_the_cause_and_no_token(s3, tmp_path, monkeypatch, capsys, fault, cause):
    bucket, proxy = s3
    monkeypatch.setenv("AWS_SESSION_TOKEN", "s3cret")
    store, table = storage.at(bucket), Delta(bucket + "/table", "dt")
    [file] = Staging(bucket + "/staging").write(pl.DataFrame({"id": [1]}), ONE)
    table.commit(Change([file], types={"id": pl.Int64()}))
    assert table.version == 1

    def breaking():
        proxy.is_expired = lambda _: fault == "expired"
        proxy.region = "eu-west-2" if fault == "moved" else proxy.region
        proxy.fail(fault, times=999)

    def after_listing(request):  # So that the fault meets deltalake.
        if request.kind == "LIST":
            breaking()

    proxy.fault = after_listing
    (rules := tmp_path / "rules.dqdl").write_text("Rules = [ RowCount > 0 ]")
    assert main(["check", table.url, "--rules", str(rules)]) == 2
    said = [capsys.readouterr().err]
    for call in (
        lambda: store.stat(file.url),
        lambda: store.walk(bucket),
        lambda: store.create(bucket + "/claim", b""),
        table.refresh,
        lambda: table.commit(Change()),
    ):
        with pytest.raises(StorageError) as raised:
            call()
        said.append(str(raised.value))
    with pytest.raises(OSError) as raised:
        file.read()
    said.append(unexpected(raised.value))
    assert [s for s in said if not s.startswith(bucket) or cause not in s or "s3cret" in s] == []


@pytest.mark.slow
def test_endless_409s_end_and_say_so(s3, tmp_path):
    bucket, proxy = s3
    project = project_in(bucket, tmp_path)
    project.run()
    for place in ("/attempts/", "/_delta_log/"):
        proxy.fail(409, lambda r, place=place: r.is_swap and place in r.path, times=999)
        assert "409: another write to it was under way" in project.reprocess(ONE).causes[0].message


def test_a_missing_bucket_and_a_denied_write_are_named(s3, tmp_path):
    bucket, proxy = s3
    with pytest.raises(StorageError, match="s3://absent/file: .* no such bucket"):
        storage.at("s3://absent").read("s3://absent/file")
    proxy.kms_key = "alias/lake"
    [attempt] = project_in(bucket, tmp_path).run()
    assert (
        "403 AccessDenied" in (said := attempt.causes[0].message) and "AWS_SSE_KMS_KEY_ID" in said
    )


@pytest.mark.parametrize("form", ["delta", "iceberg"])
def test_tokens_that_expire_in_mid_run_are_renewed(s3, tmp_path, form):
    bucket, proxy = s3
    project = project_in(bucket, tmp_path)
    project.configure(format=form)
    with aws_profile(tmp_path) as issue:
        issue("first", 50)
        project.run()
        project.deliver(TWO, "id,v\n1,2\n")

        def slowly(evaluate):
            evaluated = evaluate()
            issue("second", 3600)
            proxy.is_expired = lambda token: token == "first"
            return evaluated

        attempt = pipeline.gate_date(
            project.dataset, date.fromisoformat(TWO), step=around("evaluate", slowly)
        )
    assert (attempt.number, attempt.outcome, attempt.replaced) == (1, "published", 1)
    assert proxy.injected == {}
    assert {r.headers["x-amz-security-token"] for r in proxy.requests} == {"first", "second"}


def test_a_copy_of_a_raw_file_has_none_of_its_tags(s3, tmp_path):
    """A lifecycle rule that expires raw by its tag would otherwise delete curated."""
    (bucket, proxy), client = s3, boto3.client("s3")
    project = Project(tmp_path, top={"lake": bucket}, raw=bucket + "/raw/dt={date}/*")
    project.deliver(ONE, pl.DataFrame({"id": [1, 2]}), "a.parquet")
    name, store = bucket.removeprefix("s3://"), storage.at(bucket)
    [raw] = store.walk(bucket + "/raw")
    tags = {"TagSet": [{"Key": "expire", "Value": "soon"}]}
    client.put_object_tagging(Bucket=name, Key=storage.split(raw.url)[1], Tagging=tags)
    start = len(proxy.requests)
    project.run()
    assert not [r for r in proxy.requests[start:] if "tagging" in f"{r.query} {r.headers}"]
    [copy] = store.walk(f"{project.dataset.curated_url}/dt={ONE}")
    assert store.read(copy.url) == store.read(raw.url)
    assert client.get_object_tagging(Bucket=name, Key=storage.split(copy.url)[1])["TagSet"] == []
    assert project.curated()["id"].to_list() == [1, 2]


def test_requests_do_not_grow_with_the_dates_and_a_wrong_index_changes_no_answer(s3, tmp_path):
    (bucket, proxy), project = s3, project_in(s3[0], tmp_path)

    def idle():
        with proxy.counting() as counts:
            assert project.dq("run", "d") == 0
        return counts.total()

    project.run()
    idle()  # It notes that the date needs nothing more.
    index, with_one = f"{bucket}/audit/d/index.json.gz", idle()
    old = storage.at(index).read(index)
    for day in range(2, 5):
        project.deliver(f"2026-06-0{day}", f"id,v\n{day}0,1\n")
    project.run()
    assert idle() == with_one <= 20
    for content in (old, b"damaged"):
        storage.at(index).write(index, content)
        assert idle() > with_one and idle() == with_one
    assert [len(project.attempts(f"2026-06-0{day}")) for day in range(1, 5)] == [1] * 4
