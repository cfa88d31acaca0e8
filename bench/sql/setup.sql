-- Installs the extension and the benchmark's functions afresh, so that tables
-- kept from an earlier run meet today's code.

DROP SCHEMA IF EXISTS bench CASCADE;
DROP EXTENSION IF EXISTS username_bloom CASCADE;
CREATE EXTENSION username_bloom;
CREATE EXTENSION IF NOT EXISTS citext;
CREATE EXTENSION IF NOT EXISTS pg_prewarm;
CREATE SCHEMA bench;

\ir support.sql
\ir filter.sql
\ir lookups.sql
\ir gate.sql
\ir writes.sql
\ir partitions.sql
\ir logins.sql
\ir unique.sql
\ir tokens.sql
