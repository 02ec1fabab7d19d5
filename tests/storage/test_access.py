"""Each cloud's standard settings reach every client."""

import os
import ssl
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import boto3
import pytest
from botocore.awsrequest import AWSResponse
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support.project import Project
from support.proxy import proxy_for
from support.servers import aws_profile, aws_server, cloud_settings, free_port

from dq import storage
from dq.config.notify import EventBridge
from dq.core.errors import ConfigError, DqError, StorageError
from dq.notify.channels.amazon import EventBridgeChannel
from dq.notify.channels.channel import Notification, Undelivered
from dq.storage.aws import Aws
from dq.storage.iceberg.catalog import Catalog
from dq.storage.iceberg.io import Stored, StoreIO

VPC = "https://bucket.vpce-1a2b.s3.eu-west-2.vpce.amazonaws.com"
ADDRESSES = [
    ({}, "lake", "https://lake.s3.eu-west-2.amazonaws.com", "true"),
    ({"AWS_REGION": "eu-west-2"}, "lake", "https://lake.s3.eu-west-2.amazonaws.com", "true"),
    ({"AWS_REGION": "us-west-1"}, "a.b", "https://s3.eu-west-2.amazonaws.com", "false"),
    ({"AWS_REGION": "us-west-1", "AWS_USE_FIPS_ENDPOINT": "true"}, "lake", "https://lake.s3-fips.eu-west-2.amazonaws.com", "true"),
    ({"AWS_REGION": "eu-west-2", "AWS_ENDPOINT_URL_S3": VPC}, "lake", VPC, "false"),
]  # fmt: skip


@pytest.mark.parametrize("variables, bucket, endpoint, is_virtual", ADDRESSES)
def test_amazons_own_endpoints(monkeypatch, variables, bucket, endpoint, is_virtual):
    class Empty:
        def stream(self):
            yield b""

    def send(_, request):  # Nothing leaves the process.
        status = 403 if b"/eu-west-2/s3/" in request.headers["Authorization"] else 301
        return AWSResponse(request.url, status, {"x-amz-bucket-region": "eu-west-2"}, Empty())

    monkeypatch.setattr("botocore.httpsession.URLLib3Session.send", send)
    keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_CONFIG_FILE": os.devnull}
    with cloud_settings(**keys, **variables):
        options = Aws().access(f"s3://{bucket}")
    names = ("aws_region", "aws_endpoint_url", "aws_virtual_hosted_style_request", "allow_http")
    assert [options[name] for name in names] == ["eu-west-2", endpoint, is_virtual, "false"]


def test_every_client_takes_an_endpoint_that_holds_the_bucket(s3, tmp_path, monkeypatch):
    """As Amazon's own do, in the host's name."""
    (bucket, proxy), address = s3, Aws._address
    whole = f"{proxy.url}/{bucket.removeprefix('s3://')}"
    virtual = dict.fromkeys(("aws_endpoint_url", "aws_endpoint_url_s3"), whole)
    virtual["aws_virtual_hosted_style_request"] = "true"
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", proxy.url)
    monkeypatch.setattr(Aws, "_address", lambda *given: address(*given) | virtual)
    assert gated_twice(Project(tmp_path, top={"lake": bucket}, key=["id"]))


def gated_twice(project):
    """The second date has Polars read curated."""
    for day in ("2026-06-01", "2026-06-02"):
        project.deliver(day, "id\n1\n")
    return [(a.outcome, a.replaced) for a in project.run()] == [("published", 0), ("published", 1)]


def test_missing_credentials_and_profiles_are_named(s3, monkeypatch):
    bucket, _ = s3
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", os.devnull)
    monkeypatch.setenv("AWS_CONFIG_FILE", os.devnull)
    with cloud_settings(AWS_ACCESS_KEY_ID=""), pytest.raises(StorageError, match="no AWS cred"):
        storage.at(bucket).walk(bucket)
    with cloud_settings(AWS_PROFILE="prod"), pytest.raises(StorageError, match=r"\(prod\)"):
        storage.at(bucket).walk(bucket)


def test_a_profiles_keys_do_not_reach_the_environment(s3, tmp_path):
    """A child process would prefer them to the profile, long after they have expired."""
    project = Project(tmp_path, top={"lake": s3[0]})
    project.deliver("2026-06-01", "id\n1\n")
    with aws_profile(tmp_path) as issue:
        issue("s3cret", 3600)
        assert project.run()[0].outcome == "published"
        inherited = subprocess.check_output(["env"], text=True)
    assert "AWS_ACCESS_KEY_ID" not in inherited and "s3cret" not in inherited


