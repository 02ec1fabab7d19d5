"""Curated as an Iceberg table, and the branches that `dq wap` audits."""
