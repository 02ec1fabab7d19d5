"""Only the command changes its process's environment."""

import os
import re
from pathlib import Path
from unittest import mock

import certifi
import pytest

import dq
from dq.core.errors import ConfigError
from dq.core.startup import set_variables
from dq.storage.azure import Azure

SETS = re.compile(r"environ(\[.*\] = |\.setdefault|\.update| \|= )|putenv")
AZURITE = "AccountName=a;AccountKey=dGVzdA==;BlobEndpoint=http://127.0.0.1:22001/a;"


def test_library_code_sets_no_variable():
    root = Path(dq.__file__).parent
    files = {file.relative_to(root) for file in root.rglob("*.py") if SETS.search(file.read_text())}
    assert {str(f) for f in files if f.parts[0] not in ("cli", "flows")} == {"core/startup.py"}


@mock.patch.dict(os.environ, {"AZURE_STORAGE_CONNECTION_STRING": AZURITE}, clear=True)
def test_only_the_command_names_azurite_by_itself():
    root = "abfss://data@a.dfs.core.windows.net"
    with pytest.raises(ConfigError, match="set AZURITE_BLOB_STORAGE_URL=http://127.0.0.1:22001$"):
        Azure().access(root)
    set_variables()
    assert Azure().access(root)["azure_storage_use_emulator"] == "true"


def test_the_command_trusts_the_bundle_besides_the_usual_authorities(tmp_path):
    (bundle := tmp_path / "ca.pem").write_text("a private authority")
    with mock.patch.dict(os.environ, AWS_CA_BUNDLE=str(bundle), SSL_CERT_FILE=certifi.where()):
        set_variables()
        trusted = Path(os.environ["SSL_CERT_FILE"]).read_bytes()
    assert trusted == Path(certifi.where()).read_bytes() + b"\na private authority"
