-- A table that is partitioned by id, and whose names are unique all the same
CREATE TABLE members (id bigserial PRIMARY KEY, username text NOT NULL) PARTITION BY HASH (id);
CREATE TABLE members_0 PARTITION OF members FOR VALUES WITH (MODULUS 4, REMAINDER 0);
CREATE TABLE members_1 PARTITION OF members FOR VALUES WITH (MODULUS 4, REMAINDER 1);
CREATE TABLE members_2 PARTITION OF members FOR VALUES WITH (MODULUS 4, REMAINDER 2);
CREATE TABLE members_3 PARTITION OF members FOR VALUES WITH (MODULUS 4, REMAINDER 3);
CREATE INDEX members_username ON members (username);
SELECT username_bloom.add_unique('members_username');

CREATE VIEW waiting_writers AS
SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted;
