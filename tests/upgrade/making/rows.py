"""Rows into tables: each kind of watermark. The sources are the tables `crm_*` of the sink's database."""

from tests.upgrade import clicks

CONFIG = """\
keep_runs: 5200w
connections:
  crm: {database: "${DATABASE}"}
  warehouse: {database: "${DATABASE}"}
pipelines:
  by_id:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: by_id}
  by_query:
    source:
      connection: crm
      query: SELECT id, kind FROM crm_events WHERE id > {last_value}
      cursor: id
      start_from: 0
    sink: {connection: warehouse, table: by_query}
  set_by_hand:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: set_by_hand}
  snapshot:
    source: {connection: crm, table: crm_events}
    sink: {connection: warehouse, table: events_now, mode: replace}
  by_time:
    source: {connection: crm, table: crm_people, cursor: changed_at}
    sink: {connection: warehouse, table: by_time, mode: upsert}
  by_zoned_time:
    source: {connection: crm, table: crm_logins, cursor: seen_at}
    sink: {connection: warehouse, table: by_zoned_time}
  by_date:
    source: {connection: crm, table: crm_rates, cursor: valid_on}
    sink: {connection: warehouse, table: by_date}
  keyless:
    source: {connection: crm, table: crm_scans, cursor: scanned_at}
    sink: {connection: warehouse, table: keyless}
  clicks:
    # The lookback keeps the rows recent, however old the fixture gets.
    source: {connection: crm, table: crm_clicks, cursor: clicked_at, lookback: 5200w}
    sink: {connection: warehouse, table: clicks}
  dated:
    source:
      connection: crm
      query: SELECT id, total FROM crm_sales WHERE sold_at >= {window_start} AND sold_at < {window_end}
      start_from: 2025-01-01
    sink: {connection: warehouse, table: dated, mode: append}
"""
PROCEDURE_PIPELINE = """\
  by_procedure:
    source: {connection: crm, procedure: events_after, cursor: id, start_from: 0}
    sink: {connection: warehouse, table: by_procedure}
"""
PROCEDURES = {
    "postgresql": "CREATE FUNCTION events_after(last_id bigint) RETURNS TABLE (id int, kind varchar) "
    "LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT * FROM crm_events e WHERE e.id > last_id; END'",
    "mysql": "CREATE PROCEDURE events_after(last_id bigint) SELECT * FROM crm_events WHERE id > last_id",
    "mssql": "CREATE PROCEDURE events_after @last_id bigint AS SELECT * FROM crm_events WHERE id > @last_id",
}
# Without a time zone, and with one.
TIMES = {
    "sqlite": ("timestamp", "timestamptz"),
    "postgresql": ("timestamp", "timestamptz"),
    "mysql": ("datetime(6)", "timestamp(6) NULL"),
    "mssql": ("datetime2(6)", "datetimeoffset(6)"),
}


def config(dialect):
    return CONFIG + (PROCEDURE_PIPELINE if dialect in PROCEDURES else "")


def make(site, release):
    database = site.database
    time, zoned = TIMES[database.dialect]
    database.execute(
        "CREATE TABLE crm_events (id int PRIMARY KEY, kind varchar(20))",
        f"CREATE TABLE crm_people (id int PRIMARY KEY, changed_at {time}, name varchar(20))",
        f"CREATE TABLE crm_logins (id int PRIMARY KEY, seen_at {zoned})",
        "CREATE TABLE crm_rates (code varchar(3) PRIMARY KEY, valid_on date)",
        f"CREATE TABLE crm_scans (scanned_at {time}, gate varchar(20))",
        f"CREATE TABLE crm_clicks (id int PRIMARY KEY, clicked_at {time}, page varchar(20))",
        f"CREATE TABLE crm_sales (id int PRIMARY KEY, sold_at {time}, total int)",
    )
    if database.dialect in PROCEDURES:
        database.execute(PROCEDURES[database.dialect])
    database.insert("crm_events", (1, "open"), (2, "read"), (4, "close"))
    database.insert("crm_people", (1, "2025-01-01 09:00:00", "Ann"), (3, "2025-01-01 10:00:00", "Cy"))
    offset = "" if database.dialect == "mysql" else "+00:00"
    database.insert("crm_logins", (1, f"2025-01-01 09:58:00{offset}"), (3, f"2025-01-01 10:00:00{offset}"))
    database.insert("crm_rates", ("EUR", "2025-01-01"), ("USD", "2025-01-02"), ("XXX", None))
    database.insert(
        "crm_scans",
        ("2025-01-01 09:00:00", "east"),
        *[("2025-01-01 10:00:00", "east")] * 2,
        ("2200-01-01 00:00:00", "future"),
        (None, "unknown"),
    )
    database.insert("crm_clicks", *clicks.ROWS)
    database.insert("crm_sales", (1, "2024-12-31 12:00:00", 5), (2, "2025-01-01 12:00:00", 20))
    release.command("state", "set_by_hand", "--set", "2", "--yes")
    release.command("run")
