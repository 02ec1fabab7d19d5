"""Where Debezium says that a change comes from: its table, and its position in the log."""

import polars as pl

from dq.ingest.changes import DELETE, OP, POSITION, TABLE, UPDATE
from dq.ingest.files.suffixes import unsupported
from dq.ingest.raw import Records, narrowed
from dq.ingest.values.render import rendered

# The fields of `source` that are read.
FIELDS = (
    "connector", "db", "schema", "table", "ts_ms", "lsn", "file", "pos", "row",
    "commit_lsn", "change_lsn", "event_serial_no",
)  # fmt: skip
# The others that flattening can add to a row.
_UNREAD = (
    "op", "deleted", "version", "name", "snapshot", "sequence", "ts_us", "ts_ns", "txId", "xmin",
    "origin", "origin_lsn", "server_id", "gtid", "thread", "query",
    "transaction_id", "transaction_total_order", "transaction_data_collection_order",
)  # fmt: skip
ADDED = frozenset(prefix + name for name in FIELDS + _UNREAD for prefix in ("__", "__source_"))
MARKS = ("__op", "__deleted")
_CONNECTORS = ["postgresql", "mysql", "mariadb", "sqlserver"]
_NAMES = {"mongodb": "MongoDB", "oracle": "Oracle", "db2": "Db2", "vitess": "Vitess"}
_NAMES |= {name.lower(): name for name in ("Cassandra", "Spanner", "Informix")}


def _number(name: str, width: int) -> pl.Expr:
    number = pl.col(name).cast(pl.UInt64, strict=False)
    return number.cast(pl.String).str.zfill(width).fill_null("")


def _lsn(name: str) -> pl.Expr:
    """SQL Server's is hex of a fixed width, or the word NULL."""
    return pl.col(name).str.to_lowercase().replace("null", None).fill_null("")


# The slash sorts before every digit, so a part that is absent ranks lowest.
_LOGS = {
    # A statement that waits for a lock keeps the time at which it began, so time is no guide.
    "binlog": [_number("file", 10), _number("pos", 12), _number("row", 6)],
    # An incremental snapshot has no LSN.
    "wal": [_number("ts_ms", 13), _number("lsn", 20)],
    "lsns": [_lsn("commit_lsn"), _lsn("change_lsn"), _number("event_serial_no", 6)],
    "none": [pl.lit(""), pl.lit("")],
}


def of_envelopes(url: str, ops: pl.Series, source: pl.DataFrame) -> pl.DataFrame:
    """OP, POSITION and TABLE. `source` has those of FIELDS that the records have."""
    given = [rendered(values) for values in source if values.name in FIELDS]
    text = pl.DataFrame([rendered(ops).alias(OP), *given])
    text = text.with_columns(pl.lit(None, pl.String).alias(n) for n in FIELDS if n not in text)
    _require_known(url, text["connector"])
    has = {name: pl.col(name).is_not_null() for name in FIELDS}
    has_lsn = pl.lit("lsn" in source and source["lsn"].dtype != pl.Null)
    log = (
        pl.when(has["file"] | pl.col("connector").is_in(["mysql", "mariadb"]))
        .then(pl.lit("binlog"))
        .when(has["commit_lsn"] | (pl.col("connector") == "sqlserver"))
        .then(pl.lit("lsns"))
        .when(has["connector"] | has["lsn"] | has_lsn)
        .then(pl.lit("wal"))
        .otherwise(pl.lit("none"))
    )
    text = text.with_columns(log=log, file=pl.col("file").str.split(".").list.last())
    positions = [
        pl.when(pl.col("log") == name).then(pl.concat_str(_LOGS[name], separator="/"))
        for name in text["log"].unique()
    ]
    table = pl.concat_str("db", "schema", "table", separator=".", ignore_nulls=True)
    return text.select(
        OP,
        pl.coalesce(*positions, pl.lit(None, pl.String)).alias(POSITION),
        pl.when(pl.col("table") != "").then(table).alias(TABLE),
    )


def of_flattened(url: str, records: Records) -> tuple[Records, pl.DataFrame]:
    """The rows without the fields that were added to them, and what those say."""
    frame = records.frame
    found = {
        name: rendered(frame[spelling])
        for name in (*FIELDS, "op", "deleted")
        for spelling in (f"__{name}", f"__source_{name}")
        if spelling in frame and spelling != "__ts_ms"  # That is when the connector saw it.
    }
    absent = pl.Series(dtype=pl.String).clear(frame.height)
    marks = pl.DataFrame({name: found.get(name, absent) for name in ("op", "deleted")})
    op = (
        pl.when(pl.col("deleted") == "true")
        .then(pl.lit(DELETE))
        .otherwise(pl.col("op").fill_null(pl.when(deleted="false").then(pl.lit(UPDATE))))
    )
    source = pl.DataFrame(found)
    rows = records.narrowed(set(frame.columns) - ADDED)
    return rows, of_envelopes(url, marks.select(op).to_series(), narrowed(source, FIELDS))


def _require_known(url: str, connectors: pl.Series) -> None:
    for name in connectors.filter(~connectors.is_in(_CONNECTORS)).head(1):
        raise unsupported(
            url,
            f"Debezium's records of {_NAMES.get(name, 'this database')} are",
            "`changes` reads PostgreSQL, MySQL, MariaDB and SQL Server, so use select, order_by"
            " and delete_when instead",
        )
