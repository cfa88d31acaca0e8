-- Every way of writing a name adds it to the filter, with no rebuild and no window.
\i sql/support/begin.sql

CALL fresh_users($$CREATE TABLE users (id serial PRIMARY KEY, username text UNIQUE, note text)
                   WITH (autovacuum_enabled = off)$$);

INSERT INTO users (username) VALUES ('new1');
UPDATE users SET username = 'new2' WHERE username = 'new1';
COPY users (username) FROM stdin;
new3
\N
new4
\.
CALL check_settled();

INSERT INTO users (username) VALUES ('new4'), ('new5') ON CONFLICT DO NOTHING;
INSERT INTO users (username) VALUES ('new5'), ('new6')
ON CONFLICT (username) DO UPDATE SET username = upper(excluded.username);
CALL check_settled();

MERGE INTO users USING (VALUES ('new6'), ('new7')) incoming (name) ON username = name
WHEN MATCHED THEN UPDATE SET username = upper(name)
WHEN NOT MATCHED THEN INSERT (username) VALUES (name);
WITH written AS (INSERT INTO users (username) VALUES ('new8') RETURNING username)
UPDATE users SET username = 'NEW8' WHERE username = 'new7';
CALL check_settled();

-- Through a view, a cursor, and as a loader writes
CREATE VIEW user_names AS SELECT username FROM users;
INSERT INTO user_names VALUES ('new9');
BEGIN;
DECLARE one CURSOR FOR SELECT FROM users WHERE username = 'new8' FOR UPDATE;
MOVE one;
UPDATE users SET username = 'NEW9' WHERE CURRENT OF one;
COMMIT;
SET session_replication_role = replica;
INSERT INTO users (username) VALUES ('new10');
RESET session_replication_role;
CALL check_settled();

-- A name that a BEFORE trigger sets, in an UPDATE that does not mention it
CREATE FUNCTION name_from_note() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN NEW.username := NEW.note; RETURN NEW; END$$;
CREATE TRIGGER zzz BEFORE INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION name_from_note();
INSERT INTO users (username, note) VALUES ('free1', 'NEW1');
UPDATE users SET note = 'NEW2' WHERE username = 'new2';
DROP TRIGGER zzz ON users;
CALL check_settled();

-- Each row of a statement sees the names of the rows before it.
CREATE FUNCTION first_free(prefix text) RETURNS text LANGUAGE sql VOLATILE AS
$$SELECT asked FROM numbered(prefix, 9) asked WHERE NOT username_maybe_taken(asked) LIMIT 1$$;
INSERT INTO users (username) SELECT first_free('inserted') FROM generate_series(1, 3) RETURNING username;
UPDATE users SET username = first_free('updated') WHERE username LIKE 'inserted%' RETURNING username;
ALTER TABLE users ALTER username SET DEFAULT first_free('copied');
COPY users (note) FROM stdin;
a
b
c
\.
SELECT username FROM users WHERE username LIKE 'copied%' ORDER BY id;

-- So does a trigger that fires before the filter's own.
CREATE FUNCTION report_taken() RETURNS trigger LANGUAGE plpgsql AS
$$BEGIN RAISE NOTICE 'taken: %', username_maybe_taken_each('{first,second}'); RETURN NULL; END$$;
CREATE TRIGGER aaa AFTER INSERT ON users FOR EACH ROW EXECUTE FUNCTION report_taken();
INSERT INTO users (username) VALUES ('first'), ('second');
DROP TRIGGER aaa ON users;

-- A statement does not see its own rows, any more than EXISTS does.
INSERT INTO users (username) VALUES ('third')
RETURNING username_maybe_taken('third'), EXISTS (SELECT FROM users WHERE username = 'third');

-- A duplicate gets the index's own error.
INSERT INTO users (username) VALUES ('user1');

-- A COPY of many buffers, and an UPDATE of every row
\getenv results PG_ABS_BUILDDIR
\set file :results '/results/writes.data'
COPY (SELECT numbered('bulk', 5000)) TO :'file';
COPY users (username) FROM :'file';
SELECT username_bloom.verify('users');
UPDATE users SET username = username || '!';
SELECT builds, username_bloom.verify('users'), count(*) FILTER (WHERE NOT username_maybe_taken(username)) AS called_free
FROM username_bloom.filters, users GROUP BY builds;

-- COPY FREEZE
BEGIN;
TRUNCATE users;
COPY users (username) FROM stdin (FREEZE);
new1
\.
CALL check_now();
COMMIT;
CALL check_settled();

-- A foreign key's cascade, and a generated column
CREATE TABLE profiles (owner text UNIQUE REFERENCES users (username) ON UPDATE CASCADE,
                       shout text UNIQUE GENERATED ALWAYS AS (upper(owner)) STORED);
INSERT INTO profiles VALUES ('new1');
CALL attach_and_check('profiles_owner_key', 'owner = asked');
CALL attach_and_check('profiles_shout_key', 'shout = asked');
UPDATE users SET username = 'new2';
CALL check_settled('profiles_owner_key', 'owner = asked');
CALL check_settled('profiles_shout_key', 'shout = asked');

-- An UPDATE that keeps the key can still bring it into a partial index.
CREATE TABLE members (username text, deleted boolean);
INSERT INTO members SELECT numbered('user', 50), true;
CREATE UNIQUE INDEX ON members (username) WHERE NOT deleted;
CALL attach_and_check('members', 'username = asked AND NOT deleted');
UPDATE members SET deleted = false;
CALL check_settled('members', 'username = asked AND NOT deleted');

\i sql/support/end.sql
