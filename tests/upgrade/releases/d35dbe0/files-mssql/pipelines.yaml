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
    sink: {connection: warehouse, table: readings}
