import pytest
from azure.identity import ManagedIdentityCredential

from shared.common.credentials import PlatformTokens, azure_credential, use_credential
from shared.common.errors import ConfigError, LakeloadError
from shared.common.redaction import redact
from shared.storage.accounts import StorageAccount
from shared.storage.errors import storage_errors
from tests.support.databases import unique_name

KEY = "c2VjcmV0LWFjY291bnQta2V5"


def places(account):
    return account.name, [account.endpoint(service) for service in ("blob", "queue", "table")]


def hosts(suffix="core.windows.net"):
    return "acme", [f"https://acme.{service}.{suffix}" for service in ("blob", "queue", "table")]


@pytest.mark.parametrize(
    "text",
    [
        "https://acme.blob.core.windows.net",
        " https://acme.dfs.core.windows.net/\n",
        f"DefaultEndpointsProtocol=https;AccountName=acme;AccountKey={KEY};EndpointSuffix=core.windows.net",
        f"accountname=acme; accountkey={KEY};",
        "BlobEndpoint=https://acme.blob.core.windows.net/;SharedAccessSignature=sv=1&sig=signed%2Btext",
    ],
)
def test_every_form_names_the_same_services(text):
    assert places(StorageAccount(text)) == hosts()


def test_other_clouds_and_the_emulator():
    china = StorageAccount(f"AccountName=acme;AccountKey={KEY};EndpointSuffix=core.chinacloudapi.cn")
    assert places(china) == hosts("core.chinacloudapi.cn")
    local = [f"http://127.0.0.1:{port}/devstoreaccount1" for port in (10000, 10001, 10002)]
    assert places(StorageAccount("UseDevelopmentStorage=true")) == ("devstoreaccount1", local)


@pytest.mark.parametrize(
    "settings",
    [
        {"AzureWebJobsStorage": f"AccountName=acme;AccountKey={KEY}"},
        {"AzureWebJobsStorage": "", "AzureWebJobsStorage__accountName": "acme"},
        {"AZUREWEBJOBSSTORAGE__BLOBSERVICEURI": "https://acme.blob.core.windows.net/"},
        {"AzureWebJobsStorage__queueServiceUri": "https://acme.queue.core.windows.net"},
    ],
)
def test_the_settings_of_a_functions_connection(settings):
    assert places(StorageAccount.from_setting("AzureWebJobsStorage", settings)) == hosts()
    assert StorageAccount.from_setting("Other", settings) is None


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("", "give a connection string"),
        (KEY, "give a connection string"),
        (f"AccountKey={KEY}", "give a connection string"),
        ("abfss://lake@acme.dfs.core.windows.net/orders", "put the container in `container`"),
        (f"https://acme.blob.core.windows.net/lake?sig={KEY}", "put the container in `container`"),
        (f"AccountName=acme;AccountKey={KEY}x", "copy the connection string again"),
        ("http://acme.blob.core.windows.net", "needs https://"),
    ],
)
def test_mistakes_are_named_without_the_secret(text, fix):
    with pytest.raises(ConfigError, match=fix) as raised:
        StorageAccount(text)
    assert KEY not in str(raised.value)


def test_keys_and_signatures_are_redacted():
    StorageAccount(f"AccountName=acme;AccountKey={KEY}")
    StorageAccount("https://acme.blob.core.windows.net?sv=1&sig=other%2Bsignature")
    assert redact(f"{KEY} other%2Bsignature other+signature") == "*** *** ***"


def test_a_queue_works_and_its_errors_are_ours(azurite):
    queue = StorageAccount(azurite).queue_service().create_queue(unique_name())
    queue.delete_queue()
    with pytest.raises(LakeloadError, match=r"^Could not send: .*\(QueueNotFound\)$"), storage_errors("send"):
        queue.send_message("x")


def test_in_azure_the_managed_identity_signs_in(monkeypatch):
    monkeypatch.setenv("IDENTITY_ENDPOINT", "http://127.0.0.1/never-asked")
    monkeypatch.setenv("IDENTITY_HEADER", "unused")
    use_credential(None)
    assert isinstance(azure_credential(), PlatformTokens)
    assert isinstance(azure_credential()._credential, ManagedIdentityCredential)
    assert azure_credential() is azure_credential()
