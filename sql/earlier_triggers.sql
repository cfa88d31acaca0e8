-- A WHEN clause that runs before the filter's gets exact answers, and cannot
-- make the filter miss a key.
\i sql/support/begin.sql

CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE FUNCTION looks_up(name text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE NOTICE '%: exists %, singly %, in a batch %', name,
        EXISTS (SELECT FROM users WHERE username = name), username_maybe_taken('users_username_key', name),
        username_maybe_taken_each('users_username_key', ARRAY[name]);
    RETURN false;
END $$;
CREATE FUNCTION filter_is_asked() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN NOT bool_and(username_bloom.might_contain('users_username_key', asked)) FROM probes;
END $$;

CALL fresh_users();
CREATE TRIGGER a_trigger AFTER INSERT OR UPDATE ON users FOR EACH ROW
WHEN (looks_up(NEW.username)) EXECUTE FUNCTION nothing();
INSERT INTO users (username) VALUES ('new1'), ('new2');
UPDATE users SET username = 'new3' WHERE username = 'new1';

-- Only lookups in a transaction that has written do without the filter.
CALL check_settled();
BEGIN;
INSERT INTO users (username) VALUES ('new4');
SELECT filter_is_asked(), username_bloom.verify('users'),
       (SELECT count(*) > 0 AS exported FROM username_bloom.export('users'));
COMMIT;

-- Clauses that come later or run no query, and other filters', do no harm.
ALTER TRIGGER a_trigger ON users RENAME TO z_trigger;
CREATE TRIGGER a_trigger AFTER UPDATE ON users FOR EACH ROW
WHEN (OLD.username <> NEW.username) EXECUTE FUNCTION nothing();
CREATE UNIQUE INDEX a_key ON users (id);
SELECT username_bloom.attach('a_key');
BEGIN;
INSERT INTO users (username) VALUES ('new5');
SELECT filter_is_asked();
COMMIT;

-- A trigger of one partition alone
CALL fresh_users($$CREATE TABLE users (username text CONSTRAINT users_username_key UNIQUE) PARTITION BY LIST (username);
                   CREATE TABLE users_all PARTITION OF users DEFAULT$$);
BEGIN;
INSERT INTO users VALUES ('new1');
SELECT filter_is_asked();
CREATE TRIGGER a_trigger AFTER INSERT ON users_all FOR EACH ROW
WHEN (looks_up(NEW.username)) EXECUTE FUNCTION nothing();
INSERT INTO users VALUES ('new2');
COMMIT;

-- The clause calls feed() itself, and that call fails or finds the row left out.
CREATE FUNCTION fragile(name text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    CASE current_setting('regress.fault', true)
        WHEN 'cancel' THEN RAISE query_canceled;
        WHEN 'null' THEN RETURN NULL;
        ELSE RETURN name;
    END CASE;
END $$;
CREATE FUNCTION feeds(relation oid, place tid, fault text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('regress.fault', fault, true);
    PERFORM username_bloom.feed(relation, place);
    RAISE query_canceled;
EXCEPTION WHEN query_canceled THEN
    RETURN false;
END $$;
CALL fresh_users($$CREATE TABLE users (username text, fault text);
                   CREATE UNIQUE INDEX ON users (username) WHERE fragile(username) IS NOT NULL$$);
CREATE TRIGGER a_trigger AFTER INSERT ON users FOR EACH ROW
WHEN (feeds(NEW.tableoid, NEW.ctid, NEW.fault)) EXECUTE FUNCTION nothing();
INSERT INTO users VALUES ('new1', 'cancel'), ('new2', 'null');
SELECT username_bloom.verify('users'), builds FROM username_bloom.filters;
CALL check_settled();

\i sql/support/end.sql
