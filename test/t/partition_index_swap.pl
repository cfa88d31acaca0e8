# A partitioned index becomes valid when its last partition is attached, as in a
# parallel restore.  That changes no table, and the filter is built all the same.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');

$node->sql(
	q{CREATE TABLE users (username text) PARTITION BY HASH (username);
	CREATE TABLE users_0 PARTITION OF users FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX users_key ON users (username)});
$node->add_users('users', 1, 100);
$node->attach('users_key');

my $offset = $node->log_end;
$node->sql(
	q{BEGIN;
	DROP INDEX users_key;
	CREATE INDEX users_key ON ONLY users (username);
	CREATE INDEX leaf_key ON users_0 (username);
	COMMIT});
$node->wait_for_log(qr/bypasses the filter of index "users_key"/, $offset);
$node->wait_until(
	q{SELECT NOT EXISTS (SELECT FROM pg_stat_activity
		WHERE backend_type = 'username_bloom worker')});

$node->sql('ALTER INDEX users_key ATTACH PARTITION leaf_key');
$node->wait_for_build('users_key', $offset);
$node->answers_exactly(
	'users',
	'the filter is back, with nobody asking for it',
	target => 'users_key');

done_testing();
