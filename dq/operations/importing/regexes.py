"""A warehouse's regex searches a value. DQDL's `matches` tests the whole of it."""

import re
from itertools import accumulate

from dq.operations.importing.imported import NoEqual

PIECE = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|.", re.DOTALL)
ANYTHING = r"[\s\S]*"


def searching(regex: str) -> str:
    """In Java's syntax, whose `$` would also match before a last line break."""
    if re.search(r"\[:\^?[a-z]+:\]", regex):
        raise NoEqual("Java's regexes have no classes like [:alpha:]; write \\p{Alpha}")
    same = {'\\"': '"'} | ({} if re.search(r"\(\?[a-z]*m", regex) else {"$": r"\z"})
    return "".join(same.get(piece, piece) for piece in PIECE.findall(regex))


def whole(regex: str) -> str:
    pieces = PIECE.findall(regex)
    depths = accumulate((piece == "(") - (piece == ")") for piece in pieces)
    branches = ("|", 0) in zip(pieces, depths, strict=True)
    searched = searching(regex)
    if pieces[:1] == ["^"] and pieces[-1] == "$" and not branches:
        return searched.removesuffix(r"\z") + "$"
    return f"{ANYTHING}(?:{searched}){ANYTHING}"
