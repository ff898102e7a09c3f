import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from shared.common.errors import ConfigError, LakeloadError, TransientError
from shared.common.redaction import redact
from shared.databases.addresses import address_of, ado_settings, libpq_settings, url_settings
from shared.databases.connect import open_database
from shared.databases.mysql.connection import tls_mode
from shared.databases.postgresql.database import connection_settings
from tests.databases.tables import read, run

PG, MY = "acme.postgres.database.azure.com", "acme.mysql.database.azure.com"
SPELLINGS = {
    f"postgresql://{PG}:5432/sales": [
        f"postgresql://ann:first-secret@{PG}/sales",
        f"postgres://bob:second-secret@{PG.upper()}:6432/sales?sslmode=require",
        f"host={PG} port=5432 dbname=sales user=ann password='a secret;' sslmode=require",
        f"Server={PG};Database=sales;Port=5432;User Id=ann;Password=first-secret;Ssl Mode=Require;",
        f"jdbc:postgresql://{PG}:5432/sales?user=ann&password=first-secret&sslmode=require",
    ],
    f"mysql://{MY}:3306/sales": [
        f"mariadb://ann:first-secret@{MY}:3306/sales",
        f'Server="{MY}";UserID = "ann";Password="a secret;";Database="sales";SslMode=MySqlSslMode.Required;',
        f"Database=sales; Data Source={MY}; User Id=ann; Password=first-secret",
        f"jdbc:mysql://{MY}:3306/sales?useSSL=true&user=ann",
    ],
    "postgresql://localhost:5432/sales": ["postgresql://127.0.0.1/sales", "Host=localhost;Database=sales"],
    "sqlite:///data/a.db": [
        "sqlite:///data/a.db",
        "sqlite:///./data/../data/a.db",
        "sqlite:///{home}/data/a.db",
    ],
}


@pytest.mark.parametrize(("identity", "spellings"), SPELLINGS.items())
def test_each_spelling_of_an_address_has_one_identity(identity, spellings, tmp_path):
    assert {open_database(text.format(home=tmp_path), tmp_path).identity for text in spellings} == {identity}
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "settings",
    [
        url_settings("postgresql://ann:p%40ss%20%22w%22%3B@db/sales"),
        ado_settings('Server=db;Database=sales;Uid=ann;Pwd="p@ss ""w"";"'),
        libpq_settings("""host=db dbname=sales user=ann password='p@ss "w";'"""),
    ],
)
def test_a_password_is_read_whole_and_kept_secret(settings):
    assert address_of(settings).password == 'p@ss "w";'
    assert redact('for p@ss "w";') == "for ***"


@pytest.mark.parametrize(
    "text",
    [
        "oracle://ann:hunter2@db/sales",
        "hunter2",
        "postgresql://ann:hunter2/x@db/sales",
        "postgresql://ann:12/hunter2@db/sales",
        "mysql://ann:1#hunter2@db/sales",
        "mysql://ann:hunter2@db",
        "mysql://ann@db/sales?hunter2=1",
        f"Server={PG};Database=sales;Password=first;hunter2=1",
        "postgresql://db/sales?sslmode=hunter2",
        "sqlite://hunter2.db",
        "sqlite:///:memory:",
    ],
)
def test_a_malformed_string_is_refused_without_being_shown(text, tmp_path):
    with pytest.raises(ConfigError) as raised:
        open_database(text, tmp_path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("query", ["", "?sslmode=require"])
def test_azure_hosts_are_verified(query):
    assert (
        connection_settings(address_of(url_settings(f"postgresql://{PG}/d{query}")))["sslmode"]
        == "verify-full"
    )
    assert tls_mode(address_of(url_settings(f"mysql://{MY}/d{query}"))) == "verify_identity"


def test_only_the_driver_in_use_is_imported(tmp_path):
    script = (
        "import sys, pathlib; from shared.databases.connect import open_database;"
        f"open_database('sqlite:///a.db', pathlib.Path({str(tmp_path)!r})).table_names();"
        "print(sorted({'psycopg', 'pymysql', 'pyodbc', 'pyarrow'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_refused_connection_is_transient(scheme, opened):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TransientError, match="refused"):
            run(opened(f"{scheme}://ann@127.0.0.1:{unused.getsockname()[1]}/sales"), "SELECT 1")


@pytest.mark.parametrize("fixture", ["postgres_url", "mysql_url"])
def test_a_wrong_login_or_database_is_final_and_shows_no_secret(fixture, request, opened):
    url = urlsplit(request.getfixturevalue(fixture))
    stranger = url._replace(netloc=f"stranger:not-the-password@{url.hostname}:{url.port}")
    for wrong in (stranger, url._replace(path="/absent")):
        with pytest.raises(LakeloadError, match=r"stranger|absent") as raised:
            read(opened(wrong.geturl()), "SELECT 1")
        assert type(raised.value) is LakeloadError
        assert "not-the-password" not in str(raised.value)
