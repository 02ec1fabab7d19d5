"""Write-audit-publish on an Iceberg branch, as a flow."""

from contextlib import suppress
from typing import Any

import httpx
from prefect.states import Completed

from dq.config import load
from dq.config.branch import Branch
from dq.flows import artifacts
from dq.flows.batch import log_deliveries
from dq.flows.definition import flow
from dq.flows.links import key_for, run_url
from dq.flows.states import state_of
from dq.operations.audits import audit_branch


@flow("dq-wap", "wap {table}@{branch}")
def write_audit_publish(
    table: str,
    branch: str,
    rules: str,
    config: str = "dq.yaml",
    references: dict[str, str] | None = None,
    gate: dict[str, float] | None = None,
    composite: str = "column",
) -> Any:
    """Audit a branch that another writer filled: quarantine what fails, and publish the rest.

    Args:
        table: NAMESPACE.TABLE in the project's catalog.
        branch: The branch to audit.
        rules: The rules file, relative to dq.yaml.
        config: The path of dq.yaml.
        references: Paths by alias, relative to dq.yaml.
        gate: Any of min_score, max_quarantined and max_withdrawn.
        composite: How `and` and `or` are judged: column or row.
    """
    settings = {"references": references or {}, "gate": gate or {}, "composite": composite}
    audited = Branch.of(load(config), table, branch, rules=rules, **settings)
    attempt, deliveries = audit_branch(audited, run_url())
    if attempt is None:
        return Completed(name="UpToDate", message="The branch has nothing new.", data=[])
    log_deliveries(deliveries)
    with suppress(httpx.HTTPError):  # A busy server must not fail an audit that is decided.
        artifacts.show_rules(key_for("wap", audited.name, "rules"), attempt.rules)
    return state_of([attempt])
