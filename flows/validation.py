"""`dq.evaluate` as a task, for flows of your own."""

from typing import Any

from prefect import task

import dq
from dq.api.result import RulesFailed
from dq.core.errors import DqError
from dq.flows import artifacts
from dq.flows.tasks import PLAIN
from dq.pipeline.criteria import rule_record

__all__ = ["RulesFailed", "validate"]


@task(name="validate", **PLAIN)
def validate(data: Any, rules: "str | dq.Ruleset", strict: bool = True, **options: Any) -> Any:
    """Return `dq.evaluate`'s result, and show each rule's outcome in the run.

    Unless `strict` is off, failed rules fail the task and raise `RulesFailed`.
    """
    try:
        result = dq.evaluate(data, rules, **options)
    except DqError as error:
        raise error from None  # Prefect would log its cause, and a library may quote a cell.
    artifacts.show_rules(None, [rule_record(rule) for rule in result.rules])
    if strict:
        result.raise_for_failures()
    return result
