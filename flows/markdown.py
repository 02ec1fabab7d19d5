"""Markdown in which users' text stays text. It has lists, since Prefect's tables cannot wrap."""

import re
from collections.abc import Iterable, Mapping

from dq.notify.wording import one_line

LONGEST = 20_000  # No message is this long, but a name could be.
QUOTED = re.compile(r"(?<![^\s(])`([^`]+)`(?![^\s).,;:])")  # As messages quote a setting.
ADDRESS = re.compile(r"://|www\.|@", re.IGNORECASE)  # A link, however it is escaped.
MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=^\d)[.)]")


def code(text: object) -> str:
    line = one_line(str(text), LONGEST)
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence} {line} {fence}" if line else ""


def prose(text: str) -> str:
    """A message, with what it quotes in backticks shown as code."""
    parts = QUOTED.split(one_line(text, LONGEST))
    return "".join(code(part) if at % 2 else _words(part) for at, part in enumerate(parts))


def _words(text: str) -> str:
    return " ".join(
        code(word) if ADDRESS.search(word) else MARKUP.sub(r"\\\g<0>", word)
        for word in text.split(" ")
    )


def links(urls: Mapping[str, str | None]) -> str:
    return " · ".join(f"[{label}](<{url}>)" for label, url in urls.items() if url)


def item(*lines: str) -> str:
    """One item of a list, on several lines."""
    return "  \n  ".join(filter(None, lines))


def section(title: str, items: Iterable[str]) -> str:
    listed = "\n".join(f"- {each}" for each in items if each)
    return f"### {title}\n\n{listed}" if listed else ""


def page(title: str, *blocks: str) -> str:
    return "\n\n".join(filter(None, [f"## {prose(title)}", *blocks]))
