"""The `notify:` and `sinks:` blocks of dq.yaml."""

from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, SecretStr, field_validator, model_validator

from dq.config.kinds import Settings

Problem = Literal[
    "blocked", "error", "missing", "below_target", "withdrawn", "retracted", "warning"
]


def _http_only(url: SecretStr) -> SecretStr:
    if not url.get_secret_value().lower().startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url


HttpSecret = Annotated[SecretStr, AfterValidator(_http_only)]


class Route(Settings):
    """Where alerts go. An empty filter lets everything through, except `warning`."""

    url: SecretStr | None = None
    webhook: HttpSecret | None = None
    headers: dict[str, SecretStr] = {}
    name: str | None = None
    datasets: list[str] = []
    outcomes: list[Problem] = []
    labels: dict[str, str] = {}

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url is None) == (self.webhook is None):
            raise ValueError("give either url (an Apprise URL) or webhook")
        if self.headers and self.webhook is None:
            raise ValueError("headers go with webhook, not with url")
        if self.url is not None and "://" not in self.address:
            raise ValueError("url must be an Apprise URL, such as slack://... or mailto://...")
        return self

    @property
    def address(self) -> str:
        """The URL itself, which is a secret."""
        secret = self.url or self.webhook
        return secret.get_secret_value() if secret else ""

    @property
    def kind(self) -> str:
        """`webhook`, or the Apprise scheme: the only part of the URL that is safe to show."""
        return "webhook" if self.webhook else urlsplit(self.address.partition("//")[0]).scheme


class Aws(Settings):
    region: str | None = None
    endpoint_url: str | None = None


class EventBridge(Aws):
    bus: str = "default"
    source: str = "dq-gate"  # EventBridge keeps sources that start with `aws.` for AWS.


class CloudWatch(Aws):
    namespace: str = "Glue Data Quality"


class Prometheus(Settings):
    folder: str

    @field_validator("folder")
    @classmethod
    def _is_local(cls, folder: str) -> str:
        if "://" in folder:
            raise ValueError("must be a local folder, for the node exporter to read")
        return folder


class OpenLineage(Settings):
    url: HttpSecret
    api_key: SecretStr | None = None
    namespace: str = "dq-gate"


class Sinks(Settings):
    """Systems that get every evaluation, whatever its outcome."""

    eventbridge: EventBridge | None = None
    cloudwatch: CloudWatch | None = None
    prometheus: Prometheus | None = None
    openlineage: OpenLineage | None = None
