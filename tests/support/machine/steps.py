"""The kinds of step that are drawn."""

from dataclasses import dataclass

STEPS = {}  # By name.


@dataclass(frozen=True)
class step:
    """Marks a method, which returns True if it took effect."""

    weight: int = 1
    moves_files: bool = False  # Or may change which partition one is.
    is_cut_short: bool = False  # Or may be.

    def __call__(self, method):
        STEPS[method.__name__] = self
        return method
