"""Mistakes and warnings, each with its place in the text."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dq.core.errors import DqError

Severity = Literal["error", "warning", "note"]
EXCERPT_WIDTH = 120


@dataclass(frozen=True)
class Diagnostic:
    source: str
    line: int
    column: int
    message: str
    hint: str = ""
    severity: Severity = "error"
    excerpt: str = ""
    underline: range = range(1)  # Within the excerpt.

    def __str__(self) -> str:
        kind = "" if self.severity == "error" else f"{self.severity}: "
        gutter = f"  {self.line} "
        carets = " " * self.underline.start + "^" * len(self.underline)
        lines = [
            f"{self.source}:{self.line}:{self.column}: {kind}{self.message}",
            f"{gutter}| {self.excerpt}",
            f"{' ' * len(gutter)}| {carets} {self.hint}".rstrip(),
        ]
        return "\n".join(map(_printable, lines))


@dataclass(frozen=True)
class Span:
    """A stretch of a rules file."""

    source: str = "<rules>"
    document: str = ""
    start: int = 0
    end: int = 0

    def __repr__(self) -> str:
        return f"Span({self.source!r}, {self.start}, {self.end})"

    def error(self, message: str, hint: str = "") -> Diagnostic:
        return self._diagnostic(message, hint, "error")

    def warning(self, message: str, hint: str = "") -> Diagnostic:
        return self._diagnostic(message, hint, "warning")

    def note(self, message: str, hint: str = "") -> Diagnostic:
        """About a rule that may well be right, so it counts against nothing."""
        return self._diagnostic(message, hint, "note")

    def _diagnostic(self, message: str, hint: str, severity: Severity) -> Diagnostic:
        line_start = self.document.rfind("\n", 0, self.start) + 1
        first = max(line_start, self.start - EXCERPT_WIDTH // 2)
        excerpt = self.document[first : first + EXCERPT_WIDTH].partition("\n")[0].rstrip()
        offset = self.start - first
        underline = range(offset, max(offset + 1, min(self.end - first, len(excerpt))))
        line, column = self.document.count("\n", 0, self.start) + 1, self.start - line_start + 1
        return Diagnostic(self.source, line, column, message, hint, severity, excerpt, underline)


class RulesetError(DqError):
    """A ruleset cannot be used. `mistakes` holds every reason, in the order of the text."""

    def __init__(self, mistakes: Iterable[Diagnostic]) -> None:
        self.mistakes = in_text_order(mistakes)
        super().__init__("\n\n".join(map(str, self.mistakes)))

    def __reduce__(self) -> tuple[type, tuple]:
        return RulesetError, (self.mistakes,)


def mistake(span: Span, message: str, hint: str = "") -> RulesetError:
    return RulesetError([span.error(message, hint)])


def in_text_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(diagnostics), key=lambda d: (d.source, d.line, d.column))


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
