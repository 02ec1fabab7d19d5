"""The documented home of the expectations' names."""

from dq.api.expectations import (
    ExpectationFailed,
    Report,
    expect,
    expect_all,
    expect_all_or_drop,
    expect_all_or_fail,
    expect_or_drop,
    expect_or_fail,
)

__all__ = [
    "ExpectationFailed",
    "Report",
    "expect",
    "expect_all",
    "expect_all_or_drop",
    "expect_all_or_fail",
    "expect_or_drop",
    "expect_or_fail",
]
