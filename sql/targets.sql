-- A table stands for one index, and the one-argument forms for one filter.
\i sql/support/begin.sql

-- With no default filter
CALL refused($$SELECT username_maybe_taken('ada')$$);
CALL refused($$SELECT username_maybe_taken_each(ARRAY['ada'])$$);
CALL refused($$SELECT username_bloom.might_contain('ada')$$);

-- A table means its unique index that reads "username"...
CREATE TABLE users (id serial PRIMARY KEY, email text UNIQUE, username text);
CREATE INDEX users_plain ON users (username);
CREATE UNIQUE INDEX users_lower ON users (lower(username));
INSERT INTO users (email, username) VALUES ('new1', 'user1');
CALL check_now('users', 'lower(username) = lower(asked)');

-- A filter on another column does not change that.  It leaves a doubt, until the names have one too.
SELECT attach_quietly('users_email_key');
CALL refused($$SELECT username_maybe_taken('users', 'user1')$$);
CALL refused($$SELECT username_bloom.export('users')$$);
CALL refused($$SELECT username_maybe_taken('user1')$$);
CALL attach_and_check('users_lower', 'lower(username) = lower(asked)');
CALL check_now('users', 'lower(username) = lower(asked)');
SELECT username_maybe_taken('user1');
BEGIN;
SELECT username_bloom.detach('users_lower');
CALL refused($$SELECT username_maybe_taken('users', 'user1')$$);
CALL refused($$SELECT username_maybe_taken('user1')$$);
ROLLBACK;

-- The same where no column is called "username"
CREATE TABLE people (login text UNIQUE, email text UNIQUE);
SELECT attach_quietly('people_login_key'), attach_quietly('people_email_key');
SELECT username_bloom.detach('people_login_key');
CALL refused($$SELECT username_maybe_taken('people', 'ada')$$);
DROP TABLE people;

-- A column "username" without a unique index does not pass its place to another.
CREATE TABLE forge (email text UNIQUE, username text);
CREATE INDEX forge_username ON forge (username);
CALL refused($$SELECT username_maybe_taken('forge', 'ada')$$);
CALL refused($$SELECT username_bloom.attach('forge')$$);
DROP TABLE forge;

-- Nor does a lookup come to heed case because a filter is attached or detached.
CREATE TABLE auth_user (username text UNIQUE, email text UNIQUE);
CREATE INDEX auth_user_upper ON auth_user (upper(username));
INSERT INTO auth_user VALUES ('Alice');
SELECT attach_quietly('auth_user_upper'), attach_quietly('auth_user_email_key');
SELECT username_maybe_taken('auth_user', 'alice');
SELECT attach_quietly('auth_user_username_key');
CALL refused($$SELECT username_maybe_taken('auth_user', 'alice')$$);
SELECT username_bloom.detach(index_name) FROM username_bloom.filters WHERE table_name = 'auth_user'::regclass;
CALL refused($$SELECT username_maybe_taken('auth_user', 'alice')$$);
DROP TABLE auth_user;

-- With no such column, its only unique index on a string
CREATE TABLE teams (id int PRIMARY KEY, slug varchar(20) UNIQUE);
INSERT INTO teams VALUES (1, 'user2');
SELECT username_bloom.attach('teams');

-- Anything else is an error that lists the choices.
CREATE TABLE several (handle text UNIQUE, email text UNIQUE);
CALL refused($$SELECT username_bloom.attach('several')$$);
CALL refused($$SELECT username_maybe_taken('several', 'ada')$$);
CREATE TABLE twice (username text UNIQUE);
CREATE UNIQUE INDEX twice_lower ON twice (lower(username));
CALL refused($$SELECT username_bloom.attach('twice')$$);
CREATE TABLE not_unique (username text);
CALL refused($$SELECT username_bloom.attach('not_unique')$$);
CREATE INDEX ON not_unique (username);
CALL refused($$SELECT username_bloom.attach('not_unique')$$);
CALL refused($$SELECT username_maybe_taken(0, 'ada')$$);

-- The first filter on "username" became the default, and later ones left it so.
CREATE VIEW defaults AS
SELECT index_name, is_default FROM username_bloom.filters ORDER BY index_name::text COLLATE "C";
TABLE defaults;
PREPARE ask AS SELECT username_maybe_taken_each('{new1,user1,user2}') AS email_lower_slug;
EXECUTE ask;

-- New options do not cost a filter its place.
SELECT username_bloom.attach('users_lower', 0.05);
EXECUTE ask;

-- make_default moves it, and a rollback moves it back.
BEGIN;
SELECT username_bloom.attach('teams', make_default => true);
EXECUTE ask;
ROLLBACK;
EXECUTE ask;
SELECT username_bloom.attach('teams', make_default => true);
EXECUTE ask;
TABLE defaults;
CALL check_settled('users_email_key', 'email = asked');
CALL check_settled('teams', 'slug = asked');

-- No other filter replaces a default that is gone.
DROP TABLE teams;
CALL refused('EXECUTE ask');
SELECT username_bloom.attach('users_lower');
EXECUTE ask;

-- A default that has lost its column does not pass to another.
BEGIN;
SELECT username_bloom.detach('users_email_key');
ALTER TABLE users DROP username;
SELECT attach_quietly('users_email_key');
CALL refused('EXECUTE ask');
ROLLBACK;

-- A filter on an index that finds fewer names does not change what the table stands for.
CREATE TABLE members (username text, active boolean);
CREATE UNIQUE INDEX members_key ON members (lower(username));
CREATE INDEX members_active ON members (lower(username)) WHERE active;
CREATE INDEX members_exact ON members (username);
INSERT INTO members VALUES ('Ada', false);
SELECT username_maybe_taken('members', 'ada'), attach_quietly('members_active');
CALL refused($$SELECT username_maybe_taken('members', 'ada')$$);
SELECT username_bloom.detach('members_active'), attach_quietly('members_exact');
CALL refused($$SELECT username_maybe_taken('members', 'ada')$$);
DROP TABLE members;

-- The one-argument forms need a key of one column.
CREATE TABLE accounts (realm int, username text, UNIQUE (realm, username));
SELECT username_bloom.attach('accounts', make_default => true);
CALL refused('EXECUTE ask');
CALL refused($$SELECT username_maybe_taken('ada')$$);

\i sql/support/end.sql
