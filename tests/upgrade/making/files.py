"""Files into tables: each mode's ledger, with held, set-aside, skipped, renamed and deleted files."""

import os

CONFIG = """\
keep_runs: 5200w
connections:
  inbox: {folder: inbox}
  warehouse: {database: "${DATABASE}"}
pipelines:
  orders:
    source: {connection: inbox, files: "orders/*.csv"}
    sink: {connection: warehouse, table: orders}
  customers:
    source: {connection: inbox, files: "customers/*.csv"}
    sink: {connection: warehouse, table: customers, mode: upsert, key: id, order_by: version}
  products:
    source: {connection: inbox, files: "products/*.csv"}
    sink: {connection: warehouse, table: products, mode: replace}
  stock:
    source: {connection: inbox, files: "stock/*.csv", on_overwrite: replace}
    sink: {connection: warehouse, table: stock, mode: upsert}
  payments:
    source: {connection: inbox, files: "payments/*.csv", on_overwrite: replace, bad_rows: skip}
    sink: {connection: warehouse, table: payments}
    extra_columns: {source_file: "{path}"}
  invoices:
    source: {connection: inbox, files: "invoices/*.csv", start_from: 2025-01-01}
    sink:
      connection: warehouse
      table: invoices
      post_sql: INSERT INTO invoice_counts SELECT COUNT(*) FROM invoices
  north:
    source: {connection: inbox, files: "north/*.csv"}
    sink: {connection: warehouse, table: visits}
  south:
    source: {connection: inbox, files: "south/*.csv"}
    sink: {connection: warehouse, table: visits}
  west:
    id: west
    source: {connection: inbox, files: "west/*.csv"}
    sink: {connection: warehouse, table: visits}
  readings:
    source: {connection: inbox, files: "readings/*.csv"}
    sink: {connection: warehouse, table: readings, partition_by: {column: taken_on, period: year}}
"""
PARTITIONS = ", partition_by: {column: taken_on, period: year}"

FILES = {
    "orders/plain.csv": "id,item\n1,apple\n2,pear\n",
    "orders/growing.csv": "id,item\n3,plum\n",
    "orders/first-name.csv": "id,item\n5,fig\n",
    "orders/held.csv": "id,item\n6,lime\n",
    "customers/new.csv": "id,version,name\n1,2,Ann Lee\n",
    "customers/old.csv": "id,version,name\n1,1,Ann\n2,1,Bob\n",
    "customers/held.csv": "id,version,name\n3,1,Cy\n",
    "products/tools.csv": "id,name\n1,saw\n",
    "products/toys.csv": "id,name\n2,kite\n",
    "stock/1.csv": "id,units\n1,10\n2,20\n",
    "stock/2.csv": "id,units\n2,21\n3,31\n",
    "payments/march.csv": "id,amount\n1,100\n2,lots\n",
    "payments/april.csv": "id,amount\n3,300\n",
    "invoices/before-start.csv": "id,total\n0,5\n",
    "invoices/1.csv": "id,total\n1,50\n",
    "north/1.csv": "id,shop\n1,north\n",
    "south/1.csv": "id,shop\n2,south\n",
    "west/1.csv": "id,shop\n3,west\n",
    "west/deleted.csv": "id,shop\n4,west\n",
    "readings/1.csv": "taken_on,level\n2025-01-01,7\n",
}


def config(dialect):
    # Babelfish cannot add a partition, which each new year would ask for.
    return CONFIG.replace(PARTITIONS, "") if dialect == "mssql" else CONFIG


def make(site, release):
    site.database.execute(
        "CREATE TABLE stock (id int PRIMARY KEY, units int)",
        "CREATE TABLE payments (id int, amount int, source_file varchar(100))",
    )
    for path, text in FILES.items():
        site.write(f"inbox/{path}", text)
    os.utime(site.directory / "inbox/invoices/before-start.csv", (1_600_000_000,) * 2)
    release.command("run", code=1)  # post_sql fails for want of its table, and stays owed
    site.database.execute("CREATE TABLE invoice_counts (invoices int)")

    site.append("inbox/orders/growing.csv", "4,date\n")
    site.rename("inbox/orders/first-name.csv", "inbox/orders/renamed.csv")
    site.write("inbox/orders/held.csv", "id,item\n6,lemon\n")
    site.write("inbox/orders/bad.csv", "id,item\n7,kiwi\n8,yam,extra\n")
    site.write("inbox/orders/skipped.csv", "id,item\n90,nut\n91,oat,extra\n")
    site.rename("inbox/customers/old.csv", "inbox/customers/renamed.csv")
    site.write("inbox/customers/held.csv", "id,version,name\n3,2,Cyrus\n")
    site.write("inbox/customers/bad.csv", "id,version,name\n4,1,Di\n,1,Nobody\n")
    site.rename("inbox/products/toys.csv", "inbox/products/renamed.csv")
    site.rename("inbox/payments/april.csv", "inbox/payments/renamed.csv")
    site.delete("inbox/west/deleted.csv")
    release.command("run", "orders", "customers", "products", "payments", "west", code=1)
    release.command("skip", "orders", "orders/skipped.csv", "--yes")
