CREATE TABLE public.customers (
    id bigint NOT NULL,
    version bigint,
    name text,
    _lakeload_file bigint
);

CREATE TABLE public.invoice_counts (
    invoices integer
);

CREATE TABLE public.invoices (
    id bigint,
    total bigint,
    _lakeload_file bigint
);

CREATE TABLE public.lakeload_commits (
    commit_id bigint NOT NULL,
    stream character varying(32) COLLATE pg_catalog."C",
    run_id character varying(100),
    file_count bigint,
    row_count bigint,
    bad_rows bigint,
    owed bigint,
    recorded_at character varying(100)
);

CREATE TABLE public.lakeload_files (
    stream character varying(32) NOT NULL COLLATE pg_catalog."C",
    path_hash character varying(32) NOT NULL COLLATE pg_catalog."C",
    generation bigint,
    path text,
    status character varying(100),
    reason text,
    version_id bigint,
    etag character varying(100),
    run_id character varying(100),
    recorded_at character varying(100),
    content_hash character varying(32) COLLATE pg_catalog."C",
    content_size bigint,
    object_id bigint,
    name_id bigint,
    opening_id bigint,
    records bigint,
    malformed bigint,
    row_count bigint,
    rows_id bigint,
    rows_path text
);

CREATE TABLE public.lakeload_format (
    version bigint NOT NULL
);

CREATE TABLE public.lakeload_history (
    load_id bigint NOT NULL,
    stream character varying(32) COLLATE pg_catalog."C",
    path_hash character varying(32) COLLATE pg_catalog."C",
    path text,
    action character varying(100),
    reason text,
    etag character varying(100),
    content_hash character varying(32) COLLATE pg_catalog."C",
    row_count bigint,
    bad_rows bigint,
    rows_id bigint,
    replaced_id bigint,
    displaced text,
    displaced_object_id bigint,
    displaced_opening_id bigint,
    precedence bytea,
    run_id character varying(100),
    recorded_at character varying(100)
);

CREATE TABLE public.lakeload_keys_a2b91dd9e9f74f5d (
    id integer NOT NULL,
    _lakeload_file bigint
);

CREATE TABLE public.lakeload_rejects (
    reject_id bigint NOT NULL,
    stream character varying(32) COLLATE pg_catalog."C",
    rows_id bigint,
    path text,
    line_number bigint,
    column_name text,
    raw_text text,
    reason text,
    run_id character varying(100),
    recorded_at character varying(100)
);

CREATE TABLE public.lakeload_streams (
    stream character varying(32) NOT NULL COLLATE pg_catalog."C",
    generation bigint,
    table_key character varying(32) COLLATE pg_catalog."C",
    table_lost bigint,
    description text,
    state text,
    recorded_at character varying(100)
);

CREATE TABLE public.lakeload_tables (
    table_key character varying(32) NOT NULL COLLATE pg_catalog."C",
    name text,
    state text
);

CREATE TABLE public.orders (
    id bigint,
    item text,
    _lakeload_file bigint
);

CREATE TABLE public.payments (
    id integer,
    amount integer,
    source_file character varying(100)
);

CREATE TABLE public.products (
    id bigint,
    name text,
    _lakeload_file bigint
);

CREATE TABLE public.readings (
    taken_on date,
    level bigint,
    _lakeload_file bigint
)
PARTITION BY RANGE (taken_on);

CREATE TABLE public.readings_20250101_49346f8c (
    taken_on date,
    level bigint,
    _lakeload_file bigint
);

CREATE TABLE public.readings_20260101_5b0bf6a7 (
    taken_on date,
    level bigint,
    _lakeload_file bigint
);

CREATE TABLE public.readings_20270101_c2d6ccaa (
    taken_on date,
    level bigint,
    _lakeload_file bigint
);

CREATE TABLE public.readings_20280101_6b5410a0 (
    taken_on date,
    level bigint,
    _lakeload_file bigint
);

CREATE TABLE public.readings_rest_b5506d90 (
    taken_on date,
    level bigint,
    _lakeload_file bigint
);

CREATE TABLE public.stock (
    id integer NOT NULL,
    units integer
);

CREATE TABLE public.visits (
    id bigint,
    shop text,
    _lakeload_file bigint
);

ALTER TABLE ONLY public.readings ATTACH PARTITION public.readings_20250101_49346f8c FOR VALUES FROM ('2025-01-01') TO ('2026-01-01');

ALTER TABLE ONLY public.readings ATTACH PARTITION public.readings_20260101_5b0bf6a7 FOR VALUES FROM ('2026-01-01') TO ('2027-01-01');

ALTER TABLE ONLY public.readings ATTACH PARTITION public.readings_20270101_c2d6ccaa FOR VALUES FROM ('2027-01-01') TO ('2028-01-01');

ALTER TABLE ONLY public.readings ATTACH PARTITION public.readings_20280101_6b5410a0 FOR VALUES FROM ('2028-01-01') TO ('2029-01-01');

ALTER TABLE ONLY public.readings ATTACH PARTITION public.readings_rest_b5506d90 DEFAULT;

ALTER TABLE ONLY public.customers
    ADD CONSTRAINT customers_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.lakeload_commits
    ADD CONSTRAINT lakeload_commits_pkey PRIMARY KEY (commit_id);

ALTER TABLE ONLY public.lakeload_files
    ADD CONSTRAINT lakeload_files_pkey PRIMARY KEY (stream, path_hash);

ALTER TABLE ONLY public.lakeload_format
    ADD CONSTRAINT lakeload_format_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.lakeload_history
    ADD CONSTRAINT lakeload_history_pkey PRIMARY KEY (load_id);

ALTER TABLE ONLY public.lakeload_keys_a2b91dd9e9f74f5d
    ADD CONSTRAINT lakeload_keys_a2b91dd9e9f74f5d_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.lakeload_rejects
    ADD CONSTRAINT lakeload_rejects_pkey PRIMARY KEY (reject_id);

