-- attach names its index, and warns if the application seems to mean another.
\i sql/support/begin.sql
\pset tuples_only on
\pset format unaligned

-- No warning: a plain unique name, citext, and an index that folds case
CREATE TABLE plain (id int PRIMARY KEY, username varchar(30) UNIQUE, email text UNIQUE);
CREATE INDEX ON plain (lower(email));
SELECT username_bloom.attach('plain');
SELECT username_bloom.detach('plain');
CREATE EXTENSION citext SCHEMA regress;
CREATE TABLE caseless (username citext UNIQUE);
CREATE INDEX ON caseless (lower(username));
SELECT username_bloom.attach('caseless');
CREATE TABLE folded (username text, deleted boolean);
CREATE UNIQUE INDEX folded_key ON folded (lower(username)) WHERE NOT deleted;
CREATE INDEX ON folded (upper(username));
SELECT username_bloom.attach('folded');
DROP TABLE caseless, folded;

-- The index is case-sensitive, and another is not.  The advice keeps the options, and gives no warning.
CREATE TABLE "it's" (name text UNIQUE);
CREATE INDEX "it's ""lower""" ON "it's" (lower(name));
INSERT INTO "it's" VALUES ('Alice');
SELECT username_bloom.attach('"it''s"', 0.001, 5000, true);
SELECT username_maybe_taken('alice');
SELECT username_bloom.detach('regress."it''s_name_key"'); SELECT username_bloom.attach('regress."it''s ""lower"""', 0.001, capacity => 5000, make_default => true);
SELECT username_maybe_taken('alice');

-- Lists of indexes leave out integer keys.
CREATE TABLE teams (id int PRIMARY KEY, slug text UNIQUE, title text UNIQUE);
CALL refused($$SELECT username_bloom.detach('teams')$$);
SELECT username_bloom.attach('teams_slug_key');
SELECT username_bloom.attach('teams_title_key');
CALL refused($$SELECT username_maybe_taken('teams', 'a')$$);
CREATE TABLE numbers (id int PRIMARY KEY);
CALL refused($$SELECT username_bloom.attach('numbers')$$);

\i sql/support/end.sql
