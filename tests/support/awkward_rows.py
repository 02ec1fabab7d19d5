"""Failing rows whose text a spreadsheet would run, respell or cut."""

from support.command import OPEN, lines

TEXTS = [
    "=1+1", "+49 30 123", "-x", "@a", "#N/A", "00123", "1e5", "12345678901234567890", "1,5", "1.50",
    "2026-03-04", "3/4/26", "TRUE", "'tis", "'00123", " padded ", " ", "", None, "a\nb", "a\r\nb",
    "a\rb", "a\tb", "bell\x07", "nul\x00", "\x1b[0m", "\ufffe", "_x0041_", "_x005F_", "名前😀",
    '<b>&"', "http://example.org", "é" * 40_000, "😀" * 20_000, "\x01" * 6_000,
]  # fmt: skip


def quarantine(p):
    """Row N fails on `amount`, and has TEXTS[N] as its note. Row -1 passes."""
    types = {"amount": "decimal(12,3)", "day": "date", "at": "timestamp", "zip": "string"}
    p.configure(rules='ColumnValues "amount" > 0', gate=OPEN, key=["id"], columns=types)
    usual = {"day": "2026-01-02", "at": "2026-01-02T03:04:05Z", "zip": "00123", "ok": True, "n": 1}
    usual |= {"serial": 2**62 + 1}
    rows = [{"id": n, "note": text, "amount": "-2.550", **usual} for n, text in enumerate(TEXTS)]
    assert p.gate(1, lines({**rows[0], "id": -1, "amount": "1.5"}, *rows), "a.jsonl").code == 0
    assert p.dq("quarantine", "d", "--export", "fix.xlsx").code == 0
    return p.folder / "fix.xlsx"
