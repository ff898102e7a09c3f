"""Short ways to make, fill and read a table."""

import pyarrow as pa

from shared.common.columns import INTEGER, TEXT, Column
from shared.databases.tables import Table, TableName
from shared.values.arrow_types import arrow_type

ID, NOTE = Column("id", INTEGER), Column("note", TEXT)


def create(database, *columns, name="t", key=(), indexes=()):
    with database.transaction() as session:
        for statement in database.create_table_sql(Table(TableName(name), columns, key), indexes):
            session.execute(statement)
    return describe(database, name)


def describe(database, name="t"):
    with database.transaction() as session:
        return session.describe(TableName(name))


def run(database, *statements):
    for statement in statements:
        with database.transaction() as session:
            session.execute(statement)


def batch(table, rows):
    values = list(zip(*rows, strict=True)) or [[]] * len(table.columns)
    pairs = zip(table.columns, values, strict=False)
    return pa.record_batch({column.name: pa.array(part, arrow_type(column.type)) for column, part in pairs})


def insert(database, table, rows):
    with database.transaction() as session:
        return session.insert(table, [batch(table, rows)])


def read(database, sql, parameters=()):
    with database.read(sql, parameters) as result:
        columns = ([column.to_pylist() for column in batch.columns] for batch in result.batches)
        return [row for part in columns for row in zip(*part, strict=True)]


def rows(database, table):
    names = database.quote_all(column.name for column in table.columns)
    return read(database, f"SELECT {names} FROM {database.quote(table.name)} ORDER BY 1")
