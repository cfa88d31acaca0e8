-- An export and the changes since its cursor add up to the filter, or say "load again".
\i sql/support/begin.sql

CALL fresh_users();

-- A client in SQL, after docs/export-format.md
CREATE FUNCTION little_endian(bytes bytea, start int, size int) RETURNS numeric LANGUAGE sql IMMUTABLE
RETURN (SELECT trim_scale(sum(get_byte(bytes, start + i) * 256::numeric ^ i)) FROM generate_series(0, size - 1) i);
CREATE TABLE local_copy (hashes int, cursor bytea, bits bytea);

CREATE FUNCTION bits_of(chunks bytea[]) RETURNS bytea LANGUAGE sql
RETURN (SELECT string_agg(substr(chunk, 1, length(chunk) - 8), '') FROM unnest(chunks[2:]) chunk);

CREATE PROCEDURE load(chunks bytea[]) LANGUAGE sql BEGIN ATOMIC
    DELETE FROM local_copy;
    INSERT INTO local_copy VALUES (little_endian(chunks[1], 32, 4), substr(chunks[1], 41, 16), bits_of(chunks));
END;
CREATE FUNCTION chunks() RETURNS bytea[] LANGUAGE sql AS $$SELECT ARRAY(SELECT username_bloom.export('users'))$$;

CREATE FUNCTION catch_up(OUT reload boolean, OUT added int, OUT same_as_server boolean) LANGUAGE plpgsql AS $$
DECLARE
    copy local_copy := (SELECT c FROM local_copy c);
    feed record;
    salts numeric[] := ARRAY(SELECT trunc(sqrt(prime * 1.000000000000000) % 1 * 4294967296)::bigint | 1
                             FROM unnest('{2,3,5,7,11,13,17,19,23,29}'::int[]) prime);
    hash numeric;
BEGIN
    feed := username_bloom.changes('users', copy.cursor);
    reload := feed.reload;
    added := length(feed.hashes) / 8;
    IF reload THEN
        ASSERT feed.next IS NULL;
        CALL load(chunks());
        RETURN;
    END IF;
    FOR n IN 0..added - 1 LOOP
        hash := little_endian(feed.hashes, 8 * n, 8);
        FOR i IN 1..copy.hashes LOOP
            copy.bits := set_bit(copy.bits, (div(hash * length(copy.bits) / 64, 2::numeric ^ 64) * 512
                                             + div(hash * salts[i] % 4294967296, 8388608))::bigint, 1);
        END LOOP;
    END LOOP;
    UPDATE local_copy SET bits = copy.bits, cursor = feed.next;
    same_as_server := copy.bits = bits_of(chunks());
END $$;

-- The header and the chunks agree with the view.
CREATE VIEW layout AS
SELECT encode(substr(c[1], 1, 8), 'escape') AS magic, length(c[1]) AS header, little_endian(c[1], 8, 4) AS version,
       (little_endian(c[1], 24, 8) * 64, little_endian(c[1], 32, 4)) = (size_bytes, hashes) AS same_size,
       length(bits_of(c)) = size_bytes AS all_bits,
       cardinality(c) - 1 = ceil(little_endian(c[1], 24, 8) / little_endian(c[1], 36, 4)) AS all_chunks,
       cardinality(c) > 2 AS several
FROM chunks() c, username_bloom.filters;
TABLE layout;
SELECT bit_count(bits_of(chunks())) = round(fill * size_bytes * 8) AS same_fill FROM username_bloom.filters;

-- The feed
CALL load(chunks());
SELECT * FROM catch_up();
INSERT INTO users (username) SELECT numbered('new', 10);
SELECT * FROM catch_up();
UPDATE users SET username = 'NEW1' WHERE username = 'new1';
SELECT * FROM catch_up();
SELECT * FROM catch_up();

-- A cursor can be used again, by any number of clients.
SELECT cursor FROM local_copy \gset
INSERT INTO users (username) VALUES ('NEW2');
SELECT * FROM catch_up();
SELECT reload, length(hashes) / 8 AS added FROM username_bloom.changes('users', :'cursor');

-- A name written in the middle of an export is in its feed.
SELECT username_bloom.attach('users', capacity => 5000000);
CALL settle('users');
TABLE layout;
DO $$
DECLARE
    export CURSOR FOR SELECT username_bloom.export('users') AS chunk;
    chunk bytea;
    chunks bytea[];
BEGIN
    OPEN export;
    LOOP
        FETCH export INTO chunk;
        EXIT WHEN NOT FOUND;
        chunks := chunks || chunk;
        IF cardinality(chunks) <= 3 THEN
            INSERT INTO users (username) SELECT numbered('during' || cardinality(chunks) || '_', 2);
        END IF;
    END LOOP;
    CALL load(chunks);
