"""A dataset's `raw:` pattern: which files it names, and the date and hour of each."""

import re
from datetime import date
from functools import cache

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
        self.is_dated, self.has_hour = bool(used), "H" in used
        is_whole = used & {"Y", "y"} and used & {"m", "j"}
        if not is_whole and (used or re.search("[{}]", pattern) or not pattern.strip("./ ")):
            raise ValueError(
                "it must hold {date}, as in raw/dt={date}/*.csv or {date:%Y/%m/%d}, or else name "
                "a folder with no date, as in inbox/*.csv"
            )
        self.is_monthly = self.is_dated and not used & {"d", "j"}
        # A file is the same one to the pattern whether or not it is compressed.
        segments = re.sub(rf"(\.\w+){COMPRESSED}$", r"\1", expanded.rstrip("/")).split("/")
        if not TOKEN.search(expanded) and "." not in segments[-1]:
            segments.append("**")
        varying = (index for index, segment in enumerate(segments) if TOKEN.search(segment))
        fixed = next(varying, len(segments) - 1)
        self.base = "/".join(segments[:fixed]) or ("/" if fixed else ".")
        self.segments = segments[fixed:]
        self._whole = compiled(self.segments)

    @staticmethod
    @cache
    def of(pattern: str) -> "RawPattern":
        return RawPattern(pattern)

    def names(self, relative: str) -> bool:
        return bool(self.date_of(relative) if self.is_dated else self._whole.fullmatch(relative))

    def hour_of(self, relative: str) -> int | None:
        found = self._whole.fullmatch(relative) if self.has_hour else None
        return int(found["H"]) if found else None

    def name_within_date(self, relative: str) -> str:
        """A file's path without the folders that say only its date."""
        parts = relative.split("/")
        leading = dict(enumerate(self.dated_folders()[: len(parts) - 1]))
        plain = {at for at, part in leading.items() if not re.search(r"[*?]|%-?[HMS]", part)}
        return "/".join(part for at, part in enumerate(parts) if at not in plain)

    def date_of(self, relative: str) -> date | None:
        """The date of a file, given by its path below `base`; None if it is not named."""
        found = self._whole.fullmatch(relative)
        if not (found and self.is_dated):
            return None
        parts = {name: int(value) for name, value in found.groupdict().items()}
        try:
            year = parts["Y"] if "Y" in parts else 2000 + parts["y"]
            if "j" in parts:
                return date.fromordinal(date(year, 1, 1).toordinal() + parts["j"] - 1)
            return date(year, parts["m"], parts.get("d", 1))
        except ValueError:
            return None

    def dated_folders(self, to_the_hour: bool = False) -> list[str]:
        """The leading segments, as far as they narrow the search to one date or hour."""
        token = "%-?[YymdjH]" if to_the_hour else "%-?[Yymdj]"
        leading = self.segments[: self.segments.index("**")] if "**" in self.segments else None
        segments = self.segments if leading is None else leading
        dated = [index for index, part in enumerate(segments) if re.search(token, part)]
        return segments[: dated[-1] + 1] if dated else []


def on(segment: str, day: date, hour: int | None = None) -> re.Pattern[str]:
    """What a segment matches on one date."""

    def spelled(token: str) -> str:
        if token[0] == "%" and token[-1] in "Yymdj":
            return f"0*{int(day.strftime('%' + token[-1]))}"
        if token[0] == "%" and token[-1] == "H" and hour is not None:
            return f"0*{hour}"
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
