"""A reader for each tool that writes change records.

Each gives the source table's own columns, and these beside them. A delete has the row that it
deletes, or as much of it as the tool sends.
"""

OP = "__op"  # What happened: one of the letters below.
POSITION = "__position"  # Text that sorts as the source's log does.
TABLE = "__table"  # Where the tool says which table was changed.
BEFORE = "__before"  # The row as it was, in JSON. Only if `ReadOptions.with_before` asks for it.
OWN = (OP, POSITION, TABLE, BEFORE)

CREATE, READ, UPDATE, DELETE, TRUNCATE = "crudt"  # A snapshot or a full load reads rows.
TOOLS = ("debezium", "dms")
