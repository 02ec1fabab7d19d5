"""Iceberg tables as pyiceberg itself opens and reads them."""

import os

import polars as pl
from pyiceberg.catalog.sql import SqlCatalog

from dq import storage


def catalog_of(project):
    """The SQLite catalog of a loaded dq.yaml: in the lake, or beside dq.yaml for a lake on S3."""
    if not storage.is_remote(project.lake):
        os.makedirs(project.lake, exist_ok=True)
        return SqlCatalog("dq", uri=f"sqlite:///{project.lake}/catalog.db", warehouse=project.lake)
    options = storage.at(project.lake).client_options()
    access = {"s3.endpoint": options["aws_endpoint_url"], "s3.region": options["aws_region"]}
    uri = f"sqlite:///{project.folder}/catalog.db"
    return SqlCatalog("dq", uri=uri, warehouse=project.lake, **access)


def table_of(dataset):
    catalog, name = catalog_of(dataset.project), f"curated.{dataset.name}"
    return catalog.load_table(name) if catalog.table_exists(name) else None


def rows_of(table, branch=None):
    scan = table.scan().use_ref(branch) if branch else table.scan()
    return pl.DataFrame(scan.to_arrow())


def read_iceberg(dataset):
    return rows_of(table) if (table := table_of(dataset)) else pl.DataFrame()
