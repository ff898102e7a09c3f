import pytest

from shared.common.errors import ConfigError
from shared.common.redaction import redact
from shared.config.settings import resolve_settings, settings_for
from tests.config.samples import ORDERS


def test_a_missing_setting_fails_only_when_it_is_resolved(load):
    written = load(ORDERS).connections["warehouse"].database
    assert resolve_settings(written, {"WAREHOUSE": "sqlite:///${AS_IS}.db"}) == "sqlite:///${AS_IS}.db"
    with pytest.raises(ConfigError, match="the setting WAREHOUSE is not set"):
        resolve_settings(written, {})
    with pytest.raises(ConfigError, match="the setting WAREHOUSE is empty"):
        resolve_settings(written, {"WAREHOUSE": ""})


def test_an_unresolved_key_vault_reference_is_named():
    with pytest.raises(ConfigError, match="CRM is a Key Vault reference that was not resolved"):
        resolve_settings("${CRM}", {"CRM": "@Microsoft.KeyVault(VaultName=v;SecretName=s)"})


def test_a_password_inside_a_url_is_escaped_and_redacted():
    url = resolve_settings(
        "postgresql://app:${PASSWORD}@${HOST}/db", {"PASSWORD": "p@ss/#1", "HOST": "db:5432"}
    )
    assert url == "postgresql://app:p%40ss%2F%231@db:5432/db"
    assert redact(f"{url} p@ss/#1") == "postgresql://app:***@db:5432/db ***"


def test_loading_has_the_secrets_of_settings_redacted(load):
    load(ORDERS, {"WAREHOUSE": "Server=db;User ID=app;Password={Zq7;x};Encrypt=yes"})
    assert redact("login to db with Zq7;x failed") == "login to db with *** failed"


@pytest.mark.parametrize(
    "connection",
    [
        '{database: "postgresql://app:hunter2@db/sales"}',
        '{database: "postgresql://app:hunter2?#/@db/sales"}',
        '{database: "postgresql://app@corp:hunter2@db/sales"}',
        '{database: "postgresql://app@db/sales?password=hunter2"}',
        '{database: "postgresql://app:${PART}hunter2@db/sales"}',
        '{database: "host=db password=hunter2"}',
        '{database: "Server=db;Pwd={hunter2};"}',
        '{database: "jdbc:sqlserver://db:1433;user=a@b;password=hunter2"}',
        '{storage: "AccountName=a;AccountKey=hunter2==", container: c}',
        '{storage: "https://a.blob.core.windows.net/?sv=1&sig=hunter2", container: c}',
    ],
)
def test_a_secret_in_the_file_is_refused_and_not_shown(faults, connection):
    (fault,) = faults(f"connections:\n  c: {connection}\npipelines: {{}}")
    assert fault.startswith("line 2: connections.c.")
    assert "must not be in this file" in fault
    assert "hunter2" not in fault


@pytest.mark.parametrize(
    "connection",
    [
        "{database: Server=db,1433;Password=hunter2}",
        "{database: Server=db;Password=a,hunter2}",
        "{databse: postgresql://app:hunter2@db}",
        "postgresql://app:hunter2@db",
        '{database: "postgresql://app:hunter2@db}',
    ],
)
def test_other_faults_show_no_secret(faults, connection):
    assert "hunter2" not in "".join(faults(f"connections:\n  c: {connection}\npipelines: {{}}"))


@pytest.mark.parametrize(
    "database",
    [
        "postgresql://app:${PASSWORD}@db:5432/sales",
        "postgresql://app@db:5432/sales?application_name=a@b",
        "postgresql://db:5432/sales?user=app@corp",
        "Server=tcp:db,1433;Password=${PASSWORD};Encrypt=yes",
        "Server=db;Pwd={${PASSWORD}}",
        "host=db password=${PASSWORD} sslmode=require",
        "sqlite:///C:/data/me@work/a.db",
    ],
)
def test_text_without_a_secret_is_accepted(load, database):
    assert (
        load(f"connections:\n  c:\n    database: '{database}'\npipelines: {{}}").connections["c"].database
        == database
    )


def test_a_malformed_reference_is_refused(faults):
    assert "a setting is written as ${NAME}" in faults(ORDERS.replace("${WAREHOUSE}", "${WAREHOUSE:-x}"))[0]


def test_the_environment_wins_over_local_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("BOTH", "environment")
    assert settings_for(tmp_path)["BOTH"] == "environment"
    (tmp_path / "local.settings.json").write_text('{"Values": {"BOTH": "file", "ONLY": 5}}', "utf-8-sig")
    assert [settings_for(tmp_path)[name] for name in ("BOTH", "ONLY")] == ["environment", "5"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"Values":\n{"A": "b",}}', "line 2: not valid JSON"),
        ("[]", "must have the form"),
        ('{"IsEncrypted": true, "Values": {}}', "func settings decrypt"),
    ],
)
def test_unusable_local_settings(tmp_path, content, message):
    (tmp_path / "local.settings.json").write_text(content)
    with pytest.raises(ConfigError, match=message):
        settings_for(tmp_path)
