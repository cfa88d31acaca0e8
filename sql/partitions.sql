-- A partitioned table has one filter, which follows its partitions.
\i sql/support/begin.sql

CALL fresh_users($$
    CREATE TABLE users (username text COLLATE "C" UNIQUE, note text) PARTITION BY RANGE (username);
    CREATE TABLE late PARTITION OF users FOR VALUES FROM ('u') TO ('v') PARTITION BY HASH (username);
    CREATE TABLE late_0 PARTITION OF late FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE late_1 (note text, gone int, username text COLLATE "C");
    ALTER TABLE late_1 DROP gone;
    ALTER TABLE late ATTACH PARTITION late_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE rest PARTITION OF users DEFAULT$$);
CALL check_settled();

-- Writes through the parent, straight to a partition, and from one partition to another
INSERT INTO users VALUES ('new1');
INSERT INTO rest VALUES ('new2');
COPY users (username) FROM stdin;
new3
user51
user52
user53
\.
UPDATE users SET username = upper(username) WHERE username LIKE 'user_';
UPDATE users SET username = 'new4' WHERE username = 'user10';
CALL check_settled();
SELECT builds, username_bloom.verify('users'), username_maybe_taken_each('{user51,user52,user53,user54}')
FROM username_bloom.filters;

-- A row that moves while a foreign key points to it
CREATE TABLE profiles (owner text COLLATE "C" UNIQUE REFERENCES users (username) ON UPDATE CASCADE);
INSERT INTO profiles VALUES ('user11');
UPDATE users SET username = 'new5' WHERE username = 'user11';
CALL check_settled();

-- A partition can be asked by itself.
CALL check_now('rest');

-- From here on, partitions are by realm, and a name may be in several.
\set by_realm 'CREATE TABLE users (realm int DEFAULT 1, username text) PARTITION BY LIST (realm); CREATE INDEX users_key ON users (username); CREATE TABLE realm_1 PARTITION OF users FOR VALUES IN (1)'
CALL fresh_users(:'by_realm', 'users_key');
CALL migrate($$CREATE TABLE realm_2 PARTITION OF users FOR VALUES IN (2);
               INSERT INTO realm_2 VALUES (2, 'new1')$$);
CREATE TABLE realm_3 AS SELECT 'new2' AS username, 3 AS realm;
CALL migrate('ALTER TABLE users ATTACH PARTITION realm_3 FOR VALUES IN (3)');
CALL migrate('ALTER TABLE users DETACH PARTITION realm_3');

-- A partition that is written while it is away
CALL migrate($$ALTER TABLE users DETACH PARTITION realm_2;
               INSERT INTO realm_2 VALUES (2, 'new3');
               ALTER TABLE users ATTACH PARTITION realm_2 FOR VALUES IN (2)$$);
ALTER TABLE users DETACH PARTITION realm_2 CONCURRENTLY;
INSERT INTO realm_2 VALUES (2, 'new4');
CALL check_settled();
ALTER TABLE users ATTACH PARTITION realm_2 FOR VALUES IN (2);
CALL check_settled();

-- A partition two levels down
CREATE TABLE realm_4 PARTITION OF users FOR VALUES IN (4) PARTITION BY LIST (username);
CALL check_settled();
CREATE TABLE realm_4_all AS SELECT 4 AS realm, 'new5' AS username;
CALL migrate('ALTER TABLE realm_4 ATTACH PARTITION realm_4_all DEFAULT');

CALL migrate('TRUNCATE realm_4');
CALL migrate('DROP TABLE realm_2');
REINDEX INDEX CONCURRENTLY users_key;
INSERT INTO users VALUES (1, 'new6');
CALL check_settled();

-- The trigger disabled on one partition
CALL migrate($$ALTER TABLE realm_1 DISABLE TRIGGER ALL; INSERT INTO users VALUES (1, 'new7')$$);
CALL repair_and_check();

-- A table that has a filter becomes a partition, and keeps it.
CREATE TABLE realm_5 (realm int, username text UNIQUE);
CALL attach_and_check('realm_5_username_key');
CALL migrate('ALTER TABLE users ATTACH PARTITION realm_5 FOR VALUES IN (5)');
INSERT INTO users VALUES (5, 'new8');
CALL check_settled();
CALL check_settled('realm_5_username_key');

