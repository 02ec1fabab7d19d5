"""Curated as an Iceberg table."""
