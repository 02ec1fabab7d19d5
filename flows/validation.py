"""`dq.evaluate` as a task, for flows of your own."""

from typing import Any

from prefect import task

import dq
from dq.core.errors import DqError
from dq.flows import artifacts
from dq.flows.tasks import PLAIN
from dq.notify import wording
from dq.pipeline.criteria import rule_record


class RulesFailed(DqError):
    """A rule that is not `warn` failed. `result` has the rows."""

    def __init__(self, message: str, result: "dq.Result | None" = None) -> None:
        super().__init__(message)
        self.result = result


@task(name="validate", **PLAIN)
def validate(data: Any, rules: "str | dq.Ruleset", strict: bool = True, **options: Any) -> Any:
    """Return `dq.evaluate`'s result, and show each rule's outcome in the run.

    Unless `strict` is off, failed rules fail the task and raise `RulesFailed`.
    """
    try:
        result = dq.evaluate(data, rules, **options)
    except DqError as error:
        raise error from None  # Prefect would log its cause, and a library may quote a cell.
    records = [rule_record(rule) for rule in result.rules]
    artifacts.show_rules(None, records)
    if result.passed or not strict:
        return result
    failed = [record.rule for record in records if record.result != "PASS"]
    why = "; ".join(wording.first_few(failed)) or "some records or values could not be read"
    raise RulesFailed(f"failed: {why}", result)
