"""Write-audit-publish on an Iceberg branch, as a flow."""

from contextlib import suppress
from typing import Any

import httpx
from prefect import flow
from prefect.states import Completed

from dq.config import load
from dq.config.branch import Branch
from dq.errors import DqError
from dq.flows import artifacts
from dq.flows.batch import log_deliveries, run_url
from dq.flows.states import error_state, state_of
from dq.lake.iceberg import require_extra
from dq.notify.branches import announce


@flow(name="dq-wap", flow_run_name="wap {table}@{branch}", persist_result=False)
def write_audit_publish(
    table: str,
    branch: str,
    rules: str,
    config: str = "dq.yaml",
    references: dict[str, str] | None = None,
    gate: dict[str, float] | None = None,
) -> Any:
    """Audit a branch that another writer filled: quarantine what fails, and publish the rest.

    Args:
        table: NAMESPACE.TABLE in the project's catalog.
        branch: The branch to audit.
        rules: The rules file, relative to dq.yaml.
        config: The path of dq.yaml.
        references: Paths by alias, relative to dq.yaml.
        gate: Any of min_score, max_quarantined and max_withdrawn.
    """
    try:
        require_extra("dq-wap")
        from dq.pipeline.wap import gate_branch

        audited = Branch.of(load(config), table, branch, [rules], references, gate)
        attempt = gate_branch(audited, run_url())
    except DqError as error:
        return error_state(error)
    if attempt is None:
        return Completed(name="UpToDate", message="The branch has nothing new.", data=[])
    log_deliveries(announce(audited, attempt))
    with suppress(httpx.HTTPError):  # A busy server must not fail an audit that is decided.
        artifacts.show_rules(artifacts.key_for("wap", audited.name, "rules"), attempt.rules)
    return state_of([attempt])
