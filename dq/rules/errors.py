"""What can go wrong with one rule. Messages hold no cell values."""

from dq.core.errors import DqError
from dq.dqdl.diagnostics import Span


class RuleError(DqError):
    """The rule cannot run. `about` is the parameter at fault, or its place in the text."""

    def __init__(self, problem: str, hint: str = "", about: str | Span | None = None) -> None:
        super().__init__(
            f"{problem} {hint}".strip() if problem[-1] == "!" else _joined(problem, hint)
        )
        self.problem, self.hint, self.about = problem, hint, about


class Unmet(Exception):
    """The data breaks the rule in a way that leaves it no metric."""


def _joined(problem: str, hint: str) -> str:
    return f"{problem}; {hint}" if hint else problem
