PRAGMA journal_mode = wal;

CREATE TABLE crm_events (id int PRIMARY KEY, kind varchar(20));

CREATE TABLE steps (step varchar(20));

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

CREATE TABLE "events" ("id" BIGINT NOT NULL, "kind" TEXT NULL, PRIMARY KEY ("id"));

CREATE TABLE "paused" ("id" BIGINT NOT NULL, "kind" TEXT NULL, PRIMARY KEY ("id"));

CREATE TABLE later_steps (step varchar(20));

CREATE TABLE "orders" ("id" BIGINT NULL, "item" TEXT NULL, "_lakeload_file" BIGINT NULL);

INSERT INTO crm_events VALUES
(1, 'open'),
(2, 'read');

INSERT INTO events VALUES
(1, 'open');

INSERT INTO lakeload_commits VALUES
(1799173633564036514, 'cea34f2a6c37b18d7c6b8899d458493a', 'ycvn4zd96h26hvq4t9', 0, 1, 0, 0, '2027-01-05T18:27:13.563821+00:00'),
(1799173634006606647, 'b0ffaa139612b51ad725b52365caab94', 'ycvn4zar5xane7wxr2', 0, 1, 0, 0, '2027-01-05T18:27:14.005907+00:00'),
(1799173634973160812, 'ffdc11266e96208fa7cdde4163a548d4', 'c330ae2830fd12c4d867f315', 0, 0, 0, 0, '2027-01-05T18:27:14.972938+00:00'),
(1799173648374017147, '540fa9cf3b59021d8fdef4c40658e67d', 'ycvn4z0drze41v83rf', 1, 1, 0, 0, '2027-01-05T18:27:28.373065+00:00'),
(1799173648395377590, '540fa9cf3b59021d8fdef4c40658e67d', 'ycvn4z0drze41v83rf', 3, 3, 0, 0, '2027-01-05T18:27:28.395232+00:00');

