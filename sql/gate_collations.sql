-- Under ICU collations the gate agrees with the scan on which names are equal.
SELECT to_regcollation('"en-x-icu"') IS NULL AS without_icu \gset
\if :without_icu
\quit
\endif
\i sql/support/begin.sql
\i sql/support/gate.sql

SET client_min_messages = warning;
CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
RESET client_min_messages;

CALL gated_users('username text COLLATE any_case', '(username)', $$'User' || n$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('USER1', 'user2', 'free1')$$);
CALL gated_users('username char(12) COLLATE any_case', '(username)', $$'User' || n$$);
CALL check_gated($$SELECT * FROM users WHERE username IN ('USER1', 'user2 ', 'free1')$$);

-- Another index shares the filter only if both collations are deterministic.
CALL gated_users('username text', '(username)', $$'User' || n$$);
CREATE INDEX users_english ON users (username COLLATE "en-x-icu");
CREATE INDEX users_any_case ON users (username COLLATE any_case);
CALL check_gated($$SELECT * FROM users WHERE username COLLATE "en-x-icu" IN ('User1', 'USER2')$$);
CALL check_gated($$SELECT * FROM users WHERE username COLLATE any_case IN ('User1', 'USER2')$$);

\i sql/support/end.sql
