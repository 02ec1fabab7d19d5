"""Records in the wire format of AWS Glue Schema Registry, under a dataset's schema versions."""

from dq.serde.errors import BadRecord, IncompatibleSchema
from dq.serde.serializers import Deserializer, Serializer

__all__ = ["BadRecord", "Deserializer", "IncompatibleSchema", "Serializer"]