-- The usual conversion: the old table is renamed, and becomes a partition of a new one with its name.
CREATE TABLE teams (realm int, slug text);
CREATE INDEX teams_key ON teams (slug);
INSERT INTO teams VALUES (1, 'new1');
CALL attach_and_check('teams_key', 'slug = asked');
ALTER TABLE teams RENAME TO teams_1;
ALTER INDEX teams_key RENAME TO teams_1_key;
CREATE TABLE teams (LIKE teams_1) PARTITION BY LIST (realm);
CREATE INDEX teams_key ON teams (slug);
CALL attach_and_check('teams_key', 'slug = asked');
ALTER TABLE teams ATTACH PARTITION teams_1 FOR VALUES IN (1);
CALL check_settled('teams_key', 'slug = asked');

-- The same, when the index's name is too long to fit in the trigger's
\set long teams_slug_key_with_a_name_that_goes_on_and_on_and_on
\set long_old :long _old
DROP TABLE teams;
CREATE TABLE teams (realm int, slug text);
CREATE INDEX :long ON teams (slug);
INSERT INTO teams VALUES (1, 'new1');
CALL attach_and_check(:'long', 'slug = asked');
ALTER TABLE teams RENAME TO teams_1;
ALTER INDEX :long RENAME TO :long_old;
CREATE TABLE teams (LIKE teams_1) PARTITION BY LIST (realm);
CREATE INDEX :long ON teams (slug);
CALL attach_and_check(:'long', 'slug = asked');
ALTER TABLE teams ATTACH PARTITION teams_1 FOR VALUES IN (1);
CALL check_settled(:'long', 'slug = asked');

-- A new index, built partition by partition, takes over.
CALL fresh_users(:'by_realm', 'users_key');
CREATE INDEX users_lower ON ONLY users (lower(username));
CREATE INDEX CONCURRENTLY realm_1_lower ON realm_1 (lower(username));
ALTER INDEX users_lower ATTACH PARTITION realm_1_lower;
CALL migrate('DROP INDEX users_key', matches => 'lower(username) = lower(asked)');

-- A foreign partition has no index.
CREATE EXTENSION file_fdw;
CREATE SERVER regress_files FOREIGN DATA WRAPPER file_fdw;
\getenv results PG_ABS_BUILDDIR
\set file :results '/results/partitions.data'
COPY (VALUES (6, 'new1')) TO :'file';
CREATE FOREIGN TABLE realm_6 PARTITION OF users FOR VALUES IN (6) SERVER regress_files OPTIONS (filename :'file');
CALL check_settled('users', 'lower(username) = lower(asked)');
DROP FOREIGN TABLE realm_6;
DROP SERVER regress_files;
CALL check_settled('users', 'lower(username) = lower(asked)');

-- With no partition yet, and a key that includes the partition key
CREATE TABLE accounts (realm int, username text, UNIQUE (realm, username)) PARTITION BY HASH (realm);
CALL attach_and_check('accounts', 'realm = 7 AND username = asked', '7, asked');
CREATE TABLE accounts_0 PARTITION OF accounts FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE accounts_1 PARTITION OF accounts FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO accounts SELECT n % 10, 'user' || n FROM generate_series(1, 50) n;
CALL check_settled('accounts', 'realm = 7 AND username = asked', '7, asked');

-- Children by inheritance have neither the trigger nor the index.
CALL fresh_users();
CREATE TABLE heirs AS SELECT 0 AS id, 'new1' AS username;
ALTER TABLE heirs ALTER id SET NOT NULL;
CALL migrate('ALTER TABLE heirs INHERIT users');
ALTER TABLE heirs NO INHERIT users;
CALL check_settled();
CALL migrate($$CREATE TABLE children () INHERITS (users); INSERT INTO children VALUES (0, 'new2')$$);
DROP TABLE children;
CALL check_settled();

-- A child's own filter gets the keys of writes through its parent.
CREATE TABLE ancestors (username text);
ALTER TABLE users INHERIT ancestors;
UPDATE ancestors SET username = replace(username, 'user', 'new');
CALL check_settled();

\i sql/support/end.sql
