"""What a producer or a consumer may want to catch."""

from dq.core.errors import ConfigError, DqError


class IncompatibleSchema(ConfigError):
    """The dataset's compatibility mode forbids the definition."""


class BadRecord(DqError):
    """One record cannot be encoded or decoded. The others can."""
