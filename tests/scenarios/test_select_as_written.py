"""`select` and `delete_when` see numbers and text as the files wrote them."""

from support.command import OPEN, lines


def test_a_computed_amount_is_stored_and_judged_as_written(p):
    p.configure(select="r.id, r.net + r.tax as gross, gross * 3 as thrice")
    p.configure(rules='Sum "gross" = 3.6 labels=["on_fail"="block"]')
    rows = {"r": {"id": 1, "net": 1.1, "tax": 2.2}}, {"r": {"id": 2, "net": 0.1, "tax": 0.2}}
    assert p.gate(1, lines(*rows), "a.jsonl").code == 0
    assert p.rows("gross", "thrice") == [(0.3, 0.9), (3.3, 9.9)]


def test_patterns_see_the_files_text_except_in_a_key(p):
    key = "regexp_replace(sold, '-', '') as k"
    p.configure(select=f"{key}, sold as s, s like '__/__/____' as slashed, not slashed as iso")
    p.configure(key=["k"])
    p.gate(1, "sold\n25/02/2026\n2026-02-26\n")
    assert p.rows("k", "slashed", "iso") == [("20260225", True, False), ("20260226", False, True)]


def test_delete_when(p):
    p.configure(key=["id"], order_by="seq", gate=OPEN | {"max_deleted": 1})
    p.configure(delete_when="a + b = 0.3 or b like '%.00'")
    p.gate(1, "id,seq,a,b\n1,1,0.1,0.2\n2,1,0.1,1.00\n3,1,0.1,1.0\n")
    assert p.rows("id") == [(3,)]