INSERT INTO lakeload_files VALUES
('540fa9cf3b59021d8fdef4c40658e67d', 'f8f4f8c006e8883b3bf6599da2331be9', 1799173648354578515, 'orders/growing.csv', 'loaded', NULL, 5284741275971109863, '0x27762483A35C240', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.353515+00:00', '54213dc8252b5da81a25815c7a1883a3', 15, 2696654718148006665, 7668389552513692168, 399282767808831121, 1, 0, 1, 2696654718148006665, NULL),
('540fa9cf3b59021d8fdef4c40658e67d', '40de5112928c06a5a0f06fac29b96b18', 1799173653436146237, 'orders/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', 4917957518913501905, '0x1F5E89A75EA3900', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00', 'd87ca76bffe7406f65d9ded5296017b1', 15, 8690529957334684687, 1705696681836378585, 3547928632676518969, 1, 0, 1, 8690529957334684687, NULL),
('540fa9cf3b59021d8fdef4c40658e67d', 'b5eb46280fd659adba967d78e01f41de', 1799173648385074924, 'orders/moved.csv', 'loaded', NULL, 3713830801461171631, '0x25D80BEFA8BD3C0', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.384003+00:00', '573e3589c9d7625760ccbe473947295b', 14, 1946381515041261917, 7562212556100104499, 162601790681836353, 1, 0, 1, 1946381515041261917, NULL),
('540fa9cf3b59021d8fdef4c40658e67d', 'b61ee01a09639bf0e5c40b95a14dbf4d', 1799173648385074925, 'orders/plain.csv', 'loaded', NULL, 1774314160028708543, '0x1DE733CEF92ADE0', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.384003+00:00', '58c5741843d6908816e3cde8f84c9896', 16, 2661061591762754519, 5716440087299072680, 5290105996746557073, 1, 0, 1, 2661061591762754519, NULL),
('540fa9cf3b59021d8fdef4c40658e67d', '154346ae42fb04e4889d2b5daaa4465f', 1799173653436146236, 'orders/archive/moved.csv', 'held', 'it has the name and the bytes of orders/moved.csv, which was loaded and is gone. If it was moved here, add this folder to `exclude`; if it is new data, run `lakeload backfill orders --path PATH`', 1761119742005988693, '0x1CE90EFFA8309F0', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('540fa9cf3b59021d8fdef4c40658e67d', '75e48812e9e38780bfb2c4bb72ad87ce', 1799173653438827162, 'orders/bad.csv', 'set_aside', 'line 3: the row has 3 fields, not 2', 7083686665050591591, '0x201F1D45B53E860', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

INSERT INTO lakeload_format VALUES
(1);

INSERT INTO lakeload_history VALUES
(2696654718148006665, '540fa9cf3b59021d8fdef4c40658e67d', 'f8f4f8c006e8883b3bf6599da2331be9', 'orders/growing.csv', 'loaded', NULL, '0x27762483A35C240', '54213dc8252b5da81a25815c7a1883a3', 1, 0, 2696654718148006665, NULL, NULL, NULL, NULL, X'00e32455c02837006f72646572732f67726f77696e672e637376', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.353515+00:00'),
(8690529957334684687, '540fa9cf3b59021d8fdef4c40658e67d', '40de5112928c06a5a0f06fac29b96b18', 'orders/held.csv', 'loaded', NULL, '0x1EBB5013FE574D0', 'd87ca76bffe7406f65d9ded5296017b1', 1, 0, 8690529957334684687, NULL, NULL, NULL, NULL, X'00e32455c02837006f72646572732f68656c642e637376', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.384003+00:00'),
(1946381515041261917, '540fa9cf3b59021d8fdef4c40658e67d', 'b5eb46280fd659adba967d78e01f41de', 'orders/moved.csv', 'loaded', NULL, '0x25D80BEFA8BD3C0', '573e3589c9d7625760ccbe473947295b', 1, 0, 1946381515041261917, NULL, NULL, NULL, NULL, X'00e32455c02837006f72646572732f6d6f7665642e637376', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.384003+00:00'),
(2661061591762754519, '540fa9cf3b59021d8fdef4c40658e67d', 'b61ee01a09639bf0e5c40b95a14dbf4d', 'orders/plain.csv', 'loaded', NULL, '0x1DE733CEF92ADE0', '58c5741843d6908816e3cde8f84c9896', 1, 0, 2661061591762754519, NULL, NULL, NULL, NULL, X'00e32455c02837006f72646572732f706c61696e2e637376', 'ycvn4z0drze41v83rf', '2027-01-05T18:27:28.384003+00:00'),
(1799173653368816145, '540fa9cf3b59021d8fdef4c40658e67d', '154346ae42fb04e4889d2b5daaa4465f', 'orders/archive/moved.csv', 'held', 'it has the name and the bytes of orders/moved.csv, which was loaded and is gone. If it was moved here, add this folder to `exclude`; if it is new data, run `lakeload backfill orders --path PATH`', '0x1CE90EFFA8309F0', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, X'00e32455c1872ac06f72646572732f617263686976652f6d6f7665642e637376', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00'),
(1799173653343287920, '540fa9cf3b59021d8fdef4c40658e67d', '40de5112928c06a5a0f06fac29b96b18', 'orders/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', '0x1F5E89A75EA3900', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, X'00e32455c1872ac06f72646572732f68656c642e637376', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00'),
(1799173653434960358, '540fa9cf3b59021d8fdef4c40658e67d', '75e48812e9e38780bfb2c4bb72ad87ce', 'orders/bad.csv', 'set_aside', 'line 3: the row has 3 fields, not 2', '0x201F1D45B53E860', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, X'00e32455c1872ac06f72646572732f6261642e637376', 'ycvn4ys2rzyh1pjwrd', '2027-01-05T18:27:33.435164+00:00');

INSERT INTO lakeload_streams VALUES
('cea34f2a6c37b18d7c6b8899d458493a', 1799173633555990520, 'e4636cdbbdeb476702fb66ff794e953e', 0, 'sqlite:///database.db crm_events to events', '{"format": 1, "cursor": "id", "is_time": false, "floor": -9223372036854775808, "spans": [[-9223372036854775808, 2]], "watermark": "1", "seen": 1, "marks": [[1799173633393619, 1]], "recipe": ["", false], "recent": {"list": "WPGYjwIlzWU="}, "nulls": null, "top_key": {}, "at": 1799173633393619, "aim": [-9223372036854775808, 9223372036854775808], "hidden": {}}', '2027-01-05T18:27:13.555798+00:00'),
('b0ffaa139612b51ad725b52365caab94', 1799173633998036135, 'd806d2c4a9dceb75ebc603e44643a7c7', 0, 'sqlite:///database.db crm_events to paused', '{"format": 1, "cursor": "id", "is_time": false, "floor": -9223372036854775808, "spans": [[-9223372036854775808, 2]], "watermark": "1", "seen": 1, "marks": [[1799173633877881, 1]], "recipe": ["", false], "recent": {"list": "WPGYjwIlzWU="}, "nulls": null, "top_key": {}, "at": 1799173633877881, "aim": [-9223372036854775808, 9223372036854775808], "hidden": {}}', '2027-01-05T18:27:13.997124+00:00'),
('540fa9cf3b59021d8fdef4c40658e67d', 1799173647966191574, '9b13d9003d76f7029a0214212d065c27', 0, 'devstoreaccount1/inbox to orders', '{}', '2027-01-05T18:27:27.965345+00:00');

INSERT INTO lakeload_tables VALUES
('e4636cdbbdeb476702fb66ff794e953e', 'events', '{"created": true, "file_column": false, "ours": ["id", "kind"], "unsettled": [], "partitioned_by": null}'),
('d806d2c4a9dceb75ebc603e44643a7c7', 'paused', '{"created": true, "file_column": false, "ours": ["id", "kind"], "unsettled": [], "partitioned_by": null}'),
('9b13d9003d76f7029a0214212d065c27', 'orders', '{"created": true, "file_column": true, "ours": ["id", "item"], "unsettled": [], "partitioned_by": null}');

INSERT INTO orders VALUES
(2, 'pear', 2696654718148006665),
(3, 'lime', 8690529957334684687),
(4, 'fig', 1946381515041261917),
(1, 'apple', 2661061591762754519);

INSERT INTO paused VALUES
(1, 'open');

INSERT INTO steps VALUES
('begin');

