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
