import pytest

from tests.support.project import Project

MOVED_OUT = """
SELECT sum(pg_relation_size(reltoastrelid)) FROM pg_class WHERE relname LIKE 'orders%' AND reltoastrelid > 0
"""


@pytest.mark.parametrize("sink", [{}, {"partition_by": "day"}])
def test_postgresql_keeps_a_wide_row_of_short_values_whole(tmp_path, postgres_url, sink):
    texts = [f"the note that stands in column {number}" for number in range(150)]
    with Project(tmp_path, postgres_url) as project:
        project.configure(sink=sink)
        project.write("a.csv", f"day,{','.join(f'c{n}' for n in range(150))}\n2026-03-01,{','.join(texts)}\n")
        project.load()
        assert list(project.rows()[0][1:]) == texts
        with project.database.transaction() as session:
            assert session.query(MOVED_OUT) == [(0,)]
