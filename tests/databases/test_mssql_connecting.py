import socket
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from azure.core.credentials import AccessToken

from shared.common.credentials import use_credential
from shared.common.errors import ConfigError, DuplicateKey, LakeloadError, RowsRefused, TransientError
from shared.databases.mssql import SqlServer, driver, errors
from shared.databases.mssql.address import connection_string, parse_address
from tests.support.mssql import run
from tests.support.project import Project

HOST = "acme.database.windows.net"
PORTAL_ADO = (
    f"Server=tcp:{HOST},1433;Initial Catalog=Sales;Persist Security Info=False;{{}};"
    "MultipleActiveResultSets=False;Encrypt=True;TrustServerCertificate=False;Connection Timeout=30;"
)


@pytest.mark.parametrize(
    "text",
    [
        f"mssql://loader:p%3B%7Dw'd+@{HOST}:1433/Sales",
        PORTAL_ADO.format('User ID=loader;Password="p;}w\'d+"'),
        f"Driver={{ODBC Driver 18 for SQL Server}};Server=tcp:{HOST},1433;Database=Sales;Uid=loader;"
        "Pwd={p;}}w'd+};Encrypt=yes;TrustServerCertificate=no;Connection Timeout=30;",
        f"jdbc:sqlserver://{HOST}:1433;database=Sales;user=loader;password={{p;}}}}w'd+}};encrypt=true;"
        "trustServerCertificate=false;hostNameInCertificate=*.database.windows.net;loginTimeout=30;",
    ],
    ids=["url", "ado", "odbc", "jdbc"],
)
def test_each_of_the_portals_strings_means_the_same(text):
    address = parse_address(text)
    assert (address.identity, address.uses_token) == (f"mssql://{HOST}:1433/sales", False)
    assert address.keywords == {
        "server": f"tcp:{HOST},1433",
        "database": "Sales",
        "uid": "loader",
        "pwd": "p;}w'd+",
        "encrypt": "yes",
        "trustservercertificate": "no",
        "app": "lakeload",
    }
    assert "pwd={p;}}w'd+}" in connection_string(address.keywords)


def test_identity_survives_a_new_secret_and_another_spelling():
    texts = [f"mssql://{HOST}/sales", f"Data Source={HOST.upper()};Database=SALES;User Id=b;Password=new-one"]
    assert {SqlServer(text).identity for text in texts} == {f"mssql://{HOST}:1433/sales"}
    assert SqlServer(f"mssql://{HOST}:3342/sales").identity == f"mssql://{HOST}:3342/sales"


@pytest.mark.parametrize(
    "sign_in",
    ['Authentication="Active Directory Default"', "Authentication=ActiveDirectoryMsi", "User ID=loader"],
)
def test_entra_signs_in_with_a_token_and_no_other_credential(sign_in):
    address = parse_address(PORTAL_ADO.format(sign_in))
    assert address.uses_token
    assert not {"uid", "pwd", "authentication"} & set(address.keywords)


def test_each_connection_gets_the_current_token():
    class Tokens:
        texts = iter(["ab", "c"])

        def get_token(self, scope):
            assert scope == "https://database.windows.net/.default"
            return AccessToken(next(self.texts), 0)

    use_credential(Tokens())
    assert [driver.token_attributes() for _ in range(2)] == [
        {1256: b"\4\0\0\0a\0b\0"},
        {1256: b"\2\0\0\0c\0"},
    ]


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("mssql://loader:hunter2@host", "name a server and a database"),
        ("mssql://loader:hunter2/x@host/db", "percent-encoded"),
        ("Server=host;Database=db;Password=x;hunter2;Uid=a", "quote a password"),
        (
            "Server=host;Database=db;Authentication=Active Directory Managed Identity;User Id=1",
            "AZURE_CLIENT_ID",
        ),
    ],
)
def test_a_wrong_string_is_refused_without_its_secret(text, advice):
    with pytest.raises(ConfigError, match=advice) as raised:
        SqlServer(text)
    assert "hunter2" not in str(raised.value)


def test_the_newest_installed_driver_is_chosen_and_else_the_bundled_one():
    old, new = "ODBC Driver 17 for SQL Server", "ODBC Driver 18 for SQL Server"
    assert driver.choose_driver(None, [new, "SQL Server", old]) == new
    assert driver.choose_driver(new, [old]) == old
    assert driver.choose_driver("/drivers/mine.so", [new]) == "/drivers/mine.so"
    assert Path(driver.choose_driver(new, [])).is_file()


def test_a_missing_unixodbc_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyodbc", None)
    with pytest.raises(LakeloadError, match="apt-get install unixodbc"):
        run(SqlServer("mssql://a:long-secret@127.0.0.1/db"), "SELECT 1")


def test_a_driver_that_cannot_load_names_what_it_needs(mssql_url):
    with pytest.raises(LakeloadError, match="install libltdl7"):
        run(SqlServer("mssql://a:long-secret@127.0.0.1/db?Driver=/missing/driver.so"), "SELECT 1")


@pytest.mark.parametrize(
    ("state", "text", "number", "condition"),
    [
        ("HY000", "Database 'a' on server 'b' is not currently available.", 40613, TransientError),
        ("40001", "Transaction (Process ID 52) was deadlocked", 1205, TransientError),
        ("42000", "Lock request time out period exceeded.", 1222, TransientError),
        ("23000", "The duplicate key value is (1205) (SQLExecute).", 2627, DuplicateKey),
        ("42000", "String or binary data would be truncated", 2628, RowsRefused),
        ("28000", "Login failed for user 'a'.", 18456, LakeloadError),
    ],
)
def test_errors_are_told_apart_by_number(state, text, number, condition):
    source = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"
    found, message = errors.classify(
        Exception(state, f"[{state}] {source}{text} ({number}) (SQLExecDirectW)")
    )
    assert found is condition
    assert message.startswith(f"SQL Server: {text} (error {number})")


def test_a_server_that_is_down_is_transient(mssql_url):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"mssql://a:long-secret@127.0.0.1:{silent.getsockname()[1]}/db?Timeout=1"
        with pytest.raises(TransientError):
            run(SqlServer(url), "SELECT 1")


def test_an_unverified_certificate_is_refused_by_default(mssql_url):
    if "trustservercertificate=yes" not in mssql_url.lower():
        pytest.skip("the server's certificate is trusted")
    with pytest.raises(LakeloadError, match="add TrustServerCertificate=yes") as raised:
        run(SqlServer(mssql_url.partition("?")[0]), "SELECT 1")
    assert not isinstance(raised.value, TransientError)


def test_parquet_loads_after_a_connection_in_a_new_process(tmp_path, mssql_url):
    """The driver loads the system's OpenSSL, which may be older than the one that Python needs."""
    with Project(tmp_path, mssql_url) as project:
        project.configure(source={"files": "*.parquet"})
        pq.write_table(pa.table({"id": [1, 2]}), project.inbox / "a.parquet")
        command = [sys.executable, "-m", "shared", "run", "--config", project.config_path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert project.rows() == [(1,), (2,)]
