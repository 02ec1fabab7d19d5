"""What holds for every flow, and for a date that a run tells of without deciding it."""

from prefect.settings import get_current_settings
from support.prefect_server import eventually

from dq import flows
from dq.flows.definition import flow


def test_a_failure_ends_in_a_state_that_quotes_nothing(server):
    @flow("dq-test", "test")
    def fails():
        raise ValueError("a cell")

    state = fails(return_state=True)
    assert (state.name, state.is_failed()) == ("Error", True)
    assert state.message.startswith("unexpected ValueError at") and "a cell" not in state.message


def test_a_flow_runs_without_telemetry(server):
    @flow("dq-test", "test")
    def is_tracked():
        return get_current_settings().cloud.enable_orchestration_telemetry

    assert is_tracked() is False


def test_a_retry_that_changes_nothing_is_still_told(site, server):
    rule = 'ReferentialIntegrity "id" "known.id" > 0.1'
    gate = {"max_quarantined": 1}
    site.configure(f"Rules = [{rule}]", references={"known": "known.csv"}, gate=gate)
    (site.folder / "known.csv").write_text("id\n101\n")
    site.arrive(1)
    [published] = flows.run(site.name, config=site.config)
    (site.folder / "known.csv").write_text("id\n101\n999\n")

    state = flows.run(site.name, config=site.config, return_state=True)

    [retried] = state.result()
    assert (state.name, retried.number) == ("Published", published.number)
    run = {"id": str(state.state_details.flow_run_id)}
    shown = {a["key"].rpartition("-")[2]: a["data"] for a in server.of_run("artifacts", run)}
    assert "the date stays as it was" in shown["summary"]
    verdict = f"{site.name} 2026-06-01 is published"
    chosen = {"flow_run_id": {"any_": [run["id"]]}}
    eventually(
        lambda: [e for e in server.post("logs/filter", logs=chosen) if verdict in e["message"]], 20
    )
