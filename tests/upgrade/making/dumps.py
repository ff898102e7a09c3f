"""A database as the SQL statements that make it again."""

import re
import subprocess

from tests.upgrade import clicks


def dump(database):
    """The statements, and the tables whose rows are left to `clicks`."""
    statements, tables = _SCHEMAS[database.dialect](database)
    generated = [table for table in tables if table in clicks.TABLES]
    for table in tables:
        if table in generated:
            assert database.rows(table) == clicks.ROWS, f"{table} does not hold the generated rows"
        else:
            statements += database.insert_statements(table, database.select(f"SELECT * FROM {table}"))
    return statements, generated


def _first_column(database, sql):
    return [row[0] for row in database.select(sql)]


def _sqlite(database):
    statements = _first_column(database, "SELECT sql FROM sqlite_master WHERE sql IS NOT NULL ORDER BY rowid")
    tables = _first_column(database, "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name")
    mode = _first_column(database, "PRAGMA journal_mode")[0]  # stale until the file has been read
    return [f"PRAGMA journal_mode = {mode}", *statements], tables


def _postgresql(database):
    command = ["pg_dump", "--schema-only", "--no-owner", "--no-privileges", database.url]
    text = subprocess.check_output(command, text=True)
    text = re.sub(r"(?m)^(--|\\|SET |SELECT pg_catalog\.set_config).*\n", "", text)
    tables = """SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace
        AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY 1"""
    return [each.strip() for each in text.split(";\n") if each.strip()], _first_column(database, tables)


def _mysql(database):
    tables = sorted(_first_column(database, "SHOW TABLES"))
    statements = [database.select(f"SHOW CREATE TABLE {table}")[0][1] for table in tables]
    procedures = "SELECT routine_name FROM information_schema.routines WHERE routine_schema = DATABASE()"
    for name in _first_column(database, procedures):
        statements.append(re.sub(r"DEFINER=\S+ ", "", database.select(f"SHOW CREATE PROCEDURE {name}")[0][2]))
    return statements, tables


def _mssql(database):
    tables = _first_column(database, "SELECT name FROM sys.tables ORDER BY name")
    statements = []
    for table in tables:
        statements += _mssql_table(database, table)
    procedures = "SELECT OBJECT_DEFINITION(object_id) FROM sys.procedures WHERE is_ms_shipped = 0"
    return statements + _first_column(database, procedures), tables


def _mssql_table(database, table):
    columns = database.select(
        f"""SELECT name, TYPE_NAME(user_type_id), max_length, precision, scale, collation_name, is_nullable
        FROM sys.columns WHERE object_id = OBJECT_ID('{table}') ORDER BY column_id"""
    )
    lines, indexes = [_mssql_column(*column) for column in columns], []
    for id, name, is_key, is_unique in database.select(
        f"""SELECT index_id, name, is_primary_key, is_unique FROM sys.indexes
        WHERE object_id = OBJECT_ID('{table}') AND type > 0 ORDER BY index_id"""
    ):
        indexed = f"""SELECT COL_NAME(object_id, column_id) FROM sys.index_columns
            WHERE object_id = OBJECT_ID('{table}') AND index_id = {id} ORDER BY key_ordinal"""
        names = ", ".join(f"[{column}]" for column in _first_column(database, indexed))
        if is_key:
            lines.append(f"PRIMARY KEY ({names})")
        else:
            indexes.append(f"CREATE {'UNIQUE ' * is_unique}INDEX [{name}] ON [{table}] ({names})")
    return [f"CREATE TABLE [{table}] (\n    " + ",\n    ".join(lines) + "\n)", *indexes]


def _mssql_column(name, type, size, precision, scale, collation, nullable):
    if type.endswith(("char", "binary")):
        type += f"({'max' if size < 0 else size // 2 if type.startswith('n') else size})"
    elif type in ("decimal", "numeric"):
        type += f"({precision}, {scale})"
    elif type in ("datetime2", "datetimeoffset", "time"):
        type += f"({scale})"
    # Babelfish reports its own names for collations, which SQL Server would refuse. Others are the default.
    if collation and collation.lower().endswith("bin2"):
        type += " COLLATE Latin1_General_100_BIN2"
    return f"[{name}] {type} {'NULL' if nullable else 'NOT NULL'}"


_SCHEMAS = {"sqlite": _sqlite, "postgresql": _postgresql, "mysql": _mysql, "mssql": _mssql}
