"""A topic's own schema registry, asked through its maker's client. dq only ever reads it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit
from uuid import UUID

from dq.config import Dataset
from dq.config.stream import StreamSettings
from dq.core.errors import ConfigError, StorageError
from dq.operations.land.topic import revealed
from dq.schema.definitions.linking import Registered
from dq.schema.definitions.shapes import Unsupported

FORMATS: dict[str, Any] = {"AVRO": "avro", "JSON": "json_schema", "PROTOBUF": "protobuf"}
NUMBERS = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms")
COMPILED = "serialized"  # A Protobuf file as its descriptor. Other types have no such form.
NO_SUCH_SCHEMA = 40403  # Any other 404 is a wrong URL, or a reference that is gone.


class SchemaRegistry(Protocol):
    def schema(self, identity: int | UUID) -> Registered | None:
        """None if it has no schema of that id."""

    def close(self) -> None: ...


@contextmanager
def connected(dataset: Dataset, stream: StreamSettings) -> Iterator[SchemaRegistry | None]:
    if not stream.registry:
        yield None
        return
    with closing((Glue if stream.registry.glue else Confluent)(dataset, stream)) as registry:
        yield registry


class Confluent:
    """The client's own words can quote a setting, so messages give only the kind of an error."""

    def __init__(self, dataset: Dataset, stream: StreamSettings) -> None:
        assert stream.registry and stream.registry.confluent is not None
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
        except ImportError:
            raise ConfigError("to ask a registry, run: pip install 'dq-gate[kafka]'") from None
        self._place = dataset.place_of("stream", "registry")
        [urls] = revealed(dataset, {"confluent": stream.registry.confluent}, "registry").values()
        given = revealed(dataset, stream.registry.properties, "registry", "properties")
        try:
            numbers = {name: float(given[name]) for name in NUMBERS if name in given}
            timeout = {"timeout": stream.timeout.total_seconds()}
            settings = timeout | _address(urls) | given | numbers
            # A client remembers each schema in the form in which it first came.
            self._plain, self._compiled = (SchemaRegistryClient(settings) for _ in range(2))
        except (ValueError, TypeError, OSError) as error:
            names = [name for name in given if name in str(error)] or ["these settings"]
            raise ConfigError(
                f"{self._place}: Confluent's client refuses {', '.join(names)}; check that the URL "
                "starts with https:// or http://, and the properties and the files that they name"
            ) from None

    def schema(self, identity: int | UUID) -> Registered | None:
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        def ask(client: Any, form: str | None) -> Any:
            if isinstance(identity, UUID):
                return client.get_schema_by_guid(str(identity), fmt=form)
            return client.get_schema(identity, fmt=form)

        try:
            found = ask(self._plain, None)
            is_protobuf = found.schema_type == "PROTOBUF"
            return self._whole(ask(self._compiled, COMPILED) if is_protobuf else found)
        except Unsupported:
            raise
        except SchemaRegistryError as error:
            if error.error_code == NO_SUCH_SCHEMA:
                return None
            kind = f"HTTP {error.http_status_code}"
        except Exception as error:  # Of the network, of OAuth, or from what is no registry.
            kind = type(error).__name__
        raise StorageError(
            f"{self._place}: the schema registry failed ({kind}); check its URL, the credentials "
            "and the network, then run again"
        )

    def close(self) -> None:
        self._plain.__exit__()
        self._compiled.__exit__()

    def _whole(self, schema: Any) -> Registered:
        if getattr(schema.rule_set, "encoding_rules", None):
            raise Unsupported("its records are encrypted or encoded by a rule")
        if (kind := schema.schema_type or "AVRO") not in FORMATS:
            raise Unsupported(f"its type is none of {', '.join(FORMATS)}")
        client, form = (self._compiled, COMPILED) if kind == "PROTOBUF" else (self._plain, None)
        references = {
            each.name: self._whole(
                client.get_version(each.subject, each.version, True, form).schema
            )
            for each in schema.references or ()
        }
        return Registered(FORMATS[kind], schema.schema_str, references)


def _address(urls: str) -> dict[str, Any]:
    """A password leaves the URL, which the HTTP client logs."""
    parts = [urlsplit(url.strip()) for url in urls.split(",")]
    if not all(url.scheme in ("http", "https") and url.hostname for url in parts):
        raise ValueError
    bare = (url._replace(netloc=url.netloc.rpartition("@")[2]).geturl() for url in parts)
    login = unquote(parts[0].netloc.rpartition("@")[0])
    return {"url": ",".join(bare)} | ({"basic.auth.user.info": login} if login else {})


class Glue:
    def __init__(self, dataset: Dataset, stream: StreamSettings) -> None:
        from botocore.config import Config

        from dq.storage import aws

        assert stream.registry
        self._name, self._place = stream.registry.glue, dataset.place_of("stream", "registry")
        seconds = stream.timeout.total_seconds()
        config = Config(connect_timeout=seconds, read_timeout=seconds)
        with self._explained():
            self._client = aws.session(stream.registry.region).client("glue", config=config)

    def schema(self, identity: int | UUID) -> Registered | None:
        with self._explained():
            try:
                found = self._client.get_schema_version(SchemaVersionId=str(identity))
            except self._client.exceptions.EntityNotFoundException:
                return None
        # An id is looked up in all of the account's registries.
        if (own := found["SchemaArn"].split("/")[1]) != self._name:
            raise ConfigError(
                f'{self._place}: the topic has a schema of the Glue registry "{own}", not of '
                f'"{self._name}"; correct the name'
            )
        return Registered(FORMATS[found["DataFormat"]], found["SchemaDefinition"])

    def close(self) -> None:
        self._client.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            answer = getattr(error, "response", None) or {}
            kind = answer.get("Error", {}).get("Code") or type(error).__name__
            raise StorageError(
                f"{self._place}: Glue's schema registry failed ({kind}); check the region, the "
                "network, and that the credentials allow glue:GetSchemaVersion, then run again"
            ) from None
