# A duplicate is refused whatever has become of the filter.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Locator qw(create_by_id);
use UsernameBloom::Replication qw(launch_primary launch_standby);
use UsernameBloom::Unique qw(unique_users error_of is_enforced);

my $TAKEN = '23505: duplicate key value violates unique constraint "users_key"';
my $DUPLICATED = '23505: could not create unique index "users_key"';

my $primary = launch_primary('primary');
$primary->sql(
	"DROP EXTENSION username_bloom;
	 CREATE EXTENSION username_bloom VERSION '1.1.0';
	 ALTER EXTENSION username_bloom UPDATE;" . unique_users());
$primary->wait_ready('users');
is_enforced($primary, 'a database that was updated from 1.1.0');
like(
	error_of($primary, 'DROP INDEX users_key CASCADE'),
	qr/would drop unique constraint/,
	'the update brings the guard of DDL too');

my $standby = launch_standby('standby', $primary);
$standby->wait_ready('users');
$primary->sql("INSERT INTO users VALUES (1, 'replayed')");
$primary->sql(
	"BEGIN; INSERT INTO users VALUES (2, 'prepared'); PREPARE TRANSACTION 'p'");
$primary->wait_for_catchup($standby);

# One test: a writer waits for the prepared transaction, and then loses.
sub prepared_name_is_kept
{
	my ($node, $test_name) = @_;
	my $insert = "INSERT INTO users VALUES (402, 'prepared')";
	my $before = error_of($node, "SET lock_timeout = '10ms'; $insert");

	$node->sql("COMMIT PREPARED 'p'");
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is(substr($before, 0, 5) . ' ' . error_of($node, $insert),
		"55P03 $TAKEN", $test_name);
}

$standby->promote;
is(error_of($standby, "INSERT INTO users VALUES (401, 'replayed')"),
	$TAKEN, 'after a failover: a replayed name is taken');
prepared_name_is_kept($standby, 'after a failover: so is a prepared one');
$standby->wait_ready('users');
is_enforced($standby, 'after a failover: the key is unique');
$standby->stop;

# Without a worker, the filter stays lost.
my $node = $primary;
$node->stop('immediate');
$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->start;
isnt($node->status('users', 'state'), 'ready', 'after a crash: no filter');
is_enforced($node, 'after a crash: the key is unique');
prepared_name_is_kept($node, 'after a crash: a prepared name is taken');

create_by_id($node, 'wide', 100);
$node->sql("SELECT username_bloom.add_unique('wide_name')");
cmp_ok(
	$node->sql(
		"BEGIN;
		 INSERT INTO wide VALUES (1, 'ada'), (2, 'bob');
		 SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid();
		 COMMIT"),
	'<',
	15,
	'a writer that searches 100 partitions keeps few locks');
like(error_of($node, "INSERT INTO wide VALUES (3, 'user99990')"),
	qr/^23505/, 'and it does search the last');

$node->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$node->restart;
is_enforced($node, 'not preloaded: the key is unique');
is( error_of(
		$node, "COPY users (id, username) FROM STDIN;\n3\tada\n403\tada\n\\.\n"
	),
	$TAKEN,
	'not preloaded: COPY is checked');
is( error_of(
		$node,
		"CREATE TABLE users_3 (LIKE users);
		 INSERT INTO users_3 VALUES (300, 'user1');
		 ALTER TABLE users_mid ATTACH PARTITION users_3 FOR VALUES FROM (300) TO (400)"
	),
	$DUPLICATED,
	'not preloaded: ATTACH is checked');
is( error_of(
		$node,
		"BEGIN;
		 ALTER TABLE users_4 DISABLE TRIGGER ALL;
		 INSERT INTO users VALUES (401, 'user1');
		 ALTER TABLE users_4 ENABLE TRIGGER ALL"),
	$DUPLICATED,
	'not preloaded: ENABLE TRIGGER is checked');
is( error_of(
		$node,
		'ALTER TABLE users ALTER username TYPE text USING left(username, 5)'),
	$DUPLICATED,
	'not preloaded: a rewrite is checked');

for my $drop (
	'DROP INDEX users_key CASCADE',
	'DROP TRIGGER unique_users_key_check ON users',
	'ALTER TABLE users DROP username CASCADE')
{
	like(
		error_of($node, $drop),
		qr/would drop unique constraint/,
		"not preloaded: $drop is refused");
}
$node->sql(
	'ALTER TABLE users DISABLE TRIGGER ALL; ALTER TABLE users ENABLE TRIGGER ALL'
);
is_enforced($node, 'not preloaded: the key is unique after all that');

done_testing();
