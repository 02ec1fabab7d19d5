"""The `raw:` patterns that watch files with no date in their paths, one for each dataset."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping

from dq.config.raw_pattern import RawPattern
from dq.lake.ledger.file_names import stem

Names = list[str]  # Paths below one folder.


def watching(columns: Mapping[str, frozenset[str]], alone: bool) -> Iterator[tuple[str, Names]]:
    """Files with the same columns are one dataset, as far as a pattern can tell them from others.

    `alone`: one file was asked for, and not its folder.
    """
    for alike in _grouped(columns, columns.__getitem__):
        if not alone and (pattern := _only(alike, columns)):
            yield pattern, alike
            continue
        for kin in _grouped(alike, lambda name: re.sub(r"\d+", "", stem(name))):
            if not alone and (pattern := _only(kin, columns)):
                yield pattern, kin
            else:
                yield from ((_plain(n) + "*" * ("." not in os.path.basename(n)), [n]) for n in kin)


def _only(own: Names, every: Collection[str]) -> str | None:
    """The widest pattern that names these files and no others."""
    [extension, *others] = {os.path.splitext(stem(name))[1].lower() for name in own}
    folders = [os.path.dirname(name) for name in own]
    # A folder such as store=12 is a column, and more of them will come.
    shared = re.sub(r"(^|/)[^/]*=.*", "", os.path.commonpath(folders))
    between = "**/" * any(folder != shared for folder in folders)
    start = os.path.commonprefix([os.path.splitext(stem(os.path.basename(n)))[0] for n in own])
    for name in () if others else ("", re.sub(r"[\d_. -]+$", "", start)):
        pattern = os.path.join(_plain(shared), f"{between}{_plain(name)}*{_plain(extension)}")
        names = RawPattern(f"*/{pattern}").names
        if {each for each in every if names(f"root/{each}")} == set(own):
            return pattern
    return None


def _plain(name: str) -> str:
    return re.sub("[%{}]", "?", name)


def _grouped(names: Collection[str], by: Callable[[str], Hashable]) -> list[Names]:
    groups = defaultdict(list)
    for name in names:
        groups[by(name)].append(name)
    return list(groups.values())
