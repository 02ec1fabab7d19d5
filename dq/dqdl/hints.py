"""A syntax error in the author's words, with its likely fix."""

import re
from collections.abc import Collection

from lark import Token

from dq.core.errors import did_you_mean
from dq.dqdl.tokens import BYTES, KEYWORDS, SECONDS, SECTIONS

QUOTES = "\"'“”‘’"
FIXES = {
    "//": "comments start with #",
    "<>": "did you mean !=?",
    "==": "did you mean =?",
    "=>": "did you mean >=?",
    "=<": "did you mean <=?",
    "%": "write a share from 0 to 1, such as 0.95",
    '"': "this quote is never closed",
}
# What to call the tokens that could come next. The first few that apply are named.
EXPECTED = {
    "BROKEN": "a rule",
    "RULES": "Rules = [ ... ]",
    "BETWEEN": "a condition",
    "STRING": "a value in double quotes",
    "NUMBER": "a number",
    "EQUALS": "=",
    "LBRACKET": "[",
    "LBRACE": "{",
    "_COLON": ":",
    "_COMMA": "a comma",
    "RPAREN": ")",
    "RBRACKET": "]",
    "_AND": "and",
    "LPAREN": "(",
}
CONSTRAINT = "write CONSTRAINT name EXPECT (sql) [ON VIOLATION WARN | DROP ROW | FAIL UPDATE]"


def explain(tokens: list[Token], index: int, expected: Collection[str]) -> tuple[Token, str, str]:
    """The token to blame, the message and a hint."""
    token, before = tokens[index], tokens[max(index - 3, 0) : index]
    if token.type == "UNCLOSED_SQL":
        return token, "this parenthesis, or a quote within it, is never closed", ""
    if token.type == "RBRACKET" and before and before[-1].type == "_COMMA":
        return before[-1], "a list cannot end with a comma", "remove it"
    if token.type == "JUNK" and token[0] in QUOTES[1:]:
        kind = "single" if token[0] == "'" else "curly"
        return token, f"{kind} quotes", f'did you mean "{token.strip(QUOTES)}"?'
    if token == "-" and tokens[index + 1] == "-":
        return token, "unexpected --", FIXES["//"]
    for word in (token, *reversed(before)):
        if fix := _misspelling(word, before):
            return word, f"unexpected {word[:40]}", fix
    found = "end of the text" if token.type == "$END" else token[:40]
    return token, f"unexpected {found}", FIXES.get(token) or _advice(token, before, expected)


def _misspelling(word: Token, before: list[Token]) -> str:
    if word.type != "WORD":
        return ""
    if word.upper() == "CONSTRAINT":
        return CONSTRAINT
    if word.lower() in (*KEYWORDS, "labels") and not word.islower():
        return f"did you mean {word.lower()}?"
    if [each.type for each in before] == ["WORD", "EQUALS", "LBRACKET"] and word is before[0]:
        return did_you_mean(word, SECTIONS).replace('"', "")
    return ""


def _advice(token: Token, before: list[Token], expected: Collection[str]) -> str:
    last = before[-1].type if before else ""
    short_word = token.type == "WORD" and len(token) < 8
    if short_word and last == "NUMBER" and (unit := did_you_mean(token, SECONDS | BYTES)):
        return unit.replace('"', "")
    if token.type == "WORD" and "_COMMA" in expected and re.match("[A-Z][a-z]", token):
        return "is a comma missing before it?"
    if token.type == "WHERE":
        return "a rule has one where, after its condition and before with and labels"
    if last == "IN":
        return "a list goes in square brackets"
    if "is" in before[-2:]:
        return "write = NULL or != NULL"
    names = [name for kind, name in EXPECTED.items() if kind in expected]
    if "BROKEN" in expected or "RULES" in expected:
        names = names[:1]
    return f"expected {' or '.join(names[:3])}" if names else ""
