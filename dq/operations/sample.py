"""The sample project: three dates of orders, one clean, one with bad rows, one blocked."""

import random
from pathlib import Path

from dq.core.errors import ConfigError, StorageError

CLEAN, FLAWED, BLOCKED = "2026-06-24", "2026-06-25", "2026-06-26"
ROWS = 200

CONFIG = """\
lake: lake

# notify:
#   - url: ${SLACK_URL}                  # any Apprise URL
#   - webhook: http://127.0.0.1:9000/dq  # POSTs a JSON event

datasets:
  orders:
    raw: raw/orders/dt={date}/*.csv
    columns:
      order_id: long
      amount: decimal(12,2)
    key: [order_id]
    order_by: updated_at
    rules: orders.dqdl
    references: {customers: customers.csv}
    gate: {min_score: 0.95, max_quarantined: 0.1}
"""

RULES = """\
Rules = [
    # Critical: if one of these fails, nothing of the date is published.
    RowCount > 100 labels=["on_fail"="block"],
    ReferentialIntegrity "customer_id" "customers.customer_id" > 0.9 labels=["on_fail"="block"],

    # Rows that break these go to quarantine, and the rest are published.
    ColumnValues "status" in ["NEW", "PAID", "SHIPPED"] with threshold > 0.95,
    ColumnValues "amount" > 0 with threshold > 0.95,

    # Only counted.
    Completeness "email" > 0.9 labels=["on_fail"="warn"]
]
"""


def orders(day: str, faulty: bool = True) -> str:
    rng = random.Random(day)
    first_id = 1000 * int(day[-2:])
    rows = [
        {
            "order_id": str(first_id + number),
            "customer_id": f"C{(customer := rng.randrange(1, 51)):03d}",
            "status": rng.choice(["NEW", "PAID", "SHIPPED"]),
            "amount": f"{rng.uniform(5, 300):.2f}",
            "email": f"customer{customer}@example.com",
            "updated_at": f"{day}T{rng.randrange(24):02d}:{rng.randrange(60):02d}:00Z",
        }
        for number in range(ROWS)
    ]
    if faulty and day == FLAWED:
        rows[10]["status"], rows[20]["amount"], rows[30]["amount"] = "LOST", "-12.50", "twelve"
    if faulty and day == BLOCKED:  # An export that lost the prefix of half its customer ids.
        for row in rows[::2]:
            row["customer_id"] = row["customer_id"].removeprefix("C")
    return "".join(",".join(cells) + "\n" for cells in [rows[0], *(r.values() for r in rows)])


def raw_file(day: str) -> str:
    return f"raw/orders/dt={day}/orders.csv"


def write(folder: Path) -> list[Path]:
    """Never overwrites."""
    contents = {
        "dq.yaml": CONFIG,
        "orders.dqdl": RULES,
        "customers.csv": "customer_id\n" + "".join(f"C{n:03d}\n" for n in range(1, 51)),
        **{raw_file(day): orders(day) for day in (CLEAN, FLAWED, BLOCKED)},
    }
    files = {folder / name: text for name, text in contents.items()}
    try:
        if taken := next((path for path in files if path.exists()), None):
            raise ConfigError(f"{taken} already exists; choose a new folder")
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise StorageError(f"{error.filename}: {error.strerror}") from None
    return list(files)
