import pytest

from shared.common.errors import ConfigError


@pytest.mark.parametrize(
    ("sink", "message"),
    [
        ({"retain": "90d"}, "retain needs partition_by"),
        ({"partition_by": "day", "retain": "6m"}, "m stands for minutes"),
        ({"partition_by": "day", "retain": "0d"}, "days or weeks"),
        ({"partition_by": {"column": "day", "period": "week"}}, "partition_by.period"),
    ],
)
def test_wrong_options(embedded, sink, message):
    with pytest.raises(ConfigError, match=message):
        embedded.configure(sink=sink)


def test_a_key_without_the_date(embedded):
    embedded.configure(sink={"partition_by": "day", "mode": "upsert", "key": "id"})
    embedded.write("a.csv", "id,day\n1,2026-06-01\n")
    with pytest.raises(ConfigError, match="key must include 'day'"):
        embedded.run()
    assert embedded.table() is None


@pytest.mark.parametrize(("column", "message"), [("id", "needs dates"), ("dya", "no such column")])
def test_a_new_table_needs_its_date_column(embedded, column, message):
    embedded.configure(sink={"partition_by": column})
    embedded.write("a.csv", "id,day\n1,2026-06-01\n")
    assert message in embedded.set_aside()["a.csv"]
    assert embedded.table() is None


def test_retain_never_goes_by_text(embedded):
    embedded.sql("CREATE TABLE orders (day text)", "INSERT INTO orders VALUES ('2001-01-01')")
    embedded.configure(sink={"partition_by": "day", "retain": "1d"})
    embedded.beside_other_rows()
    with pytest.raises(ConfigError, match="must be a date or timestamp column"):
        embedded.run()
    assert embedded.rows() == [("2001-01-01",)]


def test_retain_cannot_remove_what_another_pipeline_keeps(embedded):
    def pipeline(files, **sink):
        sink = {"connection": "warehouse", "partition_by": "day", **sink}
        return {"source": {"connection": "lake", "files": files}, "sink": sink}

    short, forever = pipeline("a.csv", table="orders", retain="1d"), pipeline("b.csv", table="Orders")
    embedded.write_config(pipelines={"short": short, "forever": forever})
    embedded.write("b.csv", "id,day\n1,2001-01-01\n")
    embedded.load("forever")
    with pytest.raises(ConfigError, match="the rows that forever loads"):
        embedded.run("short")
    assert len(embedded.rows("Orders")) == 1
