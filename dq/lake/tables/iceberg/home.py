"""A dataset's curated table in the catalog: finding it, and creating it."""

from contextlib import suppress

import polars as pl
from pyiceberg.exceptions import NamespaceAlreadyExistsError, TableAlreadyExistsError
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.table import Table, TableProperties
from pyiceberg.transforms import IdentityTransform
from sqlalchemy.exc import IntegrityError

from dq import storage
from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.lake.tables.iceberg import field_ids
from dq.storage.iceberg.catalog import explained

VERSION, TYPES = "dq:version", "dq:types"
PROPERTIES = {
    TableProperties.FORMAT_VERSION: "2",
    TableProperties.COMMIT_NUM_RETRIES: "0",
    TableProperties.METADATA_PREVIOUS_VERSIONS_MAX: "30",
    TableProperties.METADATA_DELETE_AFTER_COMMIT_ENABLED: "true",
}


class Home:
    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._url = dataset, dataset.curated_url
        self._catalog = dataset.project.catalog()
        self._name, self._identifier = dataset.iceberg_name, tuple(dataset.iceberg_name.split("."))

    def find(self) -> Table | None:
        table = self._catalog.find(self._identifier)
        if not table and storage.at(self._url).children(storage.join(self._url, "data")):
            table = self._catalog.find(self._identifier)  # It may have been created just now.
            if not table:
                raise ConfigError(
                    f"{self._url} holds an Iceberg table, but the catalog has no {self._name}; put"
                    " back the catalog and its settings, or register the table in this one"
                )
        return table and self._checked(table)

    def create(self) -> Table:
        partition, catalog = self._dataset.partition_column, self._catalog.connect()
        schema = field_ids.new_schema({partition: pl.String()})
        by_date = PartitionField(1, PARTITION_FIELD_ID_START, IdentityTransform(), partition)
        properties = PROPERTIES | {TYPES: field_ids.packed({})}
        with explained(self._url):
            with suppress(NamespaceAlreadyExistsError, IntegrityError):
                catalog.create_namespace(self._identifier[:-1])
            with suppress(TableAlreadyExistsError):
                layout = schema, self._url, PartitionSpec(by_date)
                catalog.create_table(self._identifier, *layout, properties=properties)
            return self._checked(catalog.load_table(self._identifier))

    def _checked(self, table: Table) -> Table:
        if table.location().rstrip("/") != self._url or TYPES not in table.properties:
            raise ConfigError(
                f"{self._dataset.place_of('format')}: the catalog's {self._name} is the table at"
                f" {table.location()}, which dq did not build at {self._url}. Iceberg stores"
                " absolute paths: move the lake back, or set another `iceberg: {namespace: ...}`"
            )
        found = [field.name for spec in table.specs().values() for field in spec.fields]
        if found != [self._dataset.partition_column]:
            raise ConfigError(
                f"{self._url} is partitioned by {found}, not by {self._dataset.partition_column};"
                " set partition_column to match, or give the dataset a new name"
            )
        return table
