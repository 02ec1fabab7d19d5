"""Audits a table at rest or an Iceberg branch, and tells people."""

from dq.config.audit import Audit
from dq.config.branch import Branch
from dq.core.partition import Partition
from dq.core.records import Attempt
from dq.lake.ledger.attempts import Ledger
from dq.notify import Delivery, audits, branches
from dq.pipeline import Request, RunContext, decide
from dq.pipeline.targets.at_rest import Acceptance, TableTarget
from dq.storage.iceberg import require_extra


def audit_table(
    audit: Audit,
    partition: Partition,
    accepted: Acceptance | None = None,
    run_url: str | None = None,
) -> tuple[Attempt, list[Delivery]]:
    audit.project.require_routes(audit.name)
    target = TableTarget(audit, RunContext(Request(run_url=run_url)), Ledger(audit), accepted)
    attempt = decide(target, partition)
    return attempt, audits.announce(audit, attempt)


def audit_once(audit: Audit, partition: Partition) -> Attempt:
    """Outside a project: nothing is recorded, and nobody is told."""
    return decide(TableTarget(audit, RunContext(), ledger=None), partition)


def audit_branch(
    branch: Branch, run_url: str | None = None
) -> tuple[Attempt | None, list[Delivery]]:
    """No attempt is made if the branch has nothing new."""
    require_extra("dq wap")
    from dq.pipeline.targets.branch import BranchTarget

    branch.project.require_routes(branch.name)
    target = BranchTarget(branch, RunContext(Request(run_url=run_url)))
    if (partition := target.pending()) is None:
        return None, []
    attempt = decide(target, partition)
    return attempt, branches.announce(branch, attempt)
