"""Which kind of table a dataset's curated is."""

from dq import storage
from dq.config import Dataset
from dq.core.errors import ConfigError
from dq.lake.tables.table import Table
from dq.storage.iceberg import require_extra

FOLDERS = {"delta": "_delta_log", "iceberg": "metadata"}


def require_same_format(dataset: Dataset) -> None:
    """The ledger would call dates published that the new table does not hold."""
    url = dataset.curated_url
    for built, folder in FOLDERS.items():
        if built != dataset.format and storage.at(url).children(storage.join(url, folder)):
            raise ConfigError(
                f"{dataset.place_of('format')}: curated was built with `format: {built}`; put that "
                "back, or give the dataset a new name to build a new table from raw"
            )


def curated_table(dataset: Dataset) -> Table:
    require_same_format(dataset)
    if dataset.format == "delta":
        from dq.lake.tables.delta.delta_table import Delta

        return Delta(dataset.curated_url, dataset.partition_column, dataset.deletion_vectors)
    require_extra(dataset.place_of("format"))
    from dq.lake.tables.iceberg.iceberg_table import Iceberg

    return Iceberg(dataset)
