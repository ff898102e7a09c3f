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
