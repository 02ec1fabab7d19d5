"""Users' column names as Polars expressions.

Polars reads the names `*` and `^...$` as selectors wherever it takes a string for a column:
`pl.col`, `select`, `group_by`, `sort`, a join's `on`, `struct.field`. `column` is literal in all
of them, and keeps its name through `select`, `with_columns`, `filter`, `join`, `group_by`, `over`
and `pl.struct`. `alias` is always literal. For those two kinds of name `meta.root_names()` is
empty, so keep track of the columns that an expression reads by other means.
"""

import polars as pl


def column(name: str) -> pl.Expr:
    """The column with exactly this name."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.selectors.by_name(name).as_expr()
    return pl.col(name)
