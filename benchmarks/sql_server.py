"""lakeload beside pyodbc's `fast_executemany`, into the server that LAKELOAD_TEST_MSSQL names."""

from collections.abc import Callable
from contextlib import closing

import pyarrow as pa
import pyarrow.csv

from benchmarks.comparisons import check, median
from benchmarks.contenders import Timing, lakeload, timed
from benchmarks.datasets import Dataset
from benchmarks.jobs import Job, empty_sink
from shared.databases.mssql import SqlServer

ORDERS = Dataset(4, 125_000)

_CREATE = """
    CREATE TABLE orders (
        order_id bigint, amount decimal(12, 2), customer_id int, ordered_at datetime2(0), ship_date date,
        status nvarchar(20), country nvarchar(2), quantity int, is_gift bit, note nvarchar(100))"""
_CSV = pyarrow.csv.ConvertOptions(
    column_types={"amount": pa.decimal128(12, 2)}, null_values=[""], strings_can_be_null=True
)


def _fast_executemany(job: Job) -> Timing:
    """Only the inserts and their commits count, whereas lakeload's time is that of its whole process."""
    assert job.folder is not None
    seconds = 0.0
    with closing(SqlServer(job.sink).connect()) as connection:
        connection.autocommit = False
        cursor = connection.cursor()
        cursor.fast_executemany = True

        def insert() -> None:
            cursor.executemany(f"INSERT INTO orders VALUES ({', '.join('?' * len(rows[0]))})", rows)
            connection.commit()

        for path in sorted(job.folder.iterdir()):
            columns = pyarrow.csv.read_csv(path, convert_options=_CSV).to_pydict()
            rows = list(zip(*columns.values(), strict=True))
            seconds += timed(insert).seconds
    return Timing(seconds)


def _load(driver: Callable[[Job], Timing]) -> Timing:
    with empty_sink("mssql") as (directory, url):
        with closing(SqlServer(url).connect()) as connection:
            connection.execute(_CREATE)
        job = Job(directory, url, folder=ORDERS.folder)
        timing = driver(job)
        check(job, ORDERS.totals)
        return timing


def compare_sql_server(repeats: int) -> tuple[Timing, Timing]:
    """The medians of lakeload and of pyodbc, which take turns."""
    pairs = [(_load(lambda job: lakeload(job).time()), _load(_fast_executemany)) for _ in range(repeats)]
    return median([ours for ours, _ in pairs]), median([theirs for _, theirs in pairs])
