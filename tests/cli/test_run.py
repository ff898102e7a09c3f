from importlib.metadata import version

from tests.support.command import lakeload


def test_run_then_runs(embedded):
    embedded.write("a.csv", "id\n1\n2\n")
    result = lakeload("run", project=embedded)
    assert result.code == 0 and result.out.startswith("orders: succeeded, 1 file, 2 rows, in ")
    assert lakeload("run", "orders", "--json", project=embedded).json[0]["rows"] == 0
    assert [run["rows"] for run in lakeload("runs", "--json", project=embedded).json] == [0, 2]
    assert lakeload("runs", project=embedded).out.count("succeeded") == 2


def test_the_version_is_that_of_the_installed_package():
    result = lakeload("--version")
    assert (result.code, result.out) == (0, f"lakeload {version('lakeload')}\n")


def test_a_dry_run_loads_nothing(embedded):
    embedded.write("a.csv", "id\n1\n")
    assert lakeload("run", "--dry-run", project=embedded).out == "orders: would load\n  a.csv\n"
    assert embedded.table() is None


def test_bad_data_exits_1_for_as_long_as_the_file_is_set_aside(embedded):
    embedded.sql("CREATE TABLE orders (id int)")
    embedded.write("a\x1b[2J.csv", "id\n1\nmany\n")
    for _ in range(2):
        result = lakeload("run", project=embedded)
        assert result.code == 1 and "a\\x1b[2J.csv: line 3, column 'id'" in result.out
    assert embedded.rows() == []


def test_bad_configuration_exits_2_and_names_the_key(embedded):
    embedded.config_path.write_text(embedded.config_path.read_text().replace("table:", "tabel:"))
    result = lakeload("run", project=embedded)
    assert result.code == 2 and "tabel" in result.err and "table" in result.err


def test_an_unknown_pipeline_or_a_missing_setting_exits_2(embedded):
    result = lakeload("run", "order", project=embedded)
    assert (result.code, result.err) == (2, "There is no pipeline 'order'; did you mean 'orders'?\n")
    (embedded.directory / "local.settings.json").unlink()
    result = lakeload("run", project=embedded)
    assert result.code == 2 and "WAREHOUSE" in result.err


def test_init_writes_a_configuration_that_runs_and_never_overwrites_one(tmp_path):
    config = tmp_path / "new" / "pipelines.yaml"
    assert lakeload("init", "--config", config).code == 0
    (tmp_path / "new" / "inbox" / "a.csv").write_text("id\n1\n")
    assert lakeload("run", "--json", "--config", config).json[0]["rows"] == 1
    assert lakeload("init", "--config", config).code == 2


def test_the_demo_ends_with_each_row_once():
    result = lakeload("demo")
    assert result.code == 0
    assert [line.split() for line in result.out.splitlines() if line.endswith(".csv")][:4] == [
        ["1", "08123", "19.99", "monday.csv"],
        ["2", "90210", "25.00", "monday.csv"],
        ["3", "10001", "45.38", "tuesday.csv"],
        ["4", "60601", "7.50", "late.csv"],
    ]
