"""Delta and Iceberg behind one `Table`, and the Parquet files that go into them."""
