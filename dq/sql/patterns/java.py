"""Rewrites a Java regular expression so that no flag or shorthand is left to interpretation."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from dq.core.errors import DqError
from dq.sql.patterns import classes
from dq.sql.patterns.classes import LINE_ENDS

MAX_LENGTH = 20_000
MAX_DEPTH = 40
MAX_REPEATS = 100_000

# What the caller needs: whether the whole value matches, whether a part does, or where.
Use = Literal["whole", "search", "spans"]

_CONTROLS = {"t": 9, "n": 10, "r": 13, "f": 12, "a": 7, "e": 27}
_CODE_POINT = r"x(H{2})|u(H{4})|x\{0*(10H{4}|H{1,5})\}".replace("H", "[0-9a-fA-F]")
_ANY = r"[\x00-\U0010ffff]"


class PatternError(DqError):
    """A regular expression is invalid, cannot be run faithfully, or takes too long."""

    def __init__(self, message: str, detail: str = "") -> None:
        # Polars raises it anew, with a dump of the expression after the message.
        super().__init__(message.partition("\n\nThis error occurred in")[0], detail)


@dataclass(frozen=True)
class Translation:
    text: str
    backtracks: bool
    groups: int
    names: dict[str, int]
    atoms: frozenset[str]  # Its characters, classes and anchors.


@lru_cache(maxsize=4096)
def translate(java: str, use: Use) -> Translation:
    if len(java) > MAX_LENGTH:
        raise PatternError(f"a regex may have at most {MAX_LENGTH:,} characters")
    reader = _Reader(java, use)
    text, _ = reader.alternatives()
    if reader.peek():
        raise reader.error("has a ) that closes nothing")
    return Translation(
        text, reader.backtracks, reader.groups, reader.names, frozenset(reader.atoms)
    )


def quoted(java: str) -> str:
    return f'the regex "{java if len(java) <= 80 else java[:77] + "..."}"'


def _expand_quotes(java: str) -> str:
    def expand(found: re.Match[str]) -> str:
        return found[0] if found[1] is None else "".join(rf"\x{{{ord(c):x}}}" for c in found[1])

    return re.sub(r"\\Q(.*?)(?:\\E|\Z)|\\.", expand, java, flags=re.DOTALL)


class _Reader:
    """Recursive descent. Parts come with their size once their repeats are written out."""

    def __init__(self, java: str, use: Use) -> None:
        self.java, self.use = java, use
        self.text = _expand_quotes(java)
        self.at = self.depth = self.groups = 0
        self.flags: frozenset[str] = frozenset()
        self.names: dict[str, int] = {}
        self.atoms: set[str] = set()
        self.backtracks = False

    def error(self, problem: str) -> PatternError:
        return PatternError(f"{quoted(self.java)} {problem}")

    def take(self, pattern: str) -> re.Match[str] | None:
        found = re.compile(pattern, re.DOTALL | re.ASCII).match(self.text, self.at)
        self.at = found.end() if found else self.at
        return found

    def peek(self) -> str:
        if "x" in self.flags:
            self.take(r"(?:\s|#[^\n\r]*)*")
        return self.text[self.at : self.at + 1]

    def next(self) -> str:
        char = self.peek()
        self.at += 1
        return char

    def descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(f"is nested more than {MAX_DEPTH} deep")

    def slow(self, text: str) -> str:
        self.backtracks = True
        return text

    def alternatives(self) -> tuple[str, int]:
        parts, total = [], 0
        while (char := self.peek()) not in ("", ")"):
            text, size = (self.next(), 0) if char == "|" else self.repeated(*self.atom())
            parts.append(text)
            total += size
        if total > MAX_REPEATS:
            raise self.error(f"repeats more than {MAX_REPEATS:,} times")
        return "".join(parts), total

    def repeated(self, text: str, size: int) -> tuple[str, int]:
        if self.peek() not in ("*", "+", "?", "{") or not text:
            return text, size
        found = self.take(r"([*+?]|\{(\d{1,9})(?:,(\d{0,9}))?\})([?+]?)")
        if not found or (found[3] and int(found[3]) < int(found[2])):
            raise self.error(r"has a bad count in braces: write {2}, {2,5}, or \{ for a brace")
        self.backtracks |= found[4] == "+"
        return f"(?:{text}){found[0]}", size * max(int(found[2] or 1), 1)

    def atom(self) -> tuple[str, int]:
        match char := self.next():
            case "(":
                return self.group()
            case "*" | "+" | "?" | "{":
                raise self.error(rf"has a {char} with nothing to repeat: write \{char} for itself")
            case "[":
                text = self.bracket()
            case ".":
                text = _ANY if "s" in self.flags else f"[^{self.line_ends()}]"
            case "^":
                text = self.line_start() if "m" in self.flags else r"\A"
            case "$":
                text = self.line_end() if "m" in self.flags else self.input_end()
            case "\\":
                text = self.assertion() or self.named_class() or self.character(self.escaped())
            case _:
                text = self.character(ord(char))
        self.atoms.add(text)
        return text, 1

    def character(self, code: int) -> str:
        members = classes.span(code, code, self.flags)
        return f"[{members}]" if "i" in self.flags else members

    def line_ends(self) -> str:
        return r"\n" if "d" in self.flags else LINE_ENDS

    def outside_crlf(self) -> str:
        return "" if "d" in self.flags else r"(?!(?<=\r)\n)"

    def line_start(self) -> str:
        return self.slow(rf"(?<![^{self.line_ends()}]){self.outside_crlf()}(?!\z)")

    def line_end(self) -> str:
        return self.slow(rf"(?![^{self.line_ends()}]){self.outside_crlf()}")

    def input_end(self) -> str:
        """Java's `$` also holds before a last line break."""
        ending = r"\n?\z" if "d" in self.flags else rf"(?:\r\n|[{LINE_ENDS}])?\z"
        if self.depth == 0 and self.peek() in ("", "|") and self.use != "spans":
            return r"\z" if self.use == "whole" else ending
        return self.slow(f"(?={ending}){self.outside_crlf()}")

    def group(self) -> tuple[str, int]:
        outer = self.flags
        if found := self.take(r"\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])"):
            self.flags = self.flags.union(found[1]).difference(found[2] or "")
            if found[3] == ")":
                return "", 0
            opening = "(?:"
        elif found := self.take(r"\?(?:<?[=!]|>)"):
            opening = self.slow(f"({found[0]}")
        else:
            opening = self.capture()
        self.descend()
        text, size = self.alternatives()
        if self.next() != ")":
            raise self.error("has a ( that is never closed")
        self.flags, self.depth = outer, self.depth - 1
        return f"{opening}{text})", size + 1

    def capture(self) -> str:
        self.groups += 1
        if found := self.take(r"\?<([a-zA-Z][a-zA-Z0-9]*)>"):
            if self.names.setdefault(found[1], self.groups) != self.groups:
                raise self.error(f"names two groups {found[1]}")
        elif self.peek() == "?":
            raise self.error("has a kind of group that Java lacks; a named one is (?<name>...)")
        return "("

    def assertion(self) -> str | None:
        """An escape that is not one character: an anchor, a boundary or a backreference."""
        if found := self.take(r"k<(\w+)>"):
            return self.backreference(self.names.get(found[1], 0))
        if found := self.take("[1-9]"):
            number = found[0]
            while self.peek().isdecimal() and int(number + self.peek()) <= self.groups:
                number += self.next()
            return self.backreference(int(number))
        if not (found := self.take("[AzZbBRX]")):
            return None
        word = classes.shorthand("w", self.flags) if "U" in self.flags else r"[\p{L}\p{Nd}\p{Mn}_]"
        match found[0]:
            case "Z":
                return self.input_end()
            case "b":
                return self.slow(f"(?:(?<={word})(?!{word})|(?<!{word})(?={word}))")
            case "B":
                return self.slow(f"(?:(?<={word})(?={word})|(?<!{word})(?!{word}))")
            case "R":
                return rf"(?:\r\n|{classes.shorthand('v', self.flags)})"
            case "X":
                return self.slow(r"\X")
        return "\\" + found[0]

    def backreference(self, number: int) -> str:
        if not 0 < number <= self.groups:
            raise self.error("refers to a group that is not defined before it")
        return self.slow(rf"(?i-f:\g<{number}>)" if "i" in self.flags else rf"\g<{number}>")

    def named_class(self) -> str | None:
        if found := self.take("[dDwWsShHvV]"):
            return classes.shorthand(found[0], self.flags)
        if not (found := self.take(r"([pP])(?:\{([^}]*)\}|(\w))")):
            return None
        if not (members := classes.named(found[2] or found[3] or "", self.flags)):
            raise self.error(rf"has an unknown class \{found[0]}")
        return f"[^{members}]" if found[1] == "P" else f"[{members}]"

    def escaped(self) -> int:
        """The character that an escape stands for."""
        if found := self.take(r"(?i)u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})"):
            return ord(bytes.fromhex(found[1] + found[2]).decode("utf-16-be"))
        if found := self.take(_CODE_POINT):
            return int(found[1] or found[2] or found[3], 16)
        if found := self.take("0([0-3][0-7]{2}|[0-7]{1,2})"):
            return int(found[1], 8)
        if found := self.take("c(.)"):
            return ord(found[1]) ^ 64
        if found := self.take("[tnrfae]|[^a-zA-Z0-9]"):
            return _CONTROLS.get(found[0], ord(found[0]))
        raise self.error(f"has an unsupported escape \\{self.peek()}")

    def bracket(self) -> str:
        self.descend()
        negated = self.take(r"\^")
        operands = [""]
        while self.peek() != "]" or operands == [""]:
            if self.take("&&"):
                operands.append("")
            else:
                operands[-1] += self.member()
        self.at, self.depth = self.at + 1, self.depth - 1
        if not (kept := [operand for operand in operands if operand]):
            raise self.error("has an empty class")
        members = kept[0] if len(kept) == 1 else "&&".join(f"[{operand}]" for operand in kept)
        return f"[^{members}]" if negated else f"[{members}]"

    def member(self) -> str:
        char = self.next()
        if char == "[":
            return self.bracket()
        if char == "\\" and (named := self.named_class()):
            return named
        low = high = self.code(char)
        if self.take(r"-(?![\[\]])"):
            high = self.code(self.next())
        if high < low:
            raise self.error("has a range that runs backwards")
        return classes.span(low, high, self.flags)

    def code(self, char: str) -> int:
        if not char:
            raise self.error("has a [ that is never closed")
        return self.escaped() if char == "\\" else ord(char)
