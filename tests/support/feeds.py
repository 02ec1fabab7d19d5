"""The kinds of feed that the state machine drives, and how the model's rows are written for them."""

import json
from dataclasses import dataclass, replace

from support.model import GONE, JUNK, Malformed

# The model's settings for each kind.
FEEDS = {
    "appends": [{"keyed": False, "ordered": False}],
    "upserts": [{"keyed": True, "ordered": ordered} for ordered in (True, False)],
    "changes": [{"keyed": True, "ordered": each, "deletes": True} for each in (True, True, False)],
    "snapshots": [
        {"keyed": True, "ordered": each, "snapshot": True, "deletes": each}
        for each in (False, False, True)
    ],
}
# Each kind of key: its columns' types, and its cells for the model's number.
KEYS = {
    "number": ({"id": "long"}, lambda n: [n]),
    "text": ({"id": "string"}, lambda n: [["1", "01", "1.0", "é 1"][n - 1]]),
    "composite": ({"id": "long", "site": "string"}, lambda n: [n // 2, "ab"[n % 2]]),
}
ORDERS = {("ts",): lambda n: [n], ("ts", "seq"): lambda n: [[1, 9], [2, 1], [2, 2]][n - 1]}
UNWRAPPED = "* except (after, before), after.*"


def good_row(rng):
    return rng.randint(1, 4), rng.randint(1, 3), rng.choice([4, 5, 6, GONE])


def any_row(rng):
    if rng.random() < 0.55:
        return good_row(rng)
    row = (
        rng.choice([1, 2, 3, 4] * 3 + [None, JUNK]),
        rng.choice([1, 2, 3] * 4 + [None]),
        rng.choice([3, 4, 5, 6] * 2 + [2, 1, 0, -1, None, JUNK, GONE]),
    )
    return Malformed(row) if rng.random() < 0.2 else row


def some_rows(rng):
    return [any_row(rng) for _ in range(rng.randint(1, 4))]


@dataclass(frozen=True)
class Spelling:
    """CSV, or JSON with the row in an envelope beside an older image of it."""

    key: str
    order: tuple
    envelope: bool

    @property
    def key_types(self):
        return KEYS[self.key][0]

    @property
    def types(self):
        return {**self.key_types, **dict.fromkeys([*self.order, "v"], "long"), "tag": "string"}

    @property
    def declared(self):
        image = f"struct<{','.join(f'{name}:{kind}' for name, kind in self.types.items())}>"
        return {"after": image, "before": image} if self.envelope else self.types

    @property
    def suffix(self):
        return ".jsonl" if self.envelope else ".csv"

    def key_cells(self, key):
        cells = [None] * len(self.key_types) if key in (None, JUNK) else KEYS[self.key][1](key)
        return [JUNK, *cells[1:]] if key == JUNK and self.key != "text" else cells

    def cells(self, row):
        """The tag is what a search of the lake's bytes can find of an erased key or value."""
        order = ORDERS[self.order](row[1]) if row[1] else [None] * len(self.order)
        return [*self.key_cells(row[0]), *order, row[2], f"<key{row[0]}/value{row[2]}>"]

    def record(self, row, older=3):
        """By the files' columns."""
        after, before = (
            dict(zip(self.types, self.cells(each), strict=True))
            for each in (row, (*row[:2], older))
        )
        return {"after": after, "before": before} if self.envelope else after

    def written(self, file, older):
        """The model's file, with its text."""
        notes = dict(zip(file.header, (note for _, note in file.notes), strict=True))
        text, beside = self.text(file.rows, notes, older), older if self.envelope else None
        lines = zip(file.rows, text.splitlines()[not self.envelope :], strict=True)
        alike = (line if isinstance(r, Malformed) else (r, file.notes, beside) for r, line in lines)
        return replace(file, text=text, identities=tuple(alike))

    def text(self, rows, notes, older):
        notes = {name: note if note % 1 else int(note) for name, note in notes.items()}
        lines = [] if self.envelope else [",".join([*self.types, *notes])]
        for row in rows:
            record, spoilt = self.record(row, older) | notes, isinstance(row, Malformed)
            if self.envelope:
                lines.append(json.dumps(record)[:-1] + " spoilt" * spoilt + "}")
            else:
                cells = ["" if cell is None else str(cell) for cell in record.values()]
                lines.append(",".join(cells + ["spoilt"] * spoilt))
        return "".join(f"{line}\n" for line in lines)
