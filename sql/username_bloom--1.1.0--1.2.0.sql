\echo Use "ALTER EXTENSION username_bloom UPDATE TO '1.2.0'" to load this file. \quit

COMMENT ON FUNCTION username_bloom.wait_ready IS
'wait until a filter is ready and no build is pending; false at the timeout, or if the build waits for this transaction';
