"""Tables and JSON on the terminal. Users' text is printed as text, never as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

COLOURS = {
    **dict.fromkeys(["published", "PASS"], "green"),
    **dict.fromkeys(["blocked", "broken", "error", "FAIL", "ERROR"], "red"),
    **dict.fromkeys(
        ["not_ready", "waiting", "never run", "missing", "unfinished", "WARN"], "yellow"
    ),
}
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(value: object) -> str:
    if value is None:
        return ""
    text = f"{value:,}" if type(value) is int else str(value)
    return CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(text: object) -> None:
    print(plain(text), flush=True)


def warn(text: object) -> None:
    print(plain(text), file=sys.stderr)


def print_json(value: Any) -> None:
    text = json.dumps(value, default=str, ensure_ascii=False)
    print(text.encode(errors="backslashreplace").decode(), flush=True)


def answer(as_json: bool, facts: Any, *lines: object) -> None:
    if as_json:
        print_json(facts)
    else:
        say("\n".join(map(str, lines)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        numeric = any(type(row[index]) in (int, float) for row in rows)
        table.add_column(Text(plain(name)), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell), style=COLOURS.get(str(cell), "")) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 240)
    if title:
        console.print(Text(plain(title), style="bold"))
    console.print(table)
