from shared.sinks.table.modes.upsert import Merge
from tests.support.project import Project

ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'orders'"


def test_a_merge_reads_only_the_rows_that_it_meets(tmp_path, postgres_url, monkeypatch):
    write, read = Merge.write, []

    def counting(merge, session, *arguments):
        [(before,)] = session.query(ROWS_READ)
        count = write(merge, session, *arguments)
        read.append(session.query(ROWS_READ)[0][0] - before)
        return count

    monkeypatch.setattr(Merge, "write", counting)
    with Project(tmp_path, postgres_url) as project:
        project.sql("CREATE TABLE orders (id bigint PRIMARY KEY, n int)")
        project.sql("INSERT INTO orders SELECT 2 * n, 0 FROM generate_series(1, 20000) n", "ANALYZE orders")
        project.configure(sink={"mode": "upsert"})
        project.write("a.csv", "id,n\n" + "".join(f"{id},1\n" for id in range(40_000, 0, -19)))
        assert project.load() == (1, 2106)
    assert 1053 <= sum(read) < 3 * 1053
