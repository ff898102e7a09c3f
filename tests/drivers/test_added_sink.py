"""A new kind of sink works with both kinds of source, and with the commands, through its interface alone."""

import pytest

from shared.engine.drivers import register_sink
from tests.drivers.memory_sink import STORES, ListOptions
from tests.support.command import lakeload
from tests.support.copying import Copying


@pytest.fixture
def added(tmp_path, sqlite_url):
    register_sink("list", ListOptions, "tests.drivers.memory_sink:ListSink")
    STORES.clear()
    with Copying(tmp_path, "sqlite:///crm.db", sqlite_url) as project:
        yield project


def configure(project, **source):
    sink = {"connection": "lake", "list": "orders"}
    project.write_config(pipelines={"orders": {"source": source, "sink": sink}})


def verdict(project):
    return lakeload("verify", "--deep", "--json", project=project).json[0]["verdict"]


def test_it_takes_each_file_once_and_the_commands_tell_of_it(added):
    configure(added, connection="lake", files="*.csv")
    added.write("a.csv", "id\n1\n2\n")
    assert (added.load(), added.load()) == ((1, 2), (0, 0))
    assert verdict(added) == "no difference"
    added.write("a (1).csv", "id\n1\n2\n")
    assert list(added.set_aside()) == ["a (1).csv"]
    assert STORES["orders"].rows == [{"id": "1"}, {"id": "2"}]
    assert lakeload("status", "--json", project=added).json["pipelines"][0]["set_aside_count"] == 1
    [found] = lakeload("explain", "a.csv", "--json", project=added).json
    assert (found["verdict"], found["rows"]) == ("loaded", 2)
    added.delete("a (1).csv")
    added.load()
    STORES["orders"].rows.pop()
    assert verdict(added) == "differs"


def test_it_takes_each_row_once_and_the_commands_tell_of_it(added):
    added.create("id int PRIMARY KEY")
    configure(added, connection="crm", table="src", cursor="id")
    for id in (1, 2):
        added.insert((id,))
        assert (added.copied(), added.copied()) == (1, 0)
    assert STORES["orders"].rows == [{"id": 1}, {"id": 2}]
    assert lakeload("status", "--json", project=added).json["pipelines"][0]["watermark"] == "2"
    assert (lakeload("check", project=added).code, verdict(added)) == (0, "no difference")
    STORES["orders"].rows.append({"id": 2})
    assert verdict(added) == "differs"
