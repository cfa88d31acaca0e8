\set ECHO none
-- Leaves the database as begin.sql found it.

RESET SESSION AUTHORIZATION;
RESET ALL;
SET client_min_messages = warning;
DISCARD TEMP;
DROP SCHEMA regress CASCADE;

DO $$
BEGIN
    IF EXISTS (SELECT FROM username_bloom.filters) THEN
        RAISE 'a filter has outlived its table';
    END IF;
END $$;
\set ECHO all
