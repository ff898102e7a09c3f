"""${NAME} and ${NAME:-default} in the names of tables and paths."""

import pytest

from shared.common.errors import ConfigError
from shared.triggers.local_run import begin_local_run, run_to_end
from tests.support.command import lakeload
from tests.support.project import Project


def pipeline(table, files="*.csv"):
    return {
        "source": {"connection": "lake", "files": files},
        "sink": {"connection": "warehouse", "table": table},
    }


@pytest.fixture
def postgres(tmp_path, postgres_url):
    with Project(tmp_path, postgres_url) as made:
        made.write("dev/a.csv", "id\n1\n")
        yield made


def test_names_are_filled_in(postgres):
    postgres.sql("CREATE SCHEMA sales", "CREATE SCHEMA etl")
    postgres.settings |= {"SCHEMA": "sales", "STAGE": ""}
    postgres.connections["warehouse"]["ledger_schema"] = "${LEDGER:-etl}"
    postgres.write_config(pipelines={"orders": pipeline("${SCHEMA}.o${SUFFIX:-}", "${STAGE:-dev}/*.csv")})
    postgres.load()
    assert (postgres.rows("sales.o"), postgres.rows("etl.lakeload_files", ["path"])) == (
        [(1,)],
        [("dev/a.csv",)],
    )


def test_a_doubled_dollar_keeps_a_schema_that_is_named_like_a_setting(postgres):
    postgres.sql('CREATE SCHEMA "${SCHEMA}"')
    postgres.settings["SCHEMA"] = "sales"
    postgres.write_config(pipelines={"orders": pipeline("$${SCHEMA}.o", "dev/*.csv")})
    assert postgres.workspace.pipeline("orders").sink.table == "${SCHEMA}.o"
    assert (postgres.load(), postgres.rows('"${SCHEMA}".o')) == ((1, 1), [(1,)])


def test_a_set_of_tables_and_a_lake_path_are_filled_in(embedded):
    embedded.sql("CREATE TABLE x_a (id int)", "INSERT INTO x_a VALUES (1)")
    sink = {"connection": "lake", "path": "${STAGE}/{table}/"}
    step = {"tables": "${PREFIX:-x}_*", "source": {"connection": "warehouse", "cursor": "id"}, "sink": sink}

    def start():
        embedded.write_config(sequences={"all": {"pipelines": [step]}})
        return next(run_to_end(embedded.workspace, begin_local_run(embedded.workspace, "all")))

    with pytest.raises(ConfigError, match="the setting STAGE is not set"):
        start()
    embedded.settings["STAGE"] = "prod"
    assert (start().rows, len(list(embedded.inbox.glob("prod/x_a/*.parquet")))) == (1, 1)


def test_a_missing_setting_stops_only_the_pipelines_that_use_it(embedded):
    embedded.write("a.csv", "id\n1\n")
    embedded.write_config(pipelines={"stopped": pipeline("${SCHEMA}.o"), "orders": pipeline("orders")})
    message = "pipelines.stopped.sink.table: the setting SCHEMA is not set"
    for command in (["run", "stopped"], ["check"]):
        result = lakeload(*command, project=embedded)
        assert (result.code, message in " ".join((result.out + result.err).split())) == (2, True)
    assert embedded.load() == (1, 1)
    shown = lakeload("status", "--json", project=embedded).json["pipelines"]
    assert [(it["name"], it["health"]) for it in shown] == [("stopped", "failed"), ("orders", "ok")]


@pytest.mark.parametrize(
    ("name", "value", "why"),
    [
        *(
            ("PART", value, "may hold only")
            for value in ("a.b", "../up", "*", "a]", "{date}", " a", "${PART}")
        ),
        ("PW", "hunter2", "is a secret"),
        ("DB_PASSWORD", "hunter2", "is a secret"),
        ("COPY", "a-very-long-secret", "is a secret"),
    ],
)
def test_a_setting_can_neither_reshape_a_name_nor_put_a_secret_in_it(embedded, name, value, why):
    embedded.settings |= {"LONG": "a-very-long-secret", name: value}
    embedded.connections |= {
        it: {"database": f"postgresql://u:${{{it}}}@localhost/x"} for it in ("PW", "LONG")
    }
    embedded.write_config(pipelines={"orders": pipeline(f"o_${{{name}}}")})
    with pytest.raises(ConfigError, match=why):
        embedded.workspace.pipeline("orders")
    assert embedded.workspace.runnable("orders").sink.table == f"o_${name}"


@pytest.mark.parametrize(
    ("table", "why"),
    [("${A:b}.o", "write a setting as"), ("${A:-a.b}", "the default"), ("${A:-}.o", "empty")],
)
def test_a_misspelt_variable_is_a_fault_with_its_line(embedded, table, why):
    with pytest.raises(ConfigError, match=rf"line \d+: pipelines.orders.sink.table: .*{why}"):
        embedded.write_config(pipelines={"orders": pipeline(table)})
