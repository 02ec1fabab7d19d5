"""Text to tokens. Never fails: what is not DQDL becomes a JUNK token for the parser to explain.

Lark's own lexer cannot find the end of a constraint's SQL, whose parentheses nest.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from lark import Token

SECONDS = {"minutes": 60, "hours": 3600, "days": 86400}
BYTES = {"B": 1, "KB": 1024, "MB": 1024**2, "GB": 1024**3, "TB": 1024**4}
SECTIONS = ("Metadata", "DataSources", "DefaultLabels", "Rules", "Analyzers")
KEYWORDS = {
    **{word: word.upper() for word in ("not", "between", "in", "matches", "where", "with")},
    **{"and": "_AND", "AND": "_AND", "or": "_OR", "OR": "_OR", "of": "OF", "OF": "OF"},
}
PUNCTUATION = {
    **{"(": "LPAREN", ")": "RPAREN", "[": "LBRACKET", "]": "RBRACKET", "{": "LBRACE"},
    **{"}": "RBRACE", ",": "_COMMA", ":": "_COLON", ";": "_SEMICOLON", "=": "EQUALS"},
    **{"-": "MINUS", "+": "OPERATOR", "*": "OPERATOR", "/": "OPERATOR"},
}

_TOKEN = re.compile(
    r"""
      (?P<SPACE>      [ \t\r\n\ufeff]+ | \#[^\r\n]* )
    | (?P<STRING>     "(?:[^"\\]++|\\.)*+" )
    | (?P<CONSTRAINT> (?i:CONSTRAINT \s+ (?:[\w.-]+|`[^`\n]+`|"[^"\n]+") \s+ EXPECT) \s* (?=\() )
    | (?P<ON_VIOLATION> (?i:ON \s+ VIOLATION\b (?:\s+\w+ (?:\s+(?:ROW|UPDATE)\b)? )? ) )
    | (?P<NUMBER>     [0-9]++ (?:\.[0-9]++)?+ (?= (?:minutes|hours|days|[KMGT]?B)? (?![\w.]) ) )
    | (?P<WORD>       [A-Za-z0-9_.]+ )
    | (?P<VARIABLE>   \$[A-Za-z0-9_.]+ )
    | (?P<JUNK>       // | <> | == | => | =< | '[^'\n]*' | [“”‘’][^“”‘’"\n]*[“”‘’"]? )
    | (?P<COMPARISON> [<>]=? | !\s*= )
    | (?P<OTHER>      . )
    """,
    re.VERBOSE | re.DOTALL,
)
_SQL_PIECE = re.compile(
    r"""'(?:[^'\\]++|\\.)*+' | "(?:[^"\\]++|\\.)*+" | `[^`]*+` | --[^\n]* | /\*.*?(?:\*/|\Z)
    | [()'"`]""",
    re.VERBOSE | re.DOTALL,
)


def tokenize(text: str) -> list[Token]:
    """The tokens, the last of which is `$END`."""
    end = len(text.rstrip())
    tokens = [*_scan(text), _token("$END", "", end)]
    for token, following in pairwise(tokens):
        _settle(token, following)
    return tokens


def _token(kind: str, value: str, start: int) -> Token:
    return Token(kind, value, start_pos=start, end_pos=start + len(value))


def _scan(text: str) -> Iterator[Token]:
    position = 0
    while match := _TOKEN.match(text, position):
        kind, position = str(match.lastgroup), match.end()
        if kind == "WORD":
            kind = KEYWORDS.get(match[0], kind)
        elif kind == "OTHER":
            kind = PUNCTUATION.get(match[0], "JUNK")
        if kind != "SPACE":
            yield _token(kind, match[0], match.start())
        if kind == "CONSTRAINT":
            end = _end_of_sql(text, position)
            yield _token("SQL" if end else "UNCLOSED_SQL", text[position:end], position)
            position = end or len(text)


def _end_of_sql(text: str, start: int) -> int | None:
    depth = 0
    for piece in _SQL_PIECE.finditer(text, start):
        if piece[0] in "'\"`":
            break
        depth += (piece[0] == "(") - (piece[0] == ")")
        if depth == 0:
            return piece.end()
    return None


def _settle(token: Token, following: Token) -> None:
    """Retype the tokens whose meaning depends on a neighbour, so that they stay usable as names."""
    if token.type == "WORD" and following.type == "EQUALS" and token in (*SECTIONS, "labels"):
        token.type = token.upper()
    elif token.type == "NUMBER" and following.type == "WORD" and following in SECONDS | BYTES:
        following.type = "UNIT"
    elif token.type == "_AND" and following.type == "LPAREN":
        token.type = "_AND_BEFORE_GROUP"
    elif token.type == "_COMMA" and following == "rebin":  # with bins = 5, rebin = false
        token.type = "WITH"
