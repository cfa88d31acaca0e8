# Whatever happens on the primary or to the standby, the standby's very next
# lookup is right, and its filter comes back by itself.
use strict;
use warnings;

use Test::More;
use UsernameBloom::PausePoint;
use UsernameBloom::Replication qw(launch_primary launch_standby btree_records);

my $primary = launch_primary(
	'primary', conf => 'autovacuum = off
		allow_in_place_tablespaces = on');
my $standby = launch_standby('standby', $primary);

sub replay
{
	my ($sql, %options) = @_;

	$primary->sql($sql, %options);
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('insert'));
	return;
}

sub set_streaming_delay
{
	my ($delay) = @_;

	$standby->sql("ALTER SYSTEM SET max_standby_streaming_delay = $delay");
	$standby->reload;
	return;
}

# SQL that adds 300 names never used before
sub sign_ups
{
	my ($table) = @_;
	return "INSERT INTO @{[ $table // 'users' ]}
		SELECT 'user' || nextval('numbers') FROM generate_series(1, 300);";
}

# The names added last show that the filter follows the index as it is now.
sub recovers
{
	my ($event, $table) = @_;
	$table //= 'users';

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$standby->answers_exactly(
		$table,
		"exact at once after $event",
		in_use => undef);
	$standby->wait_ready($table);
	replay(sign_ups($table));
	$standby->answers_exactly($table, "in use again after $event");
	return;
}

$primary->create_users('users', 0);
replay('CREATE SEQUENCE numbers;' . sign_ups());
replay(q{SELECT username_bloom.attach('users')});
recovers('attach');

my $TRIGGER = 'username_bloom_default_users_username_key';
my %MIGRATIONS = (
	'REINDEX' => 'REINDEX TABLE users',
	'REINDEX CONCURRENTLY' => 'REINDEX TABLE CONCURRENTLY users',
	'VACUUM FULL' => 'VACUUM FULL users',
	'TRUNCATE' => 'TRUNCATE users',
	'a rolled-back TRUNCATE' => 'BEGIN; TRUNCATE users; ROLLBACK',
	'a rewrite of the names' =>
	  q{ALTER TABLE users ALTER username TYPE varchar(30) USING username || 'x'},
	'a move to another tablespace' => q{CREATE TABLESPACE other LOCATION '';
		ALTER INDEX users_username_key SET TABLESPACE other},
	'writes under a disabled trigger' =>
	  "BEGIN; ALTER TABLE users DISABLE TRIGGER ALL; @{[ sign_ups() ]}
		ALTER TABLE users ENABLE ALWAYS TRIGGER $TRIGGER; COMMIT",);

for my $event (sort keys %MIGRATIONS)
{
	replay("$MIGRATIONS{$event};" . sign_ups());
	recovers($event);
}

replay('ALTER TABLE users DISABLE TRIGGER ALL;' . sign_ups());
$standby->answers_exactly(
	'users',
	'exact while the trigger stays disabled',
	in_use => undef);
replay(q{SELECT username_bloom.attach('users')});
recovers('its repair');

replay(
	q{CREATE TABLE members (username text UNIQUE) PARTITION BY LIST (username);
	  CREATE TABLE regulars PARTITION OF members DEFAULT;
	  CREATE TABLE guests AS SELECT 'guest' AS username;
	  SELECT username_bloom.attach('members');} . sign_ups('members'));
$standby->wait_ready('members');
replay(q{ALTER TABLE members ATTACH PARTITION guests FOR VALUES IN ('guest')});
recovers('ATTACH PARTITION', 'members');

replay(q{SELECT username_bloom.detach('members');} . sign_ups('members'));
$standby->answers_exactly(
	'members',
	'after detach the index answers',
	in_use => 0);
$standby->wait_until(
	'SELECT (SELECT count(*) FROM username_bloom.filters) = 1 AND filters = 1
	 FROM username_bloom.pool');

# A prepared transaction's names are replayed long before they are visible.
for my $mode (qw(fast immediate))
{
	replay("BEGIN; @{[ sign_ups() ]} PREPARE TRANSACTION 'sign-ups'");
	$standby->stop($mode);
	$primary->sql(sign_ups());
	$standby->start;
	$standby->wait_ready('users');
	replay(q{COMMIT PREPARED 'sign-ups'});
	$standby->answers_exactly('users',
		"names prepared before and written during a $mode stop are found");
}

# Redo of a record with a full-page image never looks at the new entry.
my $compressions = $primary->sql(
	q{SELECT unnest(enumvals) FROM pg_settings WHERE name = 'wal_compression'});
for my $compression (grep { $_ ne 'on' } split /\n/, $compressions)
{
	my $start = $primary->lsn('insert');

	replay(
		"SET wal_compression = $compression;" . join '',
		map { "CHECKPOINT; INSERT INTO users VALUES ('user$_ $compression');" }
		  1 .. 5);
	ok( (grep { /INSERT_LEAF.*FPW/ } btree_records($primary, $start)),
		"with wal_compression $compression there are page images");
	$standby->answers_exactly('users', 'and the names in them are found');
}

{
	my ($holder, $reader) = map { $_->session } $primary, $standby;
	my $ask = q{SELECT username_maybe_taken('leaver'),
		EXISTS (SELECT FROM users WHERE username = 'leaver')};

	$reader->query_safe('SET username_bloom.gate_queries = off');
	replay(q{INSERT INTO users VALUES ('leaver')});

 # A snapshot on the primary keeps the row, as hot_standby_feedback would later.
	$_->query_safe('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT')
	  for $holder, $reader;
	replay(q{DELETE FROM users WHERE username = 'leaver'});
	$standby->sql(q{SELECT username_bloom.rebuild('users')});
	$standby->wait_ready('users');
	is($reader->query_safe("SAVEPOINT unlocked; $ask; ROLLBACK TO unlocked"),
		't|t', 'an old snapshot finds a deleted name after a rebuild');

	replay('REINDEX TABLE users');
	$standby->wait_ready('users');
	is($reader->query_safe($ask), 't|t', 'and after a REINDEX');
	$_->quit for $holder, $reader;
}

# Replay wants a lock that the standby's worker holds, and cancels it.  With
# no delay even a pinned page can cancel a query, so that lasts only this long.
{
	set_streaming_delay(0);
	my $offset = $standby->log_end;
	my $scan = UsernameBloom::PausePoint->arm($standby, 'build-reads-leaves');

	$standby->sql(q{SELECT username_bloom.rebuild('users')});
	my $worker = $scan->wait_for_arrival;
	replay('BEGIN; LOCK users;' . sign_ups() . 'COMMIT');
	like(
		$standby->log_since($offset),
		qr/\[$worker\] .*conflict with recovery/,
		'a build meets a conflict');
	set_streaming_delay('DEFAULT');
	$scan->release;
	recovers('a recovery conflict');
}

# The second database has the first one's OID, and other names.
my $filters = $standby->pool('filters');
for my $first (1, 1001)
{
	my @in = (dbname => 'tenant');

	$primary->sql('CREATE DATABASE tenant OID = 100000');
	$primary->sql('CREATE EXTENSION username_bloom', @in);
	$primary->create_users('users', 0, @in);
	$primary->add_users('users', $first, $first + 100, @in);
	replay(q{SELECT username_bloom.attach('users')}, @in);
	$standby->wait_ready('users', @in);
	$standby->answers_exactly('users', 'a new database gets its filter', @in);

	replay('DROP DATABASE tenant');
	$standby->wait_until("SELECT filters = $filters FROM username_bloom.pool");
}

done_testing();
