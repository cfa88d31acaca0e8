# A build is not held up by other filters' troubles, or says what it waits for.
# DATABASES=600 runs the full size.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $DATABASES = $ENV{DATABASES} // 8;
my $LOCKED = 20;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'username_bloom.max_filters = 1024
	autovacuum = off
	log_min_messages = debug1');
$node->create_users('users', 100);
$node->attach('users');
$node->sql("CREATE DATABASE db$_ TEMPLATE postgres", dbname => 'template1')
  for 1 .. $DATABASES;
$node->wait_until(
	"SELECT count(*) = $DATABASES + 1 FROM username_bloom.server_filters
	 WHERE state = 'ready'");

sub rebuild
{
	my ($table, @in) = @_;

	$node->sql("SELECT username_bloom.rebuild('$table')", @in);
	return;
}

# Starts a build that goes no further until the result is released.
sub held_build
{
	my @arguments = @_;
	my $pause = UsernameBloom::PausePoint->arm($node, 'build-swaps');

	rebuild(@arguments);
	$pause->wait_for_arrival;
	return $pause;
}

$node->create_users('teams', 100);
$node->attach('teams');
my @held = held_build('teams');
rebuild('users');
like(
	$node->status('users', 'reason'),
	qr/waiting for the build of another filter in this database/,
	'a build says that it waits for one in its own database');
$_->release for @held;
$node->wait_ready($_) for qw(teams users);

@held = map { held_build('users', dbname => $_) } qw(db1 db2);
rebuild('users');
like(
	$node->status('users', 'reason'),
	qr/waiting for builds in other databases/,
	'or for those of other databases');
$_->release for @held;
$node->wait_ready('users');
is($node->status('users', 'reason IS NULL'), 't', 'but only until it has run');

# A worker stops the first time that it would wait for a table.
$node->sql(
	"SELECT format('CREATE TABLE locked%s (username text UNIQUE);
		SELECT username_bloom.attach(''locked%1\$s'')', i)
	 FROM generate_series(1, $LOCKED) i \\gexec");
$node->create_users('last', 100);
$node->attach('last');
$node->wait_ready("locked$LOCKED");
my $locker = $node->session;
$locker->query_safe('BEGIN; LOCK ' . join ', ',
	map { "locked$_" } 1 .. $LOCKED);

@held = held_build('users');
my $retry = UsernameBloom::PausePoint->arm($node, 'worker-retries-lock');
$locker->query_safe(
	"SELECT username_bloom.rebuild(('locked' || i)::regclass)
	 FROM generate_series(1, $LOCKED) i");
rebuild('last');
$_->release for @held;
$retry->wait_for_arrival;
is($node->status('last', 'builds'),
	2, "a build goes before any wait for $LOCKED locked tables");
$retry->release;
$locker->query_safe('COMMIT');
$locker->quit;

# The second catalog is one that a worker needs in order to connect.
for my $catalog (qw(pg_trigger pg_class))
{
	my @sessions = map { $node->session(dbname => $_) } qw(db1 db2);
	my $offset = $node->log_end;

	@held = map { held_build('users', dbname => $_) } qw(db1 db2);
	$_->query_safe(
		"BEGIN; SELECT username_bloom.rebuild('users'); LOCK pg_catalog.$catalog"
	) for @sessions;
	$_->release for @held;
	$node->wait_for_log(
		qr/(?:starting background worker process "username_bloom worker".*){6}/s,
		$offset);

	rebuild('users');
	$node->wait_for_build('users', $offset);
	unlike($node->log_since($offset),
		qr/ERROR|FATAL/,
		"other databases go on while two have $catalog locked, with no error");
	$_->query_safe('COMMIT') for @sessions;
	$_->quit for @sessions;
	$node->wait_ready('users', dbname => $_) for qw(db1 db2);
}

# A database's second filter comes while its first is listed, but has no entry.
{
	my @in = (dbname => 'fresh');

	$node->sql('CREATE DATABASE fresh');
	$node->sql('CREATE EXTENSION username_bloom', @in);
	$node->create_users($_, 100, @in) for qw(early late);
	$node->wait_until(
		q{SELECT count(*) = 0 FROM pg_stat_activity
		WHERE backend_type = 'username_bloom worker'});
	my $listed = UsernameBloom::PausePoint->arm($node, 'worker-has-listed');
	my $offset = $node->log_end;

	$node->sql("SELECT username_bloom.attach('early')", @in);
	$listed->wait_for_arrival;
	$node->sql("SELECT username_bloom.attach('late')", @in);
	$listed->release;
	$node->wait_for_build('late', $offset, @in);
	is($node->status('late', 'state', @in),
		'ready', 'a filter that a worker has just missed is built unasked');
}

# After a crash, the only worker is held until a session has asked.
$node->append_conf(
	'postgresql.conf', 'max_worker_processes = 2
	max_logical_replication_workers = 0');
$node->stop('immediate');
my $first = UsernameBloom::PausePoint->arm($node, 'build-swaps');
$node->start;
$first->wait_for_arrival;
my @last = (dbname => "db$DATABASES");
is($node->sql("SELECT username_bloom.wait_ready('users', '10 ms')", @last),
	'f', 'a session waits for the last database');
my $offset = $node->log_end;
$first->release;
$node->wait_for_build('users', $offset, @last);
is( ($node->log_since($offset) =~ /built the filter .* in database "(db\d+)"/)
	[0],
	"db$DATABASES",
	'which is built before the others');

done_testing();
