"""Rows and files into a folder, with the commits of two killed runs still pending."""

CONFIG = """\
keep_runs: 5200w
connections:
  crm: {database: "${DATABASE}"}
  inbox: {folder: inbox}
  lake: {folder: lake}
pipelines:
  events:
    source: {connection: crm, table: events, cursor: id}
    sink: {connection: lake, path: "events/{run_time:%Y}/"}
  export:
    source: {connection: crm, table: events}
    sink: {connection: lake, path: export/events.csv, format: csv, mode: replace}
  orders:
    source: {connection: inbox, files: "orders/*.csv"}
    sink: {connection: lake, path: orders/, format: parquet}
  copies:
    source: {connection: inbox, files: "notes/*.csv"}
    sink: {connection: lake, path: copies/, format: copy}
"""


def config(dialect):
    return CONFIG


def make(site, release):
    (site.directory / "lake").mkdir()
    site.database.execute("CREATE TABLE events (id int PRIMARY KEY, kind varchar(20))")
    site.database.insert("events", (1, "open"), (2, "read"))
    site.write("inbox/orders/plain.csv", "id,item\n1,apple\n")
    site.write("inbox/orders/first-name.csv", "id,item\n2,pear\n")
    site.write("inbox/orders/held.csv", "id,item\n3,lime\n")
    site.write("inbox/notes/1.csv", "note\none\n")
    release.command("run")

    site.rename("inbox/orders/first-name.csv", "inbox/orders/renamed.csv")
    site.write("inbox/orders/held.csv", "id,item\n3,lemon\n")
    site.write("inbox/orders/bad.csv", "id,item\n4,kiwi\n5,yam,extra\n")
    site.database.insert("events", (4, "close"))
    release.command("run", "orders", "export", code=1)
    release.command("run", "events", kill_at="lake/events/")

    site.write("inbox/notes/2.csv", "note\ntwo\n")
    site.write("inbox/notes/3.csv", "note\nthree\n")
    release.command("run", "copies", kill_at="lake/copies/3.csv")
    assert site.paths("lake/copies") == ["lake/copies/1.csv", "lake/copies/2.csv"]
    assert len(site.paths("lake/events")) == 1