ALTER TABLE ONLY public.lakeload_streams
    ADD CONSTRAINT lakeload_streams_pkey PRIMARY KEY (stream);

ALTER TABLE ONLY public.lakeload_tables
    ADD CONSTRAINT lakeload_tables_pkey PRIMARY KEY (table_key);

ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);

CREATE INDEX ix_lakeload_commits_run_id_0f301589 ON public.lakeload_commits USING btree (run_id);

CREATE INDEX ix_lakeload_commits_stream_owed_ced29348 ON public.lakeload_commits USING btree (stream, owed);

CREATE INDEX ix_lakeload_files_name_id_8b6536f0 ON public.lakeload_files USING btree (name_id);

CREATE INDEX ix_lakeload_files_object_id_aff1c75f ON public.lakeload_files USING btree (object_id);

CREATE INDEX ix_lakeload_files_opening_id_405fb510 ON public.lakeload_files USING btree (opening_id);

CREATE INDEX ix_lakeload_files_stream_status_566b7ee3 ON public.lakeload_files USING btree (stream, status);

CREATE INDEX ix_lakeload_history_displaced_object_id_df983489 ON public.lakeload_history USING btree (displaced_object_id);

CREATE INDEX ix_lakeload_history_displaced_opening_id_70693248 ON public.lakeload_history USING btree (displaced_opening_id);

CREATE INDEX ix_lakeload_history_path_hash_1861579f ON public.lakeload_history USING btree (path_hash);

CREATE INDEX ix_lakeload_history_run_id_a5820960 ON public.lakeload_history USING btree (run_id);

CREATE INDEX ix_lakeload_rejects_rows_id_452adb20 ON public.lakeload_rejects USING btree (rows_id);

INSERT INTO customers VALUES
(1, 2, 'Ann Lee', 579786220284220157),
(2, 1, 'Bob', 4394105121344785025),
(3, 1, 'Cy', 3477324376061154970);

INSERT INTO invoices VALUES
(1, 50, 7014134034002338135);

INSERT INTO lakeload_commits VALUES
(1799173697462987265, '16e64df830bfe5c62eca358a5bd901a9', 'ycvn4xfd631gq96ajn', 1, 2, 0, 0, '2027-01-05T18:28:17.462323+00:00'),
(1799173697538908505, '16e64df830bfe5c62eca358a5bd901a9', 'ycvn4xfd631gq96ajn', 3, 3, 0, 0, '2027-01-05T18:28:17.538537+00:00'),
(1799173697781070596, '31971ed78aedf6ff60e35a1fab560c9a', 'ycvn4xdw5h21ac9z1s', 1, 1, 0, 0, '2027-01-05T18:28:17.780287+00:00'),
(1799173697833134850, '31971ed78aedf6ff60e35a1fab560c9a', 'ycvn4xdw5h21ac9z1s', 2, 3, 0, 0, '2027-01-05T18:28:17.832897+00:00'),
(1799173698069376553, 'e3d2c1dced3b3127ca0d7aa909d2f01c', 'ycvn4xdk0gfnz3qxcd', 2, 2, 0, 0, '2027-01-05T18:28:18.069040+00:00'),
(1799173698249724450, '0a112fbea5121ff4caea2e76671ab7d7', 'ycvn4xdc7me0h6j08x', 2, 4, 0, 0, '2027-01-05T18:28:18.248774+00:00'),
(1799173698490576544, 'a4bb11acc5a98f9e587e1069e92e1f3c', 'ycvn4xd6chxccah6t8', 2, 2, 1, 0, '2027-01-05T18:28:18.490487+00:00'),
(1799173698803634554, '6ca8ee12812598d48d3b060cef3ebe6f', 'ycvn4xcz2ej4zv26mj', 1, 1, 0, 5685902333314119223, '2027-01-05T18:28:18.802808+00:00'),
(1799173699143961810, '6c1c402b6ce35b27000deeb701cb6224', 'ycvn4xcm1w5shxmf5v', 1, 1, 0, 0, '2027-01-05T18:28:19.143641+00:00'),
(1799173699307586382, '6c1c402b6ce35b27000deeb701cb6224', 'ycvn4xcb5nzqazm3bm', 1, 1, 0, 0, '2027-01-05T18:28:19.307595+00:00'),
(1799173699421439470, '7bac69233e83e68c0814773aaf6e6282', 'ycvn4xc67gx7b3rq61', 2, 2, 0, 0, '2027-01-05T18:28:19.421034+00:00'),
(1799173699668755130, '9768f63610234226404fc8873aefd513', 'ycvn4xc2ybsy8wfpxw', 1, 1, 0, 0, '2027-01-05T18:28:19.668099+00:00'),
(1799173702223149192, '16e64df830bfe5c62eca358a5bd901a9', 'ycvn4xabx19n97wrj1', 1, 1, 0, 0, '2027-01-05T18:28:22.222235+00:00'),
(1799173702629468788, 'e3d2c1dced3b3127ca0d7aa909d2f01c', 'ycvn4x96v9tbegt9g0', 2, 2, 0, 0, '2027-01-05T18:28:22.629261+00:00');

