PRAGMA journal_mode = wal;

CREATE TABLE steps (step varchar(20));

CREATE TABLE dim_city (name varchar(20));

CREATE TABLE dim_shop (name varchar(20));

CREATE TABLE "lakeload_streams" ("stream" TEXT(32) NOT NULL, "generation" BIGINT NULL, "table_key" TEXT(32) NULL, "table_lost" BIGINT NULL, "description" TEXT NULL, "state" TEXT NULL, "recorded_at" TEXT(100) NULL, PRIMARY KEY ("stream"));

CREATE TABLE "lakeload_tables" ("table_key" TEXT(32) NOT NULL, "name" TEXT NULL, "state" TEXT NULL, PRIMARY KEY ("table_key"));

CREATE TABLE "lakeload_commits" ("commit_id" BIGINT NOT NULL, "stream" TEXT(32) NULL, "run_id" TEXT(100) NULL, "file_count" BIGINT NULL, "row_count" BIGINT NULL, "bad_rows" BIGINT NULL, "owed" BIGINT NULL, "recorded_at" TEXT(100) NULL, PRIMARY KEY ("commit_id"));

CREATE INDEX "ix_lakeload_commits_run_id_0f301589" ON "lakeload_commits" ("run_id");

CREATE INDEX "ix_lakeload_commits_stream_owed_ced29348" ON "lakeload_commits" ("stream", "owed");

CREATE TABLE "lakeload_files" ("stream" TEXT(32) NOT NULL, "path_hash" TEXT(32) NOT NULL, "generation" BIGINT NULL, "path" TEXT NULL, "status" TEXT(100) NULL, "reason" TEXT NULL, "version_id" BIGINT NULL, "etag" TEXT(100) NULL, "run_id" TEXT(100) NULL, "recorded_at" TEXT(100) NULL, "content_hash" TEXT(32) NULL, "content_size" BIGINT NULL, "object_id" BIGINT NULL, "name_id" BIGINT NULL, "opening_id" BIGINT NULL, "records" BIGINT NULL, "malformed" BIGINT NULL, "row_count" BIGINT NULL, "rows_id" BIGINT NULL, "rows_path" TEXT NULL, PRIMARY KEY ("stream", "path_hash"));

CREATE INDEX "ix_lakeload_files_stream_status_566b7ee3" ON "lakeload_files" ("stream", "status");

CREATE INDEX "ix_lakeload_files_object_id_aff1c75f" ON "lakeload_files" ("object_id");

CREATE INDEX "ix_lakeload_files_name_id_8b6536f0" ON "lakeload_files" ("name_id");

CREATE INDEX "ix_lakeload_files_opening_id_405fb510" ON "lakeload_files" ("opening_id");

CREATE TABLE "lakeload_history" ("load_id" BIGINT NOT NULL, "stream" TEXT(32) NULL, "path_hash" TEXT(32) NULL, "path" TEXT NULL, "action" TEXT(100) NULL, "reason" TEXT NULL, "etag" TEXT(100) NULL, "content_hash" TEXT(32) NULL, "row_count" BIGINT NULL, "bad_rows" BIGINT NULL, "rows_id" BIGINT NULL, "replaced_id" BIGINT NULL, "displaced" TEXT NULL, "displaced_object_id" BIGINT NULL, "displaced_opening_id" BIGINT NULL, "precedence" BLOB(4104) NULL, "run_id" TEXT(100) NULL, "recorded_at" TEXT(100) NULL, PRIMARY KEY ("load_id"));

CREATE INDEX "ix_lakeload_history_path_hash_1861579f" ON "lakeload_history" ("path_hash");

CREATE INDEX "ix_lakeload_history_run_id_a5820960" ON "lakeload_history" ("run_id");

CREATE INDEX "ix_lakeload_history_displaced_object_id_df983489" ON "lakeload_history" ("displaced_object_id");

CREATE INDEX "ix_lakeload_history_displaced_opening_id_70693248" ON "lakeload_history" ("displaced_opening_id");

CREATE TABLE "lakeload_rejects" ("reject_id" BIGINT NOT NULL, "stream" TEXT(32) NULL, "rows_id" BIGINT NULL, "path" TEXT NULL, "line_number" BIGINT NULL, "column_name" TEXT NULL, "raw_text" TEXT NULL, "reason" TEXT NULL, "run_id" TEXT(100) NULL, "recorded_at" TEXT(100) NULL, PRIMARY KEY ("reject_id"));

CREATE INDEX "ix_lakeload_rejects_rows_id_452adb20" ON "lakeload_rejects" ("rows_id");

CREATE TABLE "lakeload_format" ("version" BIGINT NOT NULL, PRIMARY KEY ("version"));

CREATE TABLE "copy_dim_city" ("name" TEXT NULL);

CREATE TABLE "copy_dim_shop" ("name" TEXT NULL);

CREATE TABLE reports (cities int);

INSERT INTO copy_dim_city VALUES
('Oslo');

INSERT INTO copy_dim_shop VALUES
('Main Street');

INSERT INTO dim_city VALUES
('Oslo');

INSERT INTO dim_shop VALUES
('Main Street');

INSERT INTO lakeload_commits VALUES
(1799173684984923783, 'ffdc11266e96208fa7cdde4163a548d4', 'e13e4e3b5b9f1254d45075f2', 0, 0, 0, 0, '2027-01-05T18:28:04.984405+00:00'),
(1799173685237004158, '3c0da7c8a074cef14784314c0600b9ac', 'ycvn4xstm18v0j56sv', 0, 1, 0, 0, '2027-01-05T18:28:05.236076+00:00'),
(1799173685312632313, '276f6384a5accc498bc7d051a247abb0', 'ycvn4xskgcnr5bt22p', 0, 1, 0, 0, '2027-01-05T18:28:05.312526+00:00');

INSERT INTO lakeload_format VALUES
(1);

INSERT INTO lakeload_streams VALUES
('3c0da7c8a074cef14784314c0600b9ac', 1799173685223256149, 'c92561f22a706e7a286f7e4cf7e47b0e', 0, 'sqlite:///database.db dim_city to copy_dim_city', '{"format": 1, "end": "2027-01-05T18:28:05.196688+00:00", "done": {"nightly": ["f33ab840b760522005c7a278"]}}', '2027-01-05T18:28:05.222603+00:00'),
('276f6384a5accc498bc7d051a247abb0', 1799173685311481834, '6c983216cc0b7157e9dea1c9a2612457', 0, 'sqlite:///database.db dim_shop to copy_dim_shop', '{"format": 1, "end": "2027-01-05T18:28:05.273545+00:00", "done": {"nightly": ["604e79519e07da9a3ad9182e"]}}', '2027-01-05T18:28:05.310727+00:00');

INSERT INTO lakeload_tables VALUES
('c92561f22a706e7a286f7e4cf7e47b0e', 'copy_dim_city', '{"created": true, "file_column": false, "ours": ["name"], "unsettled": [], "partitioned_by": null}'),
('6c983216cc0b7157e9dea1c9a2612457', 'copy_dim_shop', '{"created": true, "file_column": false, "ours": ["name"], "unsettled": [], "partitioned_by": null}');

INSERT INTO steps VALUES
('begin');

