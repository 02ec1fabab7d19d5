"""Text to a syntax tree: one statement, of bounded size, with function calls left as written."""

import re
from functools import lru_cache

from sqlglot import exp
from sqlglot.dialects.spark import Spark
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parsers.spark import SparkParser
from sqlglot.tokens import Token, TokenType

from dq.sql.errors import SqlError

MAX_LENGTH = 65_536
MAX_BRACKETS = 32
TOO_DEEP = "the SQL is nested too deeply: split it into several rules"

_DIALECT = Spark()
_OWN_SYNTAX = ("CAST", "TRY_CAST", "EXTRACT", "TRIM", "SUBSTRING", "SUBSTR", "POSITION", "OVERLAY")
# Functions whose first argument is a bare unit, as in timestampdiff(DAY, a, b).
UNIT_FIRST = ("timestampadd", "timestampdiff", "dateadd", "datediff", "date_add", "date_diff")


class _Parser(SparkParser):
    # sqlglot's own reading of a call rewrites its arguments for other databases.
    FUNCTIONS = {}
    FUNCTION_PARSERS = {name: SparkParser.FUNCTION_PARSERS[name] for name in _OWN_SYNTAX}
    EXTRACT_FUNCTIONS = {}
    NO_PAREN_FUNCTION_PARSERS = {
        name: SparkParser.NO_PAREN_FUNCTION_PARSERS[name] for name in ("ANY", "CASE")
    }

    retreats = 0

    def _retreat(self, index: int) -> None:
        """Nested guesses, as whether `date(` starts a type, can take exponential time."""
        self.retreats += 1
        if self.retreats > 2_000 + 20 * len(self._tokens):
            raise SqlError(TOO_DEEP)
        super()._retreat(index)

    def _warn_unsupported(self) -> None:
        """Such a statement is refused, so sqlglot need not log it."""


@lru_cache(maxsize=256)
def parse(text: str) -> exp.Expr:
    """The tree of an expression or a query. It is shared: do not change it."""
    if len(text) > MAX_LENGTH:
        raise SqlError(f"SQL may have at most {MAX_LENGTH:,} characters")
    if re.search("[\ud800-\udfff]", text):
        raise SqlError("the SQL is not valid Unicode")
    try:
        tokens = _DIALECT.tokenize(text)
        _check_tokens(tokens)
        trees = [tree for tree in _Parser(dialect=_DIALECT).parse(tokens, text) if tree]
    except ParseError as error:
        raise SqlError(_syntax_message(error), str(error)) from None
    except RecursionError:
        raise SqlError(TOO_DEEP) from None
    except (SqlglotError, ValueError, ArithmeticError, LookupError, AttributeError) as error:
        raise SqlError("the SQL is not valid: check its quotes and numbers", str(error)) from None
    if len(trees) != 1:
        raise SqlError("the SQL must be exactly one statement")
    for call in trees[0].find_all(exp.Anonymous):
        if call.name.lower() in UNIT_FIRST and len(call.expressions) == 3:
            call.expressions[0].replace(exp.Literal.string(call.expressions[0].name))
    return trees[0]


def column_names(text: str) -> list[str]:
    """Names that can only be the primary table's columns, or paths into them."""
    tree = parse(text)
    sources = list(tree.find_all(exp.Table, exp.Subquery, exp.Lateral, exp.Values))
    if len(sources) > 1 or any(source.name.lower() != "primary" for source in sources):
        return []
    tables = {source.alias_or_name.lower() for source in sources}
    aliases = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    names = []
    for column in tree.find_all(exp.Column, bfs=False):
        parts = [part.name for part in column.parts]
        name = parts[1] if len(parts) > 1 and parts[0].lower() in tables else parts[0]
        if not isinstance(column.this, exp.Star) and name.lower() not in aliases:
            names.append(name)
    return list(dict.fromkeys(names))


def _check_tokens(tokens: list[Token]) -> None:
    """Refuse deep brackets early, and dangling words that sqlglot would overlook."""
    depth = 0
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        kind, after = token.token_type, following.token_type if following else None
        depth += kind in (TokenType.L_PAREN, TokenType.L_BRACKET)
        depth -= kind in (TokenType.R_PAREN, TokenType.R_BRACKET)
        if depth > MAX_BRACKETS:
            raise SqlError(TOO_DEEP)
        ends = (None, TokenType.R_PAREN, TokenType.FROM, TokenType.COMMA)
        if kind == TokenType.COMMA and after in ends:
            raise SqlError(f"the SQL has a stray comma at character {token.start + 1}")


def _syntax_message(error: ParseError) -> str:
    if isinstance(error.__context__, RecursionError):
        return TOO_DEEP
    near = error.errors[0].get("highlight") if error.errors else None
    return (
        f'the SQL has a syntax error near "{near[:40]}"' if near else "the SQL has a syntax error"
    )
