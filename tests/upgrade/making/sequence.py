"""A sequence that failed at its fourth dataset, so that its last two flags are still raised."""

CONFIG = """\
keep_runs: 5200w
connections:
  crm: {database: "${DATABASE}"}
  warehouse: {database: "${DATABASE}"}
pipelines:
  begin: {sql: {connection: warehouse, run: "INSERT INTO steps VALUES ('begin')"}}
  report: {sql: {connection: warehouse, run: "INSERT INTO reports SELECT COUNT(*) FROM copy_dim_city"}}
  finish: {sql: {connection: warehouse, run: "INSERT INTO steps VALUES ('finish')"}}
sequences:
  nightly:
    pipelines:
      - begin
      - tables: ["dim_*"]
        source: {connection: crm}
        sink: {connection: warehouse, table: "copy_{table}", mode: append}
      - report
      - finish
"""


def config(dialect):
    return CONFIG


def make(site, release):
    site.database.execute(
        "CREATE TABLE steps (step varchar(20))",
        "CREATE TABLE dim_city (name varchar(20))",
        "CREATE TABLE dim_shop (name varchar(20))",
    )
    site.database.insert("dim_city", ("Oslo",))
    site.database.insert("dim_shop", ("Main Street",))
    release.command("run", "nightly", code=1)
    site.database.execute("CREATE TABLE reports (cities int)")
