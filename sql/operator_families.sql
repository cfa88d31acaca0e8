-- A change to an operator family changes how keys are hashed, and locks no
-- table.  Bits are never read or written with another encoding than their own.
\i sql/support/begin.sql

CREATE OPERATOR === (FUNCTION = texteq, LEFTARG = text, RIGHTARG = text);
CREATE OPERATOR CLASS sorting FOR TYPE text USING btree AS
    OPERATOR 1 <, OPERATOR 2 <=, OPERATOR 3 ===, OPERATOR 4 >=, OPERATOR 5 >,
    FUNCTION 1 bttextcmp(text, text);
CREATE FUNCTION salted(text, bigint) RETURNS bigint IMMUTABLE RETURN hashtextextended($1, 1);
CREATE OPERATOR CLASS hashing FOR TYPE text USING hash AS
    OPERATOR 1 ===, FUNCTION 1 hashtext(text), FUNCTION 2 salted(text, bigint);
CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX ON users (username sorting)');
CALL check_settled();

-- From a hash function to plain bytes
SELECT builds FROM username_bloom.filters \gset
ALTER OPERATOR FAMILY sorting USING btree ADD FUNCTION 4 (text, text) btvarstrequalimage(oid);
SELECT username_bloom.wait_ready('users', '3 min');
SELECT builds > :builds AS rebuilt FROM username_bloom.filters;
INSERT INTO users VALUES ('new1');
CALL check_settled();

-- A row is written under an encoding that is gone again at commit.
BEGIN;
ALTER OPERATOR FAMILY sorting USING btree DROP FUNCTION 4 (text, text);
CREATE SCHEMA regress_passing;
DROP SCHEMA regress_passing;
INSERT INTO users VALUES ('new2');
CALL check_now();
ALTER OPERATOR FAMILY sorting USING btree ADD FUNCTION 4 (text, text) btvarstrequalimage(oid);
COMMIT;
\connect
SET search_path = regress, public;
SET username_bloom.gate_queries = off;
CALL check_settled();

-- Back to the hash function, which is then redefined
ALTER OPERATOR FAMILY sorting USING btree DROP FUNCTION 4 (text, text);
INSERT INTO users VALUES ('new3');
CALL check_settled();
CREATE OR REPLACE FUNCTION salted(text, bigint) RETURNS bigint IMMUTABLE RETURN hashtextextended($1, 2);
CALL check_settled();

-- The hash operator class goes, and another comes.
DROP OPERATOR FAMILY hashing USING hash;
INSERT INTO users VALUES ('new4');
CALL check_settled();
CREATE OPERATOR CLASS hashing FOR TYPE text USING hash AS
    OPERATOR 1 ===, FUNCTION 1 hashtext(text), FUNCTION 2 hashtextextended(text, bigint);
INSERT INTO users VALUES ('new5');
CALL check_settled();

\i sql/support/end.sql
