PRAGMA journal_mode = delete;

CREATE TABLE events (id int PRIMARY KEY, kind varchar(20));

INSERT INTO events VALUES
(1, 'open'),
(2, 'read'),
(4, 'close');

