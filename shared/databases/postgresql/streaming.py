"""Rows out of PostgreSQL through ADBC, which decodes binary COPY straight into Arrow."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import adbc_driver_manager as adbc
import adbc_driver_postgresql  # type: ignore[import-untyped]
import pyarrow as pa

from shared.common.columns import Column, Kind
from shared.common.errors import LakeloadError
from shared.common.redaction import redact
from shared.databases.pool import Pool, discard
from shared.databases.postgresql import types
from shared.databases.postgresql.errors import condition_of_read
from shared.databases.reading import BATCH_BYTES, exact_batch

# The driver shifts these to 1970 without a check, so infinity would come out as some other moment.
_CLAMPED = {
    Kind.DATE: "date",
    Kind.TIMESTAMP: "timestamp",
    Kind.TIMESTAMPTZ: "timestamptz",
}
_PREAMBLE = re.compile(r"^.*?\b(ERROR|FATAL): ")


def selected(name: str, oid: int) -> str:
    """Write the expression that brings a column out as a type that the driver decodes exactly."""
    type = types.column_type(oid)
    if cast := _CLAMPED.get(type.kind):
        beyond = f"'20000-01-01'::{cast}"
        return f"CASE WHEN {name} > {beyond} OR {name} = '-infinity' THEN {beyond} ELSE {name} END"
    # The driver would make text of a numeric too, more slowly than the server.
    as_text = not types.is_modelled(oid) or type.kind in (Kind.UUID, Kind.JSON, Kind.DECIMAL)
    return f"{name}::text" if as_text else name


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except (adbc.Error, OSError, pa.ArrowException) as error:
        report = str(error).partition("Query was:")[0]
        condition = condition_of_read(getattr(error, "sqlstate", None), report)
        message = _PREAMBLE.sub("", report)
        raise condition(redact(" ".join(message.split()))) from None


class _Link:
    """A connection. Opening one is slow, since the driver reads the server's types."""

    def __init__(self, conninfo: str) -> None:
        with _translating(), ExitStack() as stack:
            database = stack.enter_context(adbc_driver_postgresql.connect(conninfo))
            self.connection = stack.enter_context(adbc.AdbcConnection(database))
            self.close = stack.pop_all().close

    def execute(self, sql: str) -> None:
        with _translating(), adbc.AdbcStatement(self.connection) as statement:
            statement.set_sql_query(sql)
            statement.execute_update()

    def batches(self, select: str, columns: Sequence[Column]) -> Iterator[pa.RecordBatch]:
        with ExitStack() as stack:
            with _translating():
                statement = stack.enter_context(adbc.AdbcStatement(self.connection))
                statement.set_options(**{"adbc.postgresql.batch_size_hint_bytes": str(BATCH_BYTES)})
                statement.set_sql_query(select)
                handle, _ = statement.execute_query()
                reader = stack.enter_context(pa.RecordBatchReader.from_stream(handle))

            def fetch() -> pa.RecordBatch | None:
                with _translating():
                    batch = next(reader, None)
                return None if batch is None else exact_batch(columns, batch.columns, _unwrapped)

            yield from _one_ahead(fetch, self._interrupt)

    def _interrupt(self) -> None:
        with suppress(adbc.Error):
            self.connection.cancel()


def stream(
    conninfo: str, idle: Pool, settings: Sequence[str], select: str, columns: Sequence[Column]
) -> Generator[pa.RecordBatch]:
    """Stream a query's rows.

    The query runs when the first batch is asked for. Only a read that ends leaves its connection open.
    """
    link = _begin(conninfo, idle, "; ".join(["BEGIN", "RESET ALL", *settings]))
    try:
        yield from link.batches(select, columns)
        link.execute("ROLLBACK")
    except BaseException:
        discard(link)
        raise
    idle.give(link)


def _begin(conninfo: str, idle: Pool, sql: str) -> _Link:
    while True:
        pooled = idle.take()
        link = pooled or _Link(conninfo)
        try:
            link.execute(sql)
            return link
        except LakeloadError:
            discard(link)
            if pooled is None:
                raise


def _unwrapped(array: pa.Array, type: object) -> pa.Array:
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def _one_ahead(
    fetch: Callable[[], pa.RecordBatch | None], interrupt: Callable[[], None]
) -> Generator[pa.RecordBatch]:
    """The server sends the next batch while the caller writes this one."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(fetch)
        try:
            while (batch := coming.result()) is not None:
                coming = thread.submit(fetch)
                yield batch
        finally:
            if not coming.done():
                interrupt()
