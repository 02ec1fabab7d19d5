"""A dataset's `raw:` pattern: which files it names, and the date of each."""

import re
from datetime import date

DATE = re.compile(r"\{date(?::([^}]*))?\}")
TOKEN = re.compile(r"(%-?.|\*|\?)")
DIGITS = {"Y": 4, "y": 2, "m": 2, "d": 2, "j": 3, "H": 2, "M": 2, "S": 2}
COMPRESSED = r"(?i:\.(?:gz|gzip|zst|zstd|bz2|zip|xz|lz4|lzo|snappy|deflate|br|7z|z))"
HOUR_FOLDERS = r"(?:(?:\w+=)?\d{1,2}/)*"


class RawPattern:
    """`*` and `?` stay within a folder and `**` crosses folders. Brackets are plain text."""

    def __init__(self, pattern: str) -> None:
        expanded = DATE.sub(lambda found: found[1] or "%Y-%m-%d", pattern.replace("\\", "/"))
        used = {token[-1] for token in TOKEN.findall(expanded) if token[0] == "%"}
        if unknown := used - set(DIGITS):
            raise ValueError(f"%{min(unknown)} is not supported; use %Y %y %m %d %j %H %M %S")
        if not (used & {"Y", "y"} and used & {"m", "j"}):
            raise ValueError("it must hold {date}, as in raw/dt={date}/*.csv or {date:%Y/%m/%d}")
        self.is_monthly = not used & {"d", "j"}
        # A file is the same one to the pattern whether or not it is compressed.
        segments = re.sub(rf"(\.\w+){COMPRESSED}$", r"\1", expanded.rstrip("/")).split("/")
        fixed = next(index for index, segment in enumerate(segments) if TOKEN.search(segment))
        self.base = "/".join(segments[:fixed]) or ("/" if fixed else ".")
        self.segments = segments[fixed:]
        self._whole = compiled(self.segments)

    def date_of(self, relative: str) -> date | None:
        """The date of a file, given by its path below `base`; None if it is not named."""
        found = self._whole.fullmatch(relative)
        if not found:
            return None
        parts = {name: int(value) for name, value in found.groupdict().items()}
        try:
            year = parts["Y"] if "Y" in parts else 2000 + parts["y"]
            if "j" in parts:
                return date.fromordinal(date(year, 1, 1).toordinal() + parts["j"] - 1)
            return date(year, parts["m"], parts.get("d", 1))
        except ValueError:
            return None

    def dated_folders(self) -> list[str]:
        """The leading segments, as far as they narrow the search to one date."""
        leading = self.segments[: self.segments.index("**")] if "**" in self.segments else None
        segments = self.segments if leading is None else leading
        dated = [index for index, part in enumerate(segments) if re.search("%-?[Yymdj]", part)]
        return segments[: dated[-1] + 1] if dated else []


def on(segment: str, day: date) -> re.Pattern[str]:
    """What a segment matches on one date."""

    def spelled(token: str) -> str:
        if token[0] == "%" and token[-1] in "Yymdj":
            return f"0*{int(day.strftime('%' + token[-1]))}"
        return r"\d+" if token[0] == "%" else translated(token)

    name = "".join(spelled(token) for token in TOKEN.split(segment) if token)
    return re.compile(f"{name}{COMPRESSED}?", re.IGNORECASE)


def translated(token: str) -> str:
    return {"*": "[^/]*", "?": "[^/]"}.get(token) or re.escape(token)


def compiled(segments: list[str]) -> re.Pattern[str]:
    seen: set[str] = set()

    def directive(letter: str, padded: bool) -> str:
        digits = rf"\d{{{DIGITS[letter] if padded or letter in 'Yy' else 1},{DIGITS[letter]}}}"
        if letter in seen:
            return digits
        seen.add(letter)
        return f"(?P<{letter}>{digits})"

    def one(segment: str) -> str:
        # Without separators, as in 20260601, only padding tells the parts apart.
        padded = bool(re.search(r"%.%|\*%|%.\*", segment))
        tokens = [token for token in TOKEN.split(segment) if token]
        return "".join(directive(t[-1], padded) if t[0] == "%" else translated(t) for t in tokens)

    *folders, last = segments
    head = "".join("(?:[^/]+/)*" if folder == "**" else one(folder) + "/" for folder in folders)
    if last == "**":
        return re.compile(head + ".+")
    hours = HOUR_FOLDERS if seen else ""
    # A last segment such as dt={date} names a folder, and so everything in it.
    below = "" if "*" in last else "(?:/.+)?"
    return re.compile(f"{head}{hours}(?i:{one(last)}){COMPRESSED}?{below}")
