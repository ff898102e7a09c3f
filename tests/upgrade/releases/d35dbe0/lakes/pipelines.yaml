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
