"""Java's named character classes, in syntax that Polars and `regex` read alike."""

import string
from functools import cache

LINE_ENDS = r"\n\r\x85\u2028\u2029"

_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "ASCII": r"\x00-\x7f",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e",
    "Graph": r"\x21-\x7e",
    "Print": r"\x20-\x7e",
    "Blank": r"\x20\t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9a-fA-F",
    "Space": r"\x20\t-\r",
}
_UNICODE = {
    "alphabetic": r"\p{Alphabetic}",
    "alpha": r"\p{Alphabetic}",
    "alnum": r"\p{Alphabetic}\p{Nd}",
    "letter": r"\p{L}",
    "letterordigit": r"\p{L}\p{Nd}",
    "ideographic": r"\p{Ideographic}",
    "lowercase": r"\p{Lowercase}",
    "lower": r"\p{Lowercase}",
    "uppercase": r"\p{Uppercase}",
    "upper": r"\p{Uppercase}",
    "titlecase": r"\p{Lt}",
    "punctuation": r"\p{P}",
    "punct": r"\p{P}",
    "control": r"\p{Cc}",
    "cntrl": r"\p{Cc}",
    "white_space": r"\p{White_Space}",
    "whitespace": r"\p{White_Space}",
    "space": r"\p{White_Space}",
    "blank": r"\p{Zs}\t",
    "digit": r"\p{Nd}",
    "ascii": _POSIX["ASCII"],
}
_JAVA = {
    "javaLowerCase": _UNICODE["lower"],
    "javaUpperCase": _UNICODE["upper"],
    "javaLetter": _UNICODE["letter"],
    "javaDigit": _UNICODE["digit"],
    "javaLetterOrDigit": _UNICODE["letterordigit"],
    "javaAlphabetic": _UNICODE["alpha"],
    "javaSpaceChar": r"\p{Z}",
    "javaWhitespace": r"\t-\r\x1c-\x1f[\p{Z}&&[^\xa0\u2007\u202f]]",
}
_SUBCATEGORIES = {"L": "ultmoC", "M": "nce", "N": "dlo", "Z": "slp", "C": "cfon"} | {
    "P": "dsecoif",
    "S": "mcko",
}
_CATEGORIES = {major + minor for major, each in _SUBCATEGORIES.items() for minor in ("", *each)}
_SHORTHANDS = {
    "d": "0-9",
    "w": "a-zA-Z0-9_",
    "s": _POSIX["Space"],
    "h": r"\x20\t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000",
    "v": r"\n-\r\x85\u2028\u2029",
}
_UNICODE_SHORTHANDS = _SHORTHANDS | {
    "d": r"\p{Nd}",
    "w": r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\u200c\u200d",
    "s": r"\p{White_Space}",
}
_WITHOUT_CASE = (
    dict.fromkeys(["a-z", "A-Z"], "a-zA-Z")
    | dict.fromkeys([r"\p{Lu}", r"\p{Ll}", r"\p{Lt}"], r"\p{Lu}\p{Ll}\p{Lt}")
    | dict.fromkeys([r"\p{Lowercase}", r"\p{Uppercase}"], r"\p{Cased}")
)


def shorthand(letter: str, flags: frozenset[str]) -> str:
    r"""The class of `\d`, `\W` and the like."""
    members = (_UNICODE_SHORTHANDS if "U" in flags else _SHORTHANDS)[letter.lower()]
    return f"[^{members}]" if letter.isupper() else f"[{members}]"


def named(name: str, flags: frozenset[str]) -> str | None:
    r"""The members of `\p{name}`, if it is known."""
    members = _members(name, "U" in flags)
    return _WITHOUT_CASE.get(members, members) if members and "i" in flags else members


def _members(name: str, unicode: bool) -> str | None:
    if name in _POSIX:
        return _UNICODE.get(name.lower()) if unicode else _POSIX[name]
    key, equals, value = name.partition("=")
    if not equals:
        key, value = (name[:2], name[2:]) if name[:2] in ("Is", "In") else ("gc", name)
    if not value.replace("_", "").replace("-", "").replace(" ", "").isalnum():
        return None
    match key.lower():
        case "is" | "gc" | "general_category" if value in _CATEGORIES:
            return rf"\p{{{'Cased_Letter' if value == 'LC' else value}}}"
        case "is" | "gc" if value in _JAVA:
            return _JAVA[value]
        case "is" if value.lower() in _UNICODE:
            return _UNICODE[value.lower()]
        case "is" | "sc" | "script":
            return rf"\p{{Script={value}}}"
        case "in" | "blk" | "block":
            return rf"\p{{Block={value}}}"
    return None


def literal(code: int) -> str:
    """One character, safe inside a class or outside."""
    return chr(code) if code < 128 and chr(code).isalnum() else f"\\U{code:08x}"


def span(low: int, high: int, flags: frozenset[str]) -> str:
    """The members of a range, with their other case if the flags ask for it."""
    members = literal(low) if low == high else f"{literal(low)}-{literal(high)}"
    if "i" not in flags:
        return members
    # Without `u`, Java folds only ASCII.
    letters = _cased_letters() if flags & {"u", "U"} else string.ascii_letters
    inside = (letter for letter in letters if low <= ord(letter) <= high)
    others = {other for letter in inside for other in (letter.lower(), letter.upper())}
    codes = sorted(ord(other) for other in others if len(other) == 1)
    return members + "".join(literal(code) for code in codes if not low <= code <= high)


@cache
def _cased_letters() -> str:
    return "".join(c for c in map(chr, range(0x20000)) if c.lower() != c.upper())