END $$;
SELECT * FROM catch_up();

-- An export whose filter is invalidated ends in an error, not in stale bits.
BEGIN;
DECLARE export CURSOR FOR SELECT length(username_bloom.export('users'));
FETCH export;
SELECT username_bloom.detach('users');
FETCH ALL FROM export;
ROLLBACK;

-- A rebuild, an invalidation and too many changes each ask for a reload.
SELECT username_bloom.attach('users');
CALL settle('users');
CALL load(chunks());
SELECT username_bloom.rebuild('users');
CALL settle('users');
SELECT * FROM catch_up();
SELECT * FROM catch_up();

ALTER TABLE users DISABLE TRIGGER USER;
INSERT INTO users (username) VALUES ('NEW3');
SELECT changes.* FROM local_copy, username_bloom.changes('users', cursor);
CALL refused($$SELECT username_bloom.export('users')$$);
CALL attach_and_check();
SELECT * FROM catch_up();

INSERT INTO users (username) SELECT numbered('many', 30000);
SELECT reload, length(changes.hashes) / 8 AS added FROM local_copy, username_bloom.changes('users', cursor);
INSERT INTO users (username) SELECT numbered('more', 3000);
SELECT * FROM catch_up();
INSERT INTO users (username) VALUES ('NEW4');
SELECT * FROM catch_up();

-- A cursor that no export gave, one of another filter, and one with its highest bits changed
SELECT reload FROM unnest(ARRAY['\x00', '\xff']::bytea[]) byte,
                   username_bloom.changes('users', decode(repeat(encode(byte, 'hex'), 16), 'hex'));
CREATE TABLE teams (slug text UNIQUE);
CALL attach_and_check('teams', 'slug = asked');
SELECT reload FROM local_copy, username_bloom.changes('teams', cursor);
SELECT bool_and(reload) FROM local_copy, unnest('{5,6,7,13,14,15}'::int[]) i,
                             username_bloom.changes('users', set_byte(cursor, i, get_byte(cursor, i) # 128));
CALL refused($$SELECT username_bloom.changes('users', '')$$);
CALL refused($$SELECT username_bloom.changes('users', '\x000102030405060708090a0b0c0d0e0f10')$$);
DROP TABLE teams;

-- Both need SELECT on the whole key, and are refused under row-level security.
CREATE ROLE regress_client;
GRANT SELECT ON local_copy TO regress_client;
GRANT SELECT (id) ON users TO regress_client;
\set export 'SELECT count(*) > 1 AS exported FROM username_bloom.export(''users'')'
\set changes 'SELECT reload FROM local_copy, username_bloom.changes(''users'', cursor)'
SET ROLE regress_client;
CALL refused(:'export');
CALL refused(:'changes');
RESET ROLE;
GRANT SELECT (username) ON users TO regress_client;
SET ROLE regress_client;
:export;
:changes;
RESET ROLE;
ALTER TABLE users ENABLE ROW LEVEL SECURITY;
CREATE POLICY everything ON users USING (true);
SET ROLE regress_client;
CALL refused(:'export');
CALL refused(:'changes');
RESET ROLE;

-- key_form tells a client whether it can make the key itself.
-- In hexadecimal, each digit before the last two is the kind of a column, from right to left.
CREATE FUNCTION key_form(index regclass) RETURNS text LANGUAGE sql
RETURN to_hex(little_endian((SELECT username_bloom.export(index) LIMIT 1), 12, 4)::bigint);
CREATE TABLE forms (id int, username text COLLATE "C", padded char(8), small smallint, big bigint,
                    tenant uuid, amount numeric, born date);
CREATE INDEX plain ON forms (username);
CREATE INDEX lowered ON forms (lower(username));
CREATE INDEX padded ON forms (padded);
CREATE INDEX reversed ON forms (reverse(username));
CREATE INDEX number ON forms (id);
CREATE INDEX compound ON forms (username, id);
CREATE INDEX raised ON forms (upper(username));
CREATE INDEX six_columns ON forms (small, id, big, tenant, padded, lower(username));
CREATE INDEX seven_columns ON forms (small, id, big, tenant, padded, lower(username), born);
CREATE INDEX repeated ON forms (lower(username), username);
CREATE INDEX other_types ON forms (amount, born);
CREATE INDEX covering ON forms (id, username) INCLUDE (born);
SELECT count(username_bloom.attach(indexrelid)) FROM pg_index WHERE indrelid = 'forms'::regclass;
SELECT indexrelid::regclass AS index, key_form(indexrelid)
FROM (SELECT indexrelid FROM pg_index WHERE indrelid = 'forms'::regclass ORDER BY 1 OFFSET 0) q
WHERE username_bloom.wait_ready(indexrelid);

\i sql/support/end.sql
DROP ROLE regress_client;