INSERT INTO lakeload_files VALUES
('16e64df830bfe5c62eca358a5bd901a9', 'b61ee01a09639bf0e5c40b95a14dbf4d', 1799173697421081311, 'orders/plain.csv', 'loaded', NULL, 4308510180687907151, '1788070-23-1799173695101183856/1799173695101183856', 'ycvn4xfd631gq96ajn', '2027-01-05T18:28:17.420581+00:00', '040bfb426c9016f99c7444c9cf33ce70', 23, 2190805228416733541, 4365943759803320470, NULL, 2, 0, 2, 2190805228416733541, NULL),
('31971ed78aedf6ff60e35a1fab560c9a', '345c471a1b1eca58489f8f6c98d9ca82', 1799173697759601593, 'customers/new.csv', 'loaded', NULL, 2608893756611715141, '1788075-28-1799173695101597203/1799173695101597203', 'ycvn4xdw5h21ac9z1s', '2027-01-05T18:28:17.758997+00:00', '5d30982760992365feabcad5160dd920', 28, 579786220284220157, 5738321428550808781, NULL, 1, 0, 1, 579786220284220157, NULL),
('0a112fbea5121ff4caea2e76671ab7d7', '3ddd2f9a732655cd6dd8bc3c8bd9fa0b', 1799173698185519930, 'stock/2.csv', 'loaded', NULL, 3734306702768757261, '1788083-19-1799173695101941757/1799173695101941757', 'ycvn4xdc7me0h6j08x', '2027-01-05T18:28:18.185252+00:00', 'b7e0f94031fdb683090ef690a3f53fa3', 19, 8392548079961691852, 3686998116280852881, NULL, 2, 0, 2, 8392548079961691852, NULL),
('0a112fbea5121ff4caea2e76671ab7d7', '408bf2935f381cc38d55de975031905b', 1799173698185750697, 'stock/1.csv', 'loaded', NULL, 5396566465572052926, '1788082-19-1799173695101882549/1799173695101882549', 'ycvn4xdc7me0h6j08x', '2027-01-05T18:28:18.185252+00:00', 'f6c9d0f4eae2d3a5f54c0270bd37a95f', 19, 4822588754379880890, 6136600665826487641, NULL, 2, 0, 2, 4822588754379880890, NULL),
('a4bb11acc5a98f9e587e1069e92e1f3c', '153ba418b2cff0d255927ef4377bad27', 1799173698457972972, 'payments/march.csv', 'loaded', NULL, 5922282496410315800, '1788085-23-1799173695102010800/1799173695102010800', 'ycvn4xd6chxccah6t8', '2027-01-05T18:28:18.456841+00:00', '096982731956e51d77ee92be47031b70', 23, 7933445146819788683, 1930835234233376219, NULL, 2, 0, 1, 7933445146819788683, 'payments/march.csv'),
('6ca8ee12812598d48d3b060cef3ebe6f', 'cffd32974ed00ea8b5d68d1caaf5e97d', 1799173698568612767, 'invoices/before-start.csv', 'skipped', 'it is older than start_from, 2025-01-01T00:00:00+00:00', 1870210023938905958, '1788088-13-1600000000000000000/1799173695105496812', 'ycvn4xcz2ej4zv26mj', '2027-01-05T18:28:18.567593+00:00', 'unread', 13, 2315806659620051125, NULL, NULL, 0, 0, 0, NULL, 'invoices/before-start.csv'),
('6ca8ee12812598d48d3b060cef3ebe6f', '798a4dd675f1752c33d73f91651b054f', 1799173698749440649, 'invoices/1.csv', 'loaded', NULL, 6276536636617443890, '1788089-14-1799173695104925510/1799173695104925510', 'ycvn4xcz2ej4zv26mj', '2027-01-05T18:28:18.749070+00:00', '632db3bc87e62cf260bec7d9435ed6de', 14, 7014134034002338135, 5704317324515016387, NULL, 1, 0, 1, 7014134034002338135, NULL),
('6c1c402b6ce35b27000deeb701cb6224', '5f0c186baf8d94b3ecbb07e8bcb9d9f5', 1799173699099330282, 'north/1.csv', 'loaded', NULL, 6888120758977041785, '1788091-16-1799173695105166129/1799173695105166129', 'ycvn4xcm1w5shxmf5v', '2027-01-05T18:28:19.098300+00:00', 'a70e2c5109ff09b0f5d8d9b52bde71cd', 16, 4540926876022268876, 3084514189074157216, NULL, 1, 0, 1, 4540926876022268876, NULL),
('6c1c402b6ce35b27000deeb701cb6224', '90f2c645c1448c3a418ef60bf8c89409', 1799173699291185818, 'south/1.csv', 'loaded', NULL, 2677452207957714615, '1788093-16-1799173695105283204/1799173695105283204', 'ycvn4xcb5nzqazm3bm', '2027-01-05T18:28:19.290207+00:00', '9d600b8e835ba6114b278fb172977cc0', 16, 7480056220802761239, 414570601834530206, NULL, 1, 0, 1, 7480056220802761239, NULL),
('7bac69233e83e68c0814773aaf6e6282', 'd4ea59fd64a7918cfb251f87eb2bef43', 1799173699401945120, 'west/deleted.csv', 'loaded', NULL, 1899081170161629190, '1788096-15-1799173695105424494/1799173695105424494', 'ycvn4xc67gx7b3rq61', '2027-01-05T18:28:19.400900+00:00', '64d622da805d2c765d69c103ca55a896', 15, 7059894976969751216, 4164437343975380986, NULL, 1, 0, 1, 7059894976969751216, NULL),
('7bac69233e83e68c0814773aaf6e6282', 'd7dceada23c88301cc0e8f853e36f263', 1799173699401945121, 'west/1.csv', 'loaded', NULL, 4247451306013269074, '1788095-15-1799173695105347980/1799173695105347980', 'ycvn4xc67gx7b3rq61', '2027-01-05T18:28:19.400900+00:00', '85e35f4f18c6816c6462e58f5ef89832', 15, 8373499842245519588, 6342202469208772785, NULL, 1, 0, 1, 8373499842245519588, NULL),
('9768f63610234226404fc8873aefd513', '4072a9fc5a89605d56c6fcec1312e5b3', 1799173699632690708, 'readings/1.csv', 'loaded', NULL, 4579652122222509066, '1788098-28-1799173695105496812/1799173695105496812', 'ycvn4xc2ybsy8wfpxw', '2027-01-05T18:28:19.632420+00:00', '2ec13e4e8563c88bfccc8a85da46e330', 28, 4055784277672284011, 4432307781413913361, NULL, 1, 0, 1, 4055784277672284011, NULL),
('16e64df830bfe5c62eca358a5bd901a9', '339d6d575b55b85cd606ac1215c18ef2', 1799173702088989238, 'orders/first-name.csv', 'gone', 'renamed to orders/renamed.csv', 0, '1788072-14-1799173695101418436/1799173695101418436', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.088581+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('16e64df830bfe5c62eca358a5bd901a9', '31aa115d5a830f7b58ff15df407ec716', 1799173702088989237, 'orders/renamed.csv', 'loaded', 'renamed from orders/first-name.csv', 3902039721612500472, '1788072-14-1799173695101418436/1799173699863521918', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.088581+00:00', '5e12a6ff841bf333dc177f3ae93f6a97', 14, 3567575026930033692, 8848831347511933366, NULL, 1, 0, 1, 3567575026930033692, NULL),
('16e64df830bfe5c62eca358a5bd901a9', '40de5112928c06a5a0f06fac29b96b18', 1799173702189878986, 'orders/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', 9026250793150516558, '1788073-16-1799173699864473828/1799173699864473828', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00', '1bed20b1292f2f236c67eca47fdeaae4', 15, 6622008501436426298, 8746447794535446492, NULL, 1, 0, 1, 6622008501436426298, NULL),
('16e64df830bfe5c62eca358a5bd901a9', 'f8f4f8c006e8883b3bf6599da2331be9', 1799173702191172098, 'orders/growing.csv', 'loaded', NULL, 5133072063181372116, '1788071-22-1799173699863521918/1799173699863521918', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00', 'b35f43a6bcaabe6e06328c2f3e72b859', 22, 7258142722548539199, 1465008063463365098, NULL, 2, 0, 2, 7258142722548539199, NULL),
('31971ed78aedf6ff60e35a1fab560c9a', '9a18b962f3cd2384861d709bbb108c6e', 1799173702356702914, 'customers/old.csv', 'gone', 'renamed to customers/renamed.csv', 0, '1788076-32-1799173695101645715/1799173695101645715', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.355726+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('31971ed78aedf6ff60e35a1fab560c9a', 'efcd80b73a725ce251f8a76aa31461d6', 1799173702433734104, 'customers/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', 2930579536039703553, '1788077-26-1799173699865563484/1799173699865563484', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.433171+00:00', '8618d3abbc47eb1ad83408756d284ea6', 23, 3477324376061154970, 7924918330059086877, NULL, 1, 0, 1, 3477324376061154970, NULL),
('e3d2c1dced3b3127ca0d7aa909d2f01c', '938c401cdd2806fa4b3449d87fec0fed', 1799173702581322631, 'products/toys.csv', 'gone', 'a later snapshot is without it', 0, '1788080-15-1799173695101801318/1799173695101801318', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('a4bb11acc5a98f9e587e1069e92e1f3c', 'a96edef3a5288b2f60f0a443e73190fa', 1799173702771360237, 'payments/april.csv', 'gone', 'renamed to payments/renamed.csv', 0, '1788086-16-1799173695104570280/1799173695104570280', 'ycvn4x90f97x9qz2b1', '2027-01-05T18:28:22.770378+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('16e64df830bfe5c62eca358a5bd901a9', '75e48812e9e38780bfb2c4bb72ad87ce', 1799173702191172096, 'orders/bad.csv', 'set_aside', 'line 3: the row has 3 fields, not 2', 2276048360503009416, '1788111-27-1799173699865208675/1799173699865208675', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('31971ed78aedf6ff60e35a1fab560c9a', 'a97188c1952ad4e6afa58187a130f203', 1799173702356846043, 'customers/renamed.csv', 'loaded', 'renamed from customers/old.csv', 1757163316704795665, '1788076-32-1799173695101645715/1799173699865375784', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.355726+00:00', '8edd93d6221330b5b515c9843cfc9707', 32, 4394105121344785025, 7002475547805233931, NULL, 2, 0, 2, 4394105121344785025, NULL),
('31971ed78aedf6ff60e35a1fab560c9a', '319a039400996d84243c26ffd6d15c18', 1799173702433549237, 'customers/bad.csv', 'set_aside', 'line 3, column ''id'': the value is empty, but the column needs a value', 4643376072866951088, '1788221-33-1799173699865922550/1799173699865922550', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.433171+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
('e3d2c1dced3b3127ca0d7aa909d2f01c', 'f2120e14bef49031c533ac10145163f7', 1799173702587489416, 'products/tools.csv', 'loaded', NULL, 3917608815340676187, '1788079-14-1799173695101753056/1799173695101753056', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00', 'e90f7e9a66dc4bc308b34a44dfdb6ce6', 14, 2810755554149240678, 5278509113484601796, NULL, 1, 0, 1, 1799173702555012498, NULL),
('e3d2c1dced3b3127ca0d7aa909d2f01c', '14c5e71df6c6053380137da65e186303', 1799173702581322630, 'products/renamed.csv', 'loaded', NULL, 7445192710352035437, '1788080-15-1799173695101801318/1799173699865922550', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00', 'c8da35ba80699767e580c15e5b663a4c', 15, 3158598279243583089, 4708767097968280167, NULL, 1, 0, 1, 1799173702562850956, NULL),
('a4bb11acc5a98f9e587e1069e92e1f3c', '5c782c66cf25acaa04b73b89f3e9201b', 1799173702770903362, 'payments/renamed.csv', 'loaded', 'renamed from payments/april.csv', 1411658912135174248, '1788086-16-1799173695104570280/1799173699865922550', 'ycvn4x90f97x9qz2b1', '2027-01-05T18:28:22.770378+00:00', 'a63700e25c35238af771b7a0741cb71f', 16, 2910520517825833296, 3700453762475502734, NULL, 1, 0, 1, 2910520517825833296, 'payments/april.csv'),
('16e64df830bfe5c62eca358a5bd901a9', 'b8d87fbc1185504d1e68413df21d464e', 1799173704725818280, 'orders/skipped.csv', 'skipped', 'an operator gave up on this version', 2610025568112033555, '1788220-28-1799173699865375784/1799173699865375784', 'operator', '2027-01-05T18:28:24.724769+00:00', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

INSERT INTO lakeload_format VALUES
(1);

INSERT INTO lakeload_history VALUES
(2190805228416733541, '16e64df830bfe5c62eca358a5bd901a9', 'b61ee01a09639bf0e5c40b95a14dbf4d', 'orders/plain.csv', 'loaded', NULL, '1788070-23-1799173695101183856/1799173695101183856', '040bfb426c9016f99c7444c9cf33ce70', 2, 0, 2190805228416733541, NULL, NULL, NULL, NULL, '\x00e32455c42819006f72646572732f706c61696e2e637376', 'ycvn4xfd631gq96ajn', '2027-01-05T18:28:17.420581+00:00'),
(7258142722548539199, '16e64df830bfe5c62eca358a5bd901a9', 'f8f4f8c006e8883b3bf6599da2331be9', 'orders/growing.csv', 'loaded', NULL, '1788071-15-1799173695101340440/1799173695101340440', 'd260c39e4a9c57f052dcff456ac92a43', 1, 0, 7258142722548539199, NULL, NULL, NULL, NULL, '\x00e32455c428199d6f72646572732f67726f77696e672e637376', 'ycvn4xfd631gq96ajn', '2027-01-05T18:28:17.496466+00:00'),
(3567575026930033692, '16e64df830bfe5c62eca358a5bd901a9', '339d6d575b55b85cd606ac1215c18ef2', 'orders/first-name.csv', 'loaded', NULL, '1788072-14-1799173695101418436/1799173695101418436', '5e12a6ff841bf333dc177f3ae93f6a97', 1, 0, 3567575026930033692, NULL, NULL, NULL, NULL, '\x00e32455c42819ea6f72646572732f66697273742d6e616d652e637376', 'ycvn4xfd631gq96ajn', '2027-01-05T18:28:17.496466+00:00'),
(6622008501436426298, '16e64df830bfe5c62eca358a5bd901a9', '40de5112928c06a5a0f06fac29b96b18', 'orders/held.csv', 'loaded', NULL, '1788073-15-1799173695101510964/1799173695101510964', '1bed20b1292f2f236c67eca47fdeaae4', 1, 0, 6622008501436426298, NULL, NULL, NULL, NULL, '\x00e32455c4281a476f72646572732f68656c642e637376', 'ycvn4xfd631gq96ajn', '2027-01-05T18:28:17.496466+00:00'),
(579786220284220157, '31971ed78aedf6ff60e35a1fab560c9a', '345c471a1b1eca58489f8f6c98d9ca82', 'customers/new.csv', 'loaded', NULL, '1788075-28-1799173695101597203/1799173695101597203', '5d30982760992365feabcad5160dd920', 1, 0, 579786220284220157, NULL, NULL, NULL, NULL, '\x00e32455c4281a9d637573746f6d6572732f6e65772e637376', 'ycvn4xdw5h21ac9z1s', '2027-01-05T18:28:17.758997+00:00'),
(4394105121344785025, '31971ed78aedf6ff60e35a1fab560c9a', '9a18b962f3cd2384861d709bbb108c6e', 'customers/old.csv', 'loaded', NULL, '1788076-32-1799173695101645715/1799173695101645715', '8edd93d6221330b5b515c9843cfc9707', 2, 0, 4394105121344785025, NULL, NULL, NULL, NULL, '\x00e32455c4281ace637573746f6d6572732f6f6c642e637376', 'ycvn4xdw5h21ac9z1s', '2027-01-05T18:28:17.797595+00:00'),
(3477324376061154970, '31971ed78aedf6ff60e35a1fab560c9a', 'efcd80b73a725ce251f8a76aa31461d6', 'customers/held.csv', 'loaded', NULL, '1788077-23-1799173695101688890/1799173695101688890', '8618d3abbc47eb1ad83408756d284ea6', 1, 0, 3477324376061154970, NULL, NULL, NULL, NULL, '\x00e32455c4281af9637573746f6d6572732f68656c642e637376', 'ycvn4xdw5h21ac9z1s', '2027-01-05T18:28:17.797595+00:00'),
(1799173698028679098, 'e3d2c1dced3b3127ca0d7aa909d2f01c', 'f2120e14bef49031c533ac10145163f7', 'products/tools.csv', 'loaded', NULL, '1788079-14-1799173695101753056/1799173695101753056', 'e90f7e9a66dc4bc308b34a44dfdb6ce6', 1, 0, 1799173698028679098, NULL, NULL, NULL, NULL, '\x00e32455c4281b3970726f64756374732f746f6f6c732e637376', 'ycvn4xdk0gfnz3qxcd', '2027-01-05T18:28:18.053481+00:00'),
(1799173698039653130, 'e3d2c1dced3b3127ca0d7aa909d2f01c', '938c401cdd2806fa4b3449d87fec0fed', 'products/toys.csv', 'loaded', NULL, '1788080-15-1799173695101801318/1799173695101801318', 'c8da35ba80699767e580c15e5b663a4c', 1, 0, 1799173698039653130, NULL, NULL, NULL, NULL, '\x00e32455c4281b6970726f64756374732f746f79732e637376', 'ycvn4xdk0gfnz3qxcd', '2027-01-05T18:28:18.053481+00:00'),
(4822588754379880890, '0a112fbea5121ff4caea2e76671ab7d7', '408bf2935f381cc38d55de975031905b', 'stock/1.csv', 'loaded', NULL, '1788082-19-1799173695101882549/1799173695101882549', 'f6c9d0f4eae2d3a5f54c0270bd37a95f', 2, 0, 4822588754379880890, NULL, NULL, NULL, NULL, '\x00e32455c4281bba73746f636b2f312e637376', 'ycvn4xdc7me0h6j08x', '2027-01-05T18:28:18.185252+00:00'),
(8392548079961691852, '0a112fbea5121ff4caea2e76671ab7d7', '3ddd2f9a732655cd6dd8bc3c8bd9fa0b', 'stock/2.csv', 'loaded', NULL, '1788083-19-1799173695101941757/1799173695101941757', 'b7e0f94031fdb683090ef690a3f53fa3', 2, 0, 8392548079961691852, NULL, NULL, NULL, NULL, '\x00e32455c4281bf673746f636b2f322e637376', 'ycvn4xdc7me0h6j08x', '2027-01-05T18:28:18.185252+00:00'),
(7933445146819788683, 'a4bb11acc5a98f9e587e1069e92e1f3c', '153ba418b2cff0d255927ef4377bad27', 'payments/march.csv', 'loaded', NULL, '1788085-23-1799173695102010800/1799173695102010800', '096982731956e51d77ee92be47031b70', 1, 1, 7933445146819788683, NULL, NULL, NULL, NULL, '\x00e32455c4281c3b7061796d656e74732f6d617263682e637376', 'ycvn4xd6chxccah6t8', '2027-01-05T18:28:18.456841+00:00'),
(2910520517825833296, 'a4bb11acc5a98f9e587e1069e92e1f3c', 'a96edef3a5288b2f60f0a443e73190fa', 'payments/april.csv', 'loaded', NULL, '1788086-16-1799173695104570280/1799173695104570280', 'a63700e25c35238af771b7a0741cb71f', 1, 0, 2910520517825833296, NULL, NULL, NULL, NULL, '\x00e32455c428263a7061796d656e74732f617072696c2e637376', 'ycvn4xd6chxccah6t8', '2027-01-05T18:28:18.456841+00:00'),
(1799173698561527372, '6ca8ee12812598d48d3b060cef3ebe6f', 'cffd32974ed00ea8b5d68d1caaf5e97d', 'invoices/before-start.csv', 'skipped', 'it is older than start_from, 2025-01-01T00:00:00+00:00', '1788088-13-1600000000000000000/1799173695105496812', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e26f3006cfc000696e766f696365732f6265666f72652d73746172742e637376', 'ycvn4xcz2ej4zv26mj', '2027-01-05T18:28:18.567593+00:00'),
(7014134034002338135, '6ca8ee12812598d48d3b060cef3ebe6f', '798a4dd675f1752c33d73f91651b054f', 'invoices/1.csv', 'loaded', NULL, '1788089-14-1799173695104925510/1799173695104925510', '632db3bc87e62cf260bec7d9435ed6de', 1, 0, 7014134034002338135, NULL, NULL, NULL, NULL, '\x00e32455c428279d696e766f696365732f312e637376', 'ycvn4xcz2ej4zv26mj', '2027-01-05T18:28:18.749070+00:00'),
(4540926876022268876, '6c1c402b6ce35b27000deeb701cb6224', '5f0c186baf8d94b3ecbb07e8bcb9d9f5', 'north/1.csv', 'loaded', NULL, '1788091-16-1799173695105166129/1799173695105166129', 'a70e2c5109ff09b0f5d8d9b52bde71cd', 1, 0, 4540926876022268876, NULL, NULL, NULL, NULL, '\x00e32455c428288e6e6f7274682f312e637376', 'ycvn4xcm1w5shxmf5v', '2027-01-05T18:28:19.098300+00:00'),
(7480056220802761239, '6c1c402b6ce35b27000deeb701cb6224', '90f2c645c1448c3a418ef60bf8c89409', 'south/1.csv', 'loaded', NULL, '1788093-16-1799173695105283204/1799173695105283204', '9d600b8e835ba6114b278fb172977cc0', 1, 0, 7480056220802761239, NULL, NULL, NULL, NULL, '\x00e32455c4282903736f7574682f312e637376', 'ycvn4xcb5nzqazm3bm', '2027-01-05T18:28:19.290207+00:00'),
(8373499842245519588, '7bac69233e83e68c0814773aaf6e6282', 'd7dceada23c88301cc0e8f853e36f263', 'west/1.csv', 'loaded', NULL, '1788095-15-1799173695105347980/1799173695105347980', '85e35f4f18c6816c6462e58f5ef89832', 1, 0, 8373499842245519588, NULL, NULL, NULL, NULL, '\x00e32455c4282944776573742f312e637376', 'ycvn4xc67gx7b3rq61', '2027-01-05T18:28:19.400900+00:00'),
(7059894976969751216, '7bac69233e83e68c0814773aaf6e6282', 'd4ea59fd64a7918cfb251f87eb2bef43', 'west/deleted.csv', 'loaded', NULL, '1788096-15-1799173695105424494/1799173695105424494', '64d622da805d2c765d69c103ca55a896', 1, 0, 7059894976969751216, NULL, NULL, NULL, NULL, '\x00e32455c4282990776573742f64656c657465642e637376', 'ycvn4xc67gx7b3rq61', '2027-01-05T18:28:19.400900+00:00'),
(4055784277672284011, '9768f63610234226404fc8873aefd513', '4072a9fc5a89605d56c6fcec1312e5b3', 'readings/1.csv', 'loaded', NULL, '1788098-28-1799173695105496812/1799173695105496812', '2ec13e4e8563c88bfccc8a85da46e330', 1, 0, 4055784277672284011, NULL, NULL, NULL, NULL, '\x00e32455c42829d972656164696e67732f312e637376', 'ycvn4xc2ybsy8wfpxw', '2027-01-05T18:28:19.632420+00:00'),
(1799173702087966092, '16e64df830bfe5c62eca358a5bd901a9', '31aa115d5a830f7b58ff15df407ec716', 'orders/renamed.csv', 'moved', 'renamed from orders/first-name.csv', '1788072-14-1799173695101418436/1799173699863521918', '5e12a6ff841bf333dc177f3ae93f6a97', 0, 0, 3567575026930033692, NULL, NULL, NULL, NULL, '\x00e32455c42819ea6f72646572732f72656e616d65642e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.088581+00:00'),
(1799173702087966093, '16e64df830bfe5c62eca358a5bd901a9', '339d6d575b55b85cd606ac1215c18ef2', 'orders/first-name.csv', 'gone', 'renamed to orders/renamed.csv', '1788072-14-1799173695101418436/1799173695101418436', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c42819ea6f72646572732f66697273742d6e616d652e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.088581+00:00'),
(1799173702126449769, '16e64df830bfe5c62eca358a5bd901a9', '40de5112928c06a5a0f06fac29b96b18', 'orders/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', '1788073-16-1799173699864473828/1799173699864473828', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470c79a6f72646572732f68656c642e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00'),
(1799173702165336728, '16e64df830bfe5c62eca358a5bd901a9', '75e48812e9e38780bfb2c4bb72ad87ce', 'orders/bad.csv', 'set_aside', 'line 3: the row has 3 fields, not 2', '1788111-27-1799173699865208675/1799173699865208675', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470ca796f72646572732f6261642e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00'),
(1799173702173443310, '16e64df830bfe5c62eca358a5bd901a9', 'b8d87fbc1185504d1e68413df21d464e', 'orders/skipped.csv', 'set_aside', 'line 3: the row has 3 fields, not 2', '1788220-28-1799173699865375784/1799173699865375784', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470cb206f72646572732f736b69707065642e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00'),
(1799173702126407206, '16e64df830bfe5c62eca358a5bd901a9', 'f8f4f8c006e8883b3bf6599da2331be9', 'orders/growing.csv', 'extended', NULL, '1788071-22-1799173699863521918/1799173699863521918', 'b35f43a6bcaabe6e06328c2f3e72b859', 1, 0, 7258142722548539199, NULL, NULL, NULL, NULL, '\x00e32455c470c3e26f72646572732f67726f77696e672e637376', 'ycvn4xabx19n97wrj1', '2027-01-05T18:28:22.188774+00:00'),
(1799173702355369760, '31971ed78aedf6ff60e35a1fab560c9a', 'a97188c1952ad4e6afa58187a130f203', 'customers/renamed.csv', 'moved', 'renamed from customers/old.csv', '1788076-32-1799173695101645715/1799173699865375784', '8edd93d6221330b5b515c9843cfc9707', 0, 0, 4394105121344785025, NULL, NULL, NULL, NULL, '\x00e32455c4281ace637573746f6d6572732f72656e616d65642e637376', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.355726+00:00'),
(1799173702355680795, '31971ed78aedf6ff60e35a1fab560c9a', '9a18b962f3cd2384861d709bbb108c6e', 'customers/old.csv', 'gone', 'renamed to customers/renamed.csv', '1788076-32-1799173695101645715/1799173695101645715', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c4281ace637573746f6d6572732f6f6c642e637376', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.355726+00:00'),
(1799173702382459062, '31971ed78aedf6ff60e35a1fab560c9a', 'efcd80b73a725ce251f8a76aa31461d6', 'customers/held.csv', 'held', 'it has changed since it was loaded. Set on_overwrite: replace to swap its rows for the new ones, or on_overwrite: append to add them', '1788077-26-1799173699865563484/1799173699865563484', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470cbdb637573746f6d6572732f68656c642e637376', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.433171+00:00'),
(1799173702432423650, '31971ed78aedf6ff60e35a1fab560c9a', '319a039400996d84243c26ffd6d15c18', 'customers/bad.csv', 'set_aside', 'line 3, column ''id'': the value is empty, but the column needs a value', '1788221-33-1799173699865922550/1799173699865922550', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470cd42637573746f6d6572732f6261642e637376', 'ycvn4x9c9cejf6wacr', '2027-01-05T18:28:22.433171+00:00'),
(1799173702555012498, 'e3d2c1dced3b3127ca0d7aa909d2f01c', 'f2120e14bef49031c533ac10145163f7', 'products/tools.csv', 'loaded', NULL, '1788079-14-1799173695101753056/1799173695101753056', 'e90f7e9a66dc4bc308b34a44dfdb6ce6', 1, 0, 1799173702555012498, 1799173698028679098, NULL, NULL, NULL, '\x00e32455c4281b3970726f64756374732f746f6f6c732e637376', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00'),
(1799173702562850956, 'e3d2c1dced3b3127ca0d7aa909d2f01c', '14c5e71df6c6053380137da65e186303', 'products/renamed.csv', 'loaded', NULL, '1788080-15-1799173695101801318/1799173699865922550', 'c8da35ba80699767e580c15e5b663a4c', 1, 0, 1799173702562850956, NULL, NULL, NULL, NULL, '\x00e32455c4281b6970726f64756374732f72656e616d65642e637376', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00'),
(1799173702581266816, 'e3d2c1dced3b3127ca0d7aa909d2f01c', '938c401cdd2806fa4b3449d87fec0fed', 'products/toys.csv', 'gone', 'a later snapshot is without it', '1788080-15-1799173695101801318/1799173695101801318', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c49852c570726f64756374732f746f79732e637376', 'ycvn4x96v9tbegt9g0', '2027-01-05T18:28:22.580701+00:00'),
(1799173702769893314, 'a4bb11acc5a98f9e587e1069e92e1f3c', '5c782c66cf25acaa04b73b89f3e9201b', 'payments/renamed.csv', 'moved', 'renamed from payments/april.csv', '1788086-16-1799173695104570280/1799173699865922550', 'a63700e25c35238af771b7a0741cb71f', 0, 0, 2910520517825833296, NULL, NULL, NULL, NULL, '\x00e32455c428263a7061796d656e74732f72656e616d65642e637376', 'ycvn4x90f97x9qz2b1', '2027-01-05T18:28:22.770378+00:00'),
(1799173702770693630, 'a4bb11acc5a98f9e587e1069e92e1f3c', 'a96edef3a5288b2f60f0a443e73190fa', 'payments/april.csv', 'gone', 'renamed to payments/renamed.csv', '1788086-16-1799173695104570280/1799173695104570280', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c428263a7061796d656e74732f617072696c2e637376', 'ycvn4x90f97x9qz2b1', '2027-01-05T18:28:22.770378+00:00'),
(1799173704723395575, '16e64df830bfe5c62eca358a5bd901a9', 'b8d87fbc1185504d1e68413df21d464e', 'orders/skipped.csv', 'skipped', 'an operator gave up on this version', '1788220-28-1799173699865375784/1799173699865375784', NULL, 0, 0, NULL, NULL, NULL, NULL, NULL, '\x00e32455c470cb206f72646572732f736b69707065642e637376', 'operator', '2027-01-05T18:28:24.724769+00:00');

INSERT INTO lakeload_keys_a2b91dd9e9f74f5d VALUES
(1, 4822588754379880890),
(2, 8392548079961691852),
(3, 8392548079961691852);

INSERT INTO lakeload_rejects VALUES
(1799173698485965230, 'a4bb11acc5a98f9e587e1069e92e1f3c', 7933445146819788683, 'payments/march.csv', 3, 'amount', 'lots', '''lots'' is not a number; if it stands for no value, list it under `null_values`', 'ycvn4xd6chxccah6t8', '2027-01-05T18:28:18.485709+00:00');

INSERT INTO lakeload_streams VALUES
('16e64df830bfe5c62eca358a5bd901a9', 1799173697141589583, 'aaa8e48ddfd322694b3de423627d6b6a', 0, 'inbox to orders', '{}', '2027-01-05T18:28:17.141097+00:00'),
('31971ed78aedf6ff60e35a1fab560c9a', 1799173697585663706, 'dd86119a1206a412182b59500e4bdfa3', 0, 'inbox to customers', '{}', '2027-01-05T18:28:17.585692+00:00'),
('0a112fbea5121ff4caea2e76671ab7d7', 1799173698096266322, '9f26f79540e02f1d318e209612a6791f', 0, 'inbox to stock', '{}', '2027-01-05T18:28:18.095731+00:00'),
('a4bb11acc5a98f9e587e1069e92e1f3c', 1799173698293397499, 'd4e8d1209501b3db1716f849868cf2fb', 0, 'inbox to payments', '{}', '2027-01-05T18:28:18.293449+00:00'),
('6ca8ee12812598d48d3b060cef3ebe6f', 1799173698544169494, 'd13588344d02f453cb5877ed0d0ac0a5', 0, 'inbox to invoices', '{}', '2027-01-05T18:28:18.543279+00:00'),
('6c1c402b6ce35b27000deeb701cb6224', 1799173698901393935, '1f77f2eba21c6cd54201160d6bf6c576', 0, 'inbox to visits', '{}', '2027-01-05T18:28:18.901286+00:00'),
('7bac69233e83e68c0814773aaf6e6282', 1799173699349974240, '1f77f2eba21c6cd54201160d6bf6c576', 0, 'inbox to visits (west)', '{}', '2027-01-05T18:28:19.349091+00:00'),
('9768f63610234226404fc8873aefd513', 1799173699457263533, 'cb3df44030e56346474ba4752ee25e49', 0, 'inbox to readings', '{}', '2027-01-05T18:28:19.456792+00:00'),
('e3d2c1dced3b3127ca0d7aa909d2f01c', 1799173702548684978, 'd3493e03ccac219ce38dbe7c63e9cf06', 0, 'inbox to products', '{"paths": "6ead2d234e4c1ab1f191ccf1759ed40a"}', '2027-01-05T18:28:22.547906+00:00');

INSERT INTO lakeload_tables VALUES
('aaa8e48ddfd322694b3de423627d6b6a', 'orders', '{"created": true, "file_column": true, "ours": ["id", "item"], "unsettled": [], "partitioned_by": null}'),
('dd86119a1206a412182b59500e4bdfa3', 'customers', '{"created": true, "file_column": true, "ours": ["id", "name", "version"], "unsettled": [], "partitioned_by": null}'),
('d3493e03ccac219ce38dbe7c63e9cf06', 'products', '{"created": true, "file_column": true, "ours": ["id", "name"], "unsettled": [], "partitioned_by": null}'),
('d13588344d02f453cb5877ed0d0ac0a5', 'invoices', '{"created": true, "file_column": true, "ours": ["id", "total"], "unsettled": [], "partitioned_by": null}'),
('1f77f2eba21c6cd54201160d6bf6c576', 'visits', '{"created": true, "file_column": true, "ours": ["id", "shop"], "unsettled": [], "partitioned_by": null}'),
('cb3df44030e56346474ba4752ee25e49', 'readings', '{"created": true, "file_column": true, "ours": ["level", "taken_on"], "unsettled": [], "partitioned_by": "taken_on"}');

INSERT INTO orders VALUES
(1, 'apple', 2190805228416733541),
(2, 'pear', 2190805228416733541),
(3, 'plum', 7258142722548539199),
(5, 'fig', 3567575026930033692),
(6, 'lime', 6622008501436426298),
(4, 'date', 7258142722548539199);

INSERT INTO payments VALUES
(1, 100, 'payments/march.csv'),
(3, 300, 'payments/april.csv');

INSERT INTO products VALUES
(1, 'saw', 1799173702555012498),
(2, 'kite', 1799173702562850956);

INSERT INTO readings VALUES
('2025-01-01', 7, 4055784277672284011);

INSERT INTO stock VALUES
(1, 10),
(2, 21),
(3, 31);

INSERT INTO visits VALUES
(1, 'north', 4540926876022268876),
(2, 'south', 7480056220802761239),
(3, 'west', 8373499842245519588),
(4, 'west', 7059894976969751216);

