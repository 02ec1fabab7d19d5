# The project around make_orders.py's files. Three of the 20 rules fail by design.
lake: ${LAKE}
datasets:
  orders:
    raw: raw/orders/dt={date}/part-*
    key: [order_id]
    rules: orders.dqdl
    references: {customers: customers.parquet}
    gate: {min_score: 0.8}
