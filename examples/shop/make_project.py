#!/usr/bin/env python3
"""Lay out a dq project of three related feeds, with made-up data: make_project.py OUT

Then `cd OUT && dq run`. Over four days, from a Friday to a Monday:

- customer 30 is deleted, customer 31 joins, and customer 2's address is garbled on Monday;
- each day brings 20 orders, changes one of the day before and cancels another;
- on Saturday customer 31 orders before any snapshot has them.
"""

import json
import shutil
import sys
from itertools import count
from pathlib import Path

DAYS = ["2026-03-06", "2026-03-07", "2026-03-08", "2026-03-09"]
PRICES = {"4000000000013": 4.5, "4000000000020": 12.0, "4000000000037": 99.9}
out, positions = Path(sys.argv[1]), count(1000)


def write(name: str, lines: list[str]) -> None:
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    (out / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def customers(day: str, mails: dict[int, str]) -> None:
    rows = [f"{n},Customer {n},{mail},internal" for n, mail in mails.items()]
    write(f"raw/customers/dt={day}/customers.csv", ["id,name,mail,note", *rows])


def order(number: int, quantity: int = 1) -> dict:
    ean, customer = list(PRICES)[number % 3], 31 if number == 40 else number % 29 + 1
    return {"id": number, "customer_id": customer, "ean": ean, "total": PRICES[ean] * quantity}


def event(op: str, before: dict | None, after: dict | None) -> str:
    return json.dumps(
        {"before": before, "after": after, "source": {"lsn": next(positions)}, "op": op}
    )


write("raw/products/prices_202603.csv", ["ean,price", *(f"{e},{p}" for e, p in PRICES.items())])
mails = {n: f" Customer{n}@example.com" for n in range(1, 32)}
customers(DAYS[0], {n: mail for n, mail in mails.items() if n != 31})
customers(DAYS[3], {n: mail for n, mail in mails.items() if n != 30} | {2: "garbled"})
for number, day in enumerate(DAYS):
    first = 20 * number + 1
    events = [event("c", None, order(n)) for n in range(first, first + 20)]
    if number:
        events += [event("u", None, order(first - 2, 2)), event("d", {"id": first - 3}, None)]
    write(f"raw/orders/dt={day}/changes.jsonl", events)
for source in Path(__file__).parent.iterdir():
    if source.is_file() and source.name != "make_project.py":
        shutil.copyfile(source, out / source.name)
