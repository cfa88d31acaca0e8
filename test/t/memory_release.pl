# Every way of getting rid of a filter gives its memory and its slot back.
# CYCLES=200 runs the full number of short-lived databases.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $CYCLES = $ENV{CYCLES} // 12;

# The pool is watched from "postgres", so that nothing runs in "app".
my $node =
  UsernameBloom::Node->launch('main', conf => 'username_bloom.max_filters = 4');
my @app = (dbname => 'app');
$node->sql('CREATE DATABASE app');

sub pool_empties
{
	my ($test_name) = @_;

	return ok(
		$node->poll_query_until(
			'postgres',
			'SELECT filters, used_bytes, largest_free_bytes = max_bytes
			 FROM username_bloom.pool',
			'0|0|t'),
		$test_name);
}

sub attach_afresh
{
	$node->sql(
		'CREATE EXTENSION IF NOT EXISTS username_bloom;
		 DROP TABLE IF EXISTS users', @app);
	$node->create_users('users', 100, @app);
	$node->attach('users', @app);
	return;
}

my $trigger = 'username_bloom_default_users_username_key';
for my $removal (
	"SELECT username_bloom.detach('users')",
	"DROP TRIGGER $trigger ON users",
	'DROP TABLE users',
	'DROP EXTENSION username_bloom CASCADE')
{
	attach_afresh();
	my $size = $node->status('users', 'size_bytes', @app);
	is($node->pool('filters, used_bytes'),
		"1|$size", 'the pool holds the filter');

	$node->sql("BEGIN; $removal; ROLLBACK", @app);
	$node->wait_ready('users', @app);
	$node->answers_exactly('users', "a rolled-back $removal keeps it", @app);

	$node->sql($removal, @app);
	pool_empties("$removal frees it");
}

attach_afresh();
$node->sql('ALTER TABLE users DROP CONSTRAINT users_username_key', @app);
ok( $node->poll_query_until(
		'postgres', 'SELECT used_bytes = 0 FROM username_bloom.pool'),
	'dropping the index frees the memory');

# The build of a later filter proves that a worker has had its chance.
$node->sql(
	"DROP TABLE users;
	 CREATE TABLE regretted (username text UNIQUE);
	 BEGIN;
	 SELECT username_bloom.attach('regretted');
	 INSERT INTO regretted VALUES ('ada');
	 SELECT username_maybe_taken('ada');
	 ROLLBACK", @app);
attach_afresh();
is( $node->pool('filters, used_bytes'),
	'1|' . $node->status('users', 'size_bytes', @app),
	'a rolled-back attach holds nothing');

$node->restart;
$node->sql('DROP DATABASE app');
pool_empties('DROP DATABASE frees a filter that came from the saved copy');

# The same OIDs, of the database and of all in it, with other names
$node->sql('CREATE DATABASE model');
$node->sql('CREATE EXTENSION username_bloom', dbname => 'model');
$node->create_users('users', 100, dbname => 'model');
$node->attach('users', dbname => 'model');
my $resting = $node->pool('filters, used_bytes');
for my $cycle (1 .. $CYCLES)
{
	$node->add_users(
		'users',
		$cycle * 100 + 1,
		$cycle * 100 + 100,
		dbname => 'model');
	$node->sql('CREATE DATABASE app TEMPLATE model OID 50000');
	$node->wait_ready('users', @app);
	$node->answers_exactly('users',
		"database $cycle inherits no bits through its reused OID", @app);
	$node->sql("SELECT username_bloom.detach('users')", @app);
	$node->attach('users', @app);
	$node->sql('DROP DATABASE app');
}
is($node->pool('filters, used_bytes'),
	$resting, "$CYCLES dropped databases leave nothing behind");

done_testing();
