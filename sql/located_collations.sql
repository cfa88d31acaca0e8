-- Under ICU collations a located scan agrees with plain SQL on which names are equal.
SELECT to_regcollation('"en-x-icu"') IS NULL AS without_icu \gset
\if :without_icu
\quit
\endif
\i sql/support/begin.sql
\i sql/support/gate.sql
\i sql/support/located.sql

SET client_min_messages = warning;
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
RESET client_min_messages;

-- The index ignores case, and so must the query.
CALL located_users('username text COLLATE any_case');
CALL check_located($$SELECT * FROM users WHERE username = 'USER777'$$);
CALL check_located($$SELECT * FROM users WHERE username IN ('USER777', 'user777', 'User7', 'free1')$$);
CALL check_located($$SELECT * FROM users WHERE username = 'USER777' COLLATE "C"$$);

-- The index heeds case, and has an order of its own.
CALL located_users('username text COLLATE "en-x-icu"', stored => $$CASE n % 2 WHEN 0 THEN 'User' ELSE 'user' END || n$$);
CALL check_located($$SELECT * FROM users WHERE username = ANY ('{User778,user777,User776}'::text[] COLLATE "C")$$);
CALL check_located($$SELECT * FROM users WHERE username = 'USER777' COLLATE any_case$$);

\i sql/support/end.sql
