"""The other data that rules read: opened, waited for, and watched for changes."""

from dq.pipeline.references.references import References

__all__ = ["References"]
