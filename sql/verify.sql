-- verify counts the keys that the filter has missed.
\i sql/support/begin.sql

CALL fresh_users($$CREATE TABLE users (username text, deleted boolean DEFAULT false);
                   CREATE UNIQUE INDEX ON users (lower(username)) WHERE NOT deleted$$);
SELECT username_bloom.attach('users', 0.000001);
CALL settle('users');

-- Rows outside the index, and rows with no key, are not missed.
INSERT INTO users VALUES ('New1', false), ('new2', true), (NULL, false);
SELECT username_bloom.verify('users');

-- Rows that a damaged index lacks are missed by its filter too.
CREATE PROCEDURE write_unseen(target regclass, statement text) LANGUAGE plpgsql AS $$
BEGIN
    UPDATE pg_index SET indisready = false WHERE indrelid IN (target, 'users'::regclass);
    EXECUTE statement;
    UPDATE pg_index SET indisready = true WHERE indrelid IN (target, 'users'::regclass);
END $$;
CALL write_unseen('users', $$INSERT INTO users VALUES ('new3', false), ('new4', false), ('new5', true)$$);
SELECT username_bloom.verify('users');
CALL refused($$CALL check_now('users', 'lower(username) = lower(asked) AND NOT deleted')$$);

-- It counts whatever the settings, and REINDEX mends the damage.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SET LOCAL username_bloom.enabled = off;
SELECT username_bloom.verify('users');
COMMIT;
REINDEX TABLE users;
SELECT username_bloom.wait_ready('users');
SELECT username_bloom.verify('users');
CALL check_settled('users', 'lower(username) = lower(asked) AND NOT deleted');

-- It reads every partition.
CALL fresh_users($$CREATE TABLE users (username text UNIQUE) PARTITION BY LIST (username);
                   CREATE TABLE chosen (gone int, username text);
                   ALTER TABLE chosen DROP gone;
                   ALTER TABLE users ATTACH PARTITION chosen FOR VALUES IN ('new1');
                   CREATE TABLE rest PARTITION OF users DEFAULT$$);
CALL write_unseen('chosen', $$INSERT INTO chosen VALUES ('new1')$$);
CALL write_unseen('rest', $$INSERT INTO rest VALUES ('new2')$$);
SELECT username_bloom.verify('users');

-- A filter that is not in use is not verified.
ALTER TABLE users DISABLE TRIGGER USER;
SELECT username_bloom.verify('users');

\i sql/support/end.sql
