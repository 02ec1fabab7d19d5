"""Access to Azure's Blob and Data Lake Storage: by a key or a signature, or else by Entra ID."""

import logging
import os
from collections.abc import Callable
from functools import cached_property

from dq.core.errors import ConfigError, StorageError

SCOPE = "https://storage.azure.com/.default"
ACCOUNT, ENDPOINT = "azure_storage_account_name", "azure_storage_endpoint"
KEY, SIGNATURE, TOKEN = "azure_storage_account_key", "azure_storage_sas_key", "azure_storage_token"
EMULATOR = "azure_storage_use_emulator"
# By option: its name in a connection string, then its variables, each after AZURE_STORAGE_.
NAMES = {
    ACCOUNT: ("AccountName", "ACCOUNT", "ACCOUNT_NAME"),
    KEY: ("AccountKey", "KEY", "ACCOUNT_KEY", "ACCESS_KEY"),
    SIGNATURE: ("SharedAccessSignature", "SAS_TOKEN", "SAS_KEY"),
    TOKEN: ("", "TOKEN"),
    ENDPOINT: ("BlobEndpoint", "SERVICE_ENDPOINT", "ENDPOINT"),
    EMULATOR: ("UseDevelopmentStorage", "USE_EMULATOR"),
}


def settings() -> dict[str, str]:
    text = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    parts = dict(part.strip().partition("=")[::2] for part in text.split(";"))
    if {"AccountName", "EndpointSuffix"} <= parts.keys():
        usual = "https://{AccountName}.blob.{EndpointSuffix}".format(**parts)
        parts.setdefault("BlobEndpoint", usual)
    found = {}
    for option, (part, *variables) in NAMES.items():
        values = [parts.get(part), *(os.environ.get(f"AZURE_STORAGE_{v}") for v in variables)]
        if value := next((value for value in values if value and value != "false"), None):
            found[option] = value
    return found


class Azure:
    """One identity, for all containers."""

    def access(self, root: str) -> dict[str, str]:
        options, host = settings(), root.partition("@")[2]
        account = host.partition(".")[0] or options.get(ACCOUNT)
        if not (account or EMULATOR in options):
            raise ConfigError(
                f"{root}: name its account, as in {root}@ACCOUNT.dfs.core.windows.net"
            )
        if options.get(ACCOUNT, account) != account:  # The settings are another account's.
            options = {ENDPOINT: f"https://{host.replace('.dfs.', '.blob.')}"}
        if options.keys().isdisjoint((KEY, SIGNATURE, TOKEN, EMULATOR)):
            options[TOKEN] = self._token(root)
        endpoint = options.get(ENDPOINT, "").rstrip("/")
        if endpoint.endswith(f"/{account}"):
            # Only Azurite has the account in its path. It cannot list after a name, so deltalake
            # has to be told that it is the emulator, whose address it takes from this variable.
            address = endpoint.removesuffix(f"/{account}")
            if os.environ.get("AZURITE_BLOB_STORAGE_URL", "http://127.0.0.1:10000") != address:
                raise ConfigError(f"{root}: for Azurite, set AZURITE_BLOB_STORAGE_URL={address}")
            options |= {EMULATOR: "true", ACCOUNT: str(account)}
        plain = EMULATOR in options or endpoint.startswith("http://")
        return options | {"allow_http": str(plain).lower()}

    def _token(self, root: str) -> str:
        from azure.core.exceptions import AzureError

        try:
            return self._tokens()
        except (AzureError, ValueError):
            raise StorageError(
                f"{root}: no Azure credentials worked; run `az login`, or set AZURE_STORAGE_KEY,"
                " or AZURE_CLIENT_ID with AZURE_TENANT_ID and AZURE_CLIENT_SECRET"
            ) from None

    @cached_property
    def _tokens(self) -> Callable[[], str]:
        """It keeps a token until shortly before its end."""
        from azure.identity import DefaultAzureCredential, get_bearer_token_provider

        logging.getLogger("azure.identity").setLevel(logging.ERROR)  # It lists all that it tried.
        return get_bearer_token_provider(DefaultAzureCredential(), SCOPE)
