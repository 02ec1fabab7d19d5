"""A real Trino on loopback, with the catalogs `delta` and `iceberg` on the S3 of the environment."""

import json
import os
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from support.prefect_server import eventually
from support.servers import free_port

PACKAGE = "trino-server=434"
PLUGINS = ("delta-lake", "iceberg")
JAVA = ["java", "-Xmx2G", "-XX:+UseG1GC", "-XX:TieredStopAtLevel=1", "-Djdk.attach.allowAttachSelf"]


class QueryFailed(Exception):
    pass


@dataclass
class Trino:
    url: str

    def sql(self, statement):
        """Its rows, as tuples of JSON values."""
        headers, rows = {"X-Trino-User": "dq", "X-Trino-Time-Zone": "UTC"}, []
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"
        with httpx.Client(headers=headers, timeout=120, trust_env=False) as client:
            page = client.post(f"{self.url}/v1/statement", content=statement)
            while "error" not in (found := page.raise_for_status().json()):
                rows += map(tuple, found.get("data", ()))
                if "nextUri" not in found:
                    return rows
                time.sleep(0.05)
                page = client.get(found["nextUri"])
        raise QueryFailed(f"{statement}: {found['error']['message']}")

    def is_up(self):
        try:
            return bool(self.sql("SELECT * FROM system.runtime.nodes WHERE state = 'active'"))
        except (httpx.HTTPError, QueryFailed):
            return False


def installed(prefix):
    """Trino's folder, from conda-forge. By its URL, so that the machine's own Java 17 will do."""
    home = Path(prefix, "opt/trino-server")
    if not home.exists():
        search = ["micromamba", "search", "--json", "-c", "conda-forge", PACKAGE]
        url = json.loads(subprocess.check_output(search))["result"]["pkgs"][0]["url"]
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", prefix, url], check=True)
    return home


def configure(home, folder, port):
    s3 = {
        "hive.metastore.catalog.dir": f"file://{folder}/metastore",
        "hive.s3.endpoint": os.environ["AWS_ENDPOINT_URL"],
        "hive.s3.aws-access-key": os.environ["AWS_ACCESS_KEY_ID"],
        "hive.s3.aws-secret-key": os.environ["AWS_SECRET_ACCESS_KEY"],
        "hive.s3.path-style-access": "true",
        "hive.s3.streaming.enabled": "false",
    }
    files = {
        "config": {
            "node.environment": "test",
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{port}",
            "plugin.dir": folder / "plugin",
        },
        "catalog/delta": {
            "connector.name": "delta_lake",
            "hive.metastore": "file",
            "delta.register-table-procedure.enabled": "true",
            "delta.enable-non-concurrent-writes": "true",
            **s3,
        },
        "catalog/iceberg": {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "iceberg.register-table-procedure.enabled": "true",
            **s3,
        },
    }
    for name in ("etc/catalog", "plugin"):
        (folder / name).mkdir(parents=True)
    for name, settings in files.items():
        text = "".join(f"{key}={value}\n" for key, value in settings.items())
        (folder / f"etc/{name}.properties").write_text(text)
    for name in PLUGINS:
        (folder / "plugin" / name).symlink_to(home / "plugin" / name)


@contextmanager
def trino_server(home, folder, port=None):
    """Use it inside `aws_server`. Each catalog has an empty schema `lake`."""
    configure(home, folder, port := port or free_port())
    main = ["-cp", f"{home}/lib/*", "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]
    trino, log = Trino(f"http://127.0.0.1:{port}"), folder / "server.log"
    with (
        log.open("w") as out,
        subprocess.Popen([*JAVA, *main], cwd=folder, stdout=out, stderr=out) as process,
    ):
        try:
            eventually(lambda: process.poll() is not None or trino.is_up(), 600, pause=2)
            assert process.poll() is None, log.read_text()[-4000:]
            trino.sql("CREATE SCHEMA delta.lake")  # The catalogs share their metastore.
            yield trino
        finally:
            process.kill()
