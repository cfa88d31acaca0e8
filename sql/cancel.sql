-- A cancel stops each loop over keys at the next key, however slow a key is.
\i sql/support/begin.sql

-- These are the server's own C functions, because SQL and PL/pgSQL would notice
-- the cancel themselves.  The unused argument keeps a call from being folded.
CREATE FUNCTION next_value(regclass, text) RETURNS bigint IMMUTABLE LANGUAGE internal AS 'nextval_oid';
CREATE FUNCTION own_pid(text) RETURNS int IMMUTABLE LANGUAGE internal AS 'pg_backend_pid';
CREATE FUNCTION cancel(int) RETURNS boolean IMMUTABLE LANGUAGE internal AS 'pg_cancel_backend';

-- Counts its calls, and cancels the statement when the count reaches 0.
CREATE SEQUENCE calls MINVALUE -1000 START 1;
CREATE FUNCTION counted(name text) RETURNS text IMMUTABLE
RETURN CASE WHEN next_value('calls', name) <> 0 THEN name WHEN cancel(own_pid(name)) THEN name END;

CREATE FUNCTION keys_after_cancel(statement text, cancel_at int DEFAULT 5) RETURNS bigint
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM setval('calls', -cancel_at);
    EXECUTE statement;
    RAISE 'not canceled';
EXCEPTION WHEN query_canceled THEN
    RETURN currval('calls');
END $$;

CALL fresh_users('CREATE TABLE users (username text); CREATE UNIQUE INDEX ON users (counted(username))');
CALL check_settled();

-- A batch in the filter, and in the index
SELECT keys_after_cancel($$SELECT username_maybe_taken_each(ARRAY(SELECT numbered('free', 400)))$$);
SET username_bloom.enabled = off;
SELECT keys_after_cancel($$SELECT username_maybe_taken_each(ARRAY(SELECT numbered('free', 400)))$$);
RESET username_bloom.enabled;

-- Suggestions, while the first nine are looked up, and while they are compared
SELECT keys_after_cancel($$SELECT username_suggest('free', 9)$$);
SELECT keys_after_cancel($$SELECT username_suggest('free', 9)$$, 13);

SELECT keys_after_cancel($$SELECT username_bloom.verify('users')$$);

-- The casts of a batch, which is canceled before the first.  Each cast counts.
CREATE FUNCTION count_cast(regclass) RETURNS money LANGUAGE internal AS 'nextval_oid';
CREATE CAST (regclass AS money) WITH FUNCTION count_cast AS IMPLICIT;
ALTER FUNCTION cancel VOLATILE;
CREATE TABLE prices (price money UNIQUE);

-- Loading the index's definition would notice the cancel, so load it first.
SELECT username_maybe_taken('prices_price_key', 1::money);
SELECT keys_after_cancel($$SELECT username_maybe_taken_each('prices_price_key',
    CASE WHEN cancel(pg_backend_pid()) THEN array_fill('calls'::regclass, '{400}') END)$$, 0);

\i sql/support/end.sql