def self_signed(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=dq-test"), timedelta(days=1)
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    certificate = draft.add_extension(loopback, False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / "ca.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context


def test_a_private_authority(tmp_path):
    with aws_server() as moto, proxy_for(moto, self_signed(tmp_path)) as proxy:
        boto3.client("s3").create_bucket(Bucket="private")
        project = Project(tmp_path, top={"lake": "s3://private"}, key=["id"])
        with cloud_settings(AWS_ENDPOINT_URL=proxy.url, AWS_CA_BUNDLE=str(tmp_path / "ca.pem")):
            assert gated_twice(project)
        absent = cloud_settings(AWS_ENDPOINT_URL=proxy.url, AWS_CA_BUNDLE="absent.pem")
        with absent, pytest.raises(ConfigError, match="absent.pem: no such file"):
            project.run()


def test_sinks_and_glue_take_aws_region(monkeypatch):
    event = Notification({"detail-type": "test", "detail": {}}, None)
    with aws_server(), cloud_settings(AWS_REGION="eu-west-2", AWS_CONFIG_FILE=os.devnull):
        del os.environ["AWS_DEFAULT_REGION"]
        (channel := EventBridgeChannel(EventBridge())).send(event)
        glue = Catalog("dq", {"type": "glue"}).connect().glue
        assert channel.client.meta.region_name == glue.meta.region_name == "eu-west-2"
        del os.environ["AWS_REGION"]
        with pytest.raises(Undelivered, match="set AWS_REGION"):
            EventBridgeChannel(EventBridge()).send(event)


def test_a_catalogs_own_credentials_are_used(s3):
    bucket, proxy = s3
    storage.at(bucket).write(url := bucket + "/file", b"x")
    region = {"s3.region": "us-east-1"}
    assert isinstance(StoreIO(region).new_input(url), Stored)
    vended = {"s3.access-key-id": "vended", "s3.secret-access-key": "b", "s3.endpoint": proxy.url}
    assert len(StoreIO(region | vended).new_input(url)) == 1
    assert "Credential=vended/" in proxy.requests[-1].headers["authorization"]


CONTAINER = "abfss://data@shop.dfs.core.windows.net"
KEY, ACCOUNT = {"account_key": "a2V5=="}, {"account_name": "shop"}
AZURE = [
    ({"KEY": "a2V5=="}, CONTAINER, KEY),
    ({"ACCOUNT": "shop", "SAS_TOKEN": "sig=a"}, "abfss://data", ACCOUNT | {"sas_key": "sig=a"}),
    ({"CONNECTION_STRING": "AccountName=shop;AccountKey=a2V5==;EndpointSuffix=core.example"}, CONTAINER, ACCOUNT | KEY | {"endpoint": "https://shop.blob.core.example"}),
    ({}, CONTAINER, {"token": "entra"}),
    ({"ACCOUNT": "other", "KEY": "a2V5==", "ENDPOINT": "https://other.example"}, CONTAINER, {"token": "entra", "endpoint": "https://shop.blob.core.windows.net"}),
]  # fmt: skip


@pytest.mark.parametrize("variables, url, wanted", AZURE)
def test_azures_settings(monkeypatch, variables, url, wanted):
    from azure.core.credentials import AccessToken

    class Credential:
        def get_token(self, scope, **_):
            assert scope == "https://storage.azure.com/.default"
            return AccessToken("entra", 2**32)

    monkeypatch.setattr("azure.identity.DefaultAzureCredential", Credential)
    with cloud_settings(**{f"AZURE_STORAGE_{name}": value for name, value in variables.items()}):
        options = storage.at(url).client_options()
    prefix = "azure_storage_"
    assert {n.removeprefix(prefix): v for n, v in options.items() if prefix in n} == wanted


@pytest.mark.parametrize(
    "url, variables, told",
    [
        (CONTAINER, {"AZURE_STORAGE_KEY": "s3cret!"}, "the account's key is not Base64"),
        ("abfss://data", {}, "name its account"),
        ("abfss://data@shop", {"AZURE_STORAGE_KEY": "a2V5"}, "write it as abfss://CONTAINER@"),
    ],
)
def test_mistakes_in_azures_settings(url, variables, told):
    closed = cloud_settings(AZURE_STORAGE_ENDPOINT=f"http://127.0.0.1:{free_port()}", **variables)
    with closed, pytest.raises(DqError, match=told):
        storage.at(url).walk(url)


def test_a_local_path_loads_no_clouds_library():
    program = (
        "import sys, dq.pipeline, dq.notify; dq.storage.at('.').children('.'); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {"azure", "boto3", "obstore"}.isdisjoint(loaded)
