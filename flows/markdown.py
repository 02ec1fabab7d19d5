"""Markdown in which users' text stays text. It has lists, since Prefect's tables cannot wrap."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise

from dq.notify.wording import one_line

LONGEST = 20_000  # No message is this long, but a name could be.
QUOTED = re.compile(r"(?<![^\s(])`([^`]+)`(?![^\s).,;:])")  # As messages quote a setting.
ADDRESS = re.compile(r"://|www\.|@", re.IGNORECASE)  # A link, however it is escaped.
TOO_WIDE = re.compile(r"(?=[^\s-]{36})(?:[^\s-]{1,31},|[^\s-]{32})")
MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)]")


def code(text: object) -> str:
    line = one_line(str(text), LONGEST)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if line else ""


def rule(text: str) -> str:
    """In several spans if a word of it is wider than a phone, as a list of values can be."""
    text = one_line(text, LONGEST)
    cuts = [0, *(found.end() for found in TOO_WIDE.finditer(text)), len(text)]
    return " ".join(code(text[start:end]) for start, end in pairwise(cuts))


def prose(text: str) -> str:
    """A message, with what it quotes in backticks shown as code."""
    parts = QUOTED.split(one_line(text, LONGEST))
    return "".join(code(part) if at % 2 else _words(part) for at, part in enumerate(parts))


def literal(words: object) -> str:
    """With a file's name in it, which may hold anything, and be of any width."""
    line = one_line(str(words), LONGEST)
    return " ".join(rule(word) if TOO_WIDE.search(word) else plain(word) for word in line.split())


def _words(text: str) -> str:
    return " ".join(map(_word, text.split(" ")))


def _word(word: str) -> str:
    is_path = "/" in word and '"' not in word  # It stays whole, to be copied.
    return rule(word) if TOO_WIDE.search(word) and not is_path else plain(word)


def plain(text: str) -> str:
    return code(text) if ADDRESS.search(text) else MARKUP.sub(r"\\\g<0>", text)


def links(urls: Mapping[str, str | None]) -> str:
    return " · ".join(f"[{label}](<{url}>)" for label, url in urls.items() if url)


def item(*lines: str) -> str:
    """One item of a list, on several lines."""
    return "  \n  ".join(filter(None, lines))


def section(title: str, items: Iterable[str]) -> str:
    listed = "\n".join(f"- {each}" for each in items if each)
    return f"### {title}\n\n{listed}" if listed else ""


def page(title: str, *blocks: str) -> str:
    return "\n\n".join(filter(None, [f"## {literal(title)}", *blocks]))
