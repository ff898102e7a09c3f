from datetime import timedelta

import pytest

from shared.control.clock import utc_now
from shared.operations.explain import explain


def prune_everything(project):
    assert project.workspace.runs.prune(utc_now() + timedelta(days=400)) == 1
    assert project.workspace.runs.recent() == []
    project.reopen()


@pytest.mark.parametrize("sink", ["table", "lake"])
def test_pruning_never_lets_a_file_load_twice(site, sink):
    site.configure(source={"files": "in/**"}) if sink == "table" else site.convert()
    site.write("in/a.csv", "id\n1\n")
    run = site.run()
    prune_everything(site)
    site.write("in/a.csv", "id\n1\n")
    site.write("in/b.csv", "id\n2\n")
    assert site.load() == (1, 1)
    assert site.rows() == [(1,), (2,)] if sink == "table" else site.ids() == [1, 2]
    assert explain(site.workspace, "in/a.csv")[0].run == run.id


def test_pruning_never_lets_a_row_load_twice(site):
    site.sql("CREATE TABLE orders (id int)", "INSERT INTO orders VALUES (1)")
    site.export({"cursor": "id"})
    site.load()
    prune_everything(site)
    site.sql("INSERT INTO orders VALUES (2)")
    site.load()
    assert site.ids() == [1, 2]
