# Three related feeds. `dq run` takes them in the order of their references.
lake: lake
plugins: [shop_rules]

defaults:
  raw: raw/{dataset}/dt={date}/*
  rules: "{dataset}.dqdl"
  timezone: Europe/Berlin

datasets:
  # Debezium's changes to the orders table, every day.
  orders:
    changes: debezium
    columns: {total: "decimal(12,2)"}
    key: [id]
    references:
      customers: {dataset: customers}
      products: {dataset: products}

  # The whole customers table, exported on working days.
  customers:
    mode: snapshot
    key: [id]
    select: id, name, lower(trim(mail)) as mail
    calendar: weekday

  # One price list a month.
  products:
    raw: raw/products/prices_{date:%Y%m}.csv
    mode: snapshot
    key: [ean]
    columns: {ean: string, price: "decimal(8,2)"}
