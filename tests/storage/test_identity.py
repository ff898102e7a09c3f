"""Signing in with a token, on an Azurite that asks for one."""

import ipaddress
import time
from datetime import UTC, datetime, timedelta

import jwt
import pytest
from azure.core.credentials import AccessToken
from azure.identity import CredentialUnavailableError
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from shared.common.credentials import PlatformTokens, use_credential
from shared.common.errors import LakeloadError, TransientError
from shared.control.table_store import TableStore
from shared.storage.accounts import StorageAccount
from shared.storage.blob import BlobLake
from tests.support.databases import unique_name
from tests.support.storage import own_azurite


class Tokens:
    def __init__(self, audience="https://storage.azure.com"):
        self.audience = audience

    def get_token(self, *scopes, **options):
        assert scopes == ("https://storage.azure.com/.default",)
        now = int(time.time())
        claims = {
            "aud": self.audience,
            "iss": "https://sts.windows.net/test/",
            "iat": now - 60,
            "nbf": now - 60,
        }
        return AccessToken(jwt.encode(claims | {"exp": now + 3600}, None, "none"), now + 3600)


class NotSignedIn:
    def get_token(self, *scopes, **options):
        raise CredentialUnavailableError("Nobody is signed in")


def write_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate = builder.add_extension(address, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(private)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("azurite")
    write_certificate(folder)
    options = ["--oauth", "basic", "--cert", "cert.pem", "--key", "key.pem"]
    with own_azurite(folder, *options) as services, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(folder / "cert.pem"))
        patch.setenv("REQUESTS_CA_BUNDLE", str(folder / "cert.pem"))
        yield {f"Lake__{name}ServiceUri": f"{url}/devstoreaccount1" for name, url in services.items()}


def test_a_token_lists_reads_and_keeps_state(settings):
    use_credential(Tokens())
    account = StorageAccount.from_setting("Lake", settings)
    container = account.blob_service().create_container(unique_name())
    container.upload_blob("a.csv", b"id")
    lake = BlobLake(account, container.container_name)
    assert lake.read_many(list(lake.files())) == [b"id"]
    assert "_sdk" not in vars(lake)
    store = TableStore(account)
    assert store.create("p", "k", {"n": 1}) == store.get("p", "k")


@pytest.mark.parametrize(
    ("credential", "fix"),
    [(Tokens("https://elsewhere.test"), "Check the key, signature or identity"), (NotSignedIn(), "az login")],
)
def test_a_failed_sign_in_names_the_fix(settings, credential, fix):
    use_credential(credential)
    with pytest.raises(LakeloadError, match=fix):
        list(BlobLake(StorageAccount.from_setting("Lake", settings), "lake").files())


def test_an_outage_of_the_managed_identity_is_waited_out(settings):
    use_credential(PlatformTokens(NotSignedIn()))
    account = StorageAccount.from_setting("Lake", settings)
    for use in (BlobLake(account, "lake").folders, lambda: TableStore(account).get("p", "k")):
        with pytest.raises(TransientError, match="AZURE_CLIENT_ID"):
            use()
    use_credential(PlatformTokens(Tokens()))
    assert TableStore(StorageAccount.from_setting("Lake", settings)).get("p", "unknown") is None
