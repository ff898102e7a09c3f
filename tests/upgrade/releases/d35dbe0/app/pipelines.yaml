keep_runs: 5200w
connections:
  inbox: {storage: "${STORAGE}", container: inbox}
  lake: {storage: "${STORAGE}", container: lake}
  crm: {database: "${DATABASE}"}
  warehouse: {database: "${DATABASE}"}
pipelines:
  orders:
    source: {connection: inbox, files: "orders/**/*.csv"}
    sink: {connection: warehouse, table: orders}
    on_arrival: true
  notes:
    source: {connection: inbox, files: "notes/*.csv"}
    sink: {connection: lake, path: notes/, format: csv}
    on_arrival: true
    max_parallel: 1
  events:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: events}
  paused:
    source: {connection: crm, table: crm_events, cursor: id}
    sink: {connection: warehouse, table: paused}
    schedule: "* * * * *"
  begin: {sql: {connection: warehouse, run: "INSERT INTO steps VALUES ('begin')"}}
  finish: {sql: {connection: warehouse, run: "INSERT INTO later_steps VALUES ('finish')"}}
sequences:
  nightly: {pipelines: [begin, finish]}
