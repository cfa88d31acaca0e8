# A partitioned table "users" on a primary, the changes that can be made to its
# partitions, and checks of lookups in it.
#
# Partition users_R holds realm R, whose names are r<R>_<number>.  Realms 11 and
# 12 are never changed, 13 to 18 are there at first, and 23 to 28 come later.
package UsernameBloom::Partitions;

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Replication qw(launch_primary);

our @EXPORT_OK = qw(launch_realms restart_realms fresh_users changes
  sql_of attach fill sign_ups attach_and_hold wait_ready builds is_exact follows);

my ($node, $writer);

# Whether a name tells its partition; the table's layout follows from this.
my $pruned;

# The number of the names written last
my $number;

# Starts the primary.  Returns its node, and the session that makes changes.
sub launch_realms
{
	$node = launch_primary('primary', conf => 'autovacuum = off');
	$writer = $node->session;
	$node->sql(
		q{CREATE FUNCTION name_of(realm int, number int) RETURNS text IMMUTABLE
			RETURN 'r' || realm || '_' || number;
		CREATE TABLE probes AS
			SELECT realm, name_of(realm, number) COLLATE "C" AS name
			FROM generate_series(11, 28) realm, generate_series(1, 25) number});
	return ($node, $writer);
}

# Restarts the primary.  Returns the new session that makes changes.
sub restart_realms
{
	$writer->quit;
	$node->restart;
	$writer = $node->session;
	return $writer;
}

sub bound
{
	my ($realm) = @_;
	return $pruned
	  ? "FOR VALUES FROM ('r$realm') TO ('r${\ ($realm + 1)}')"
	  : "FOR VALUES IN ($realm)";
}

sub create
{
	my ($realm) = @_;
	return "CREATE TABLE users_$realm PARTITION OF users ${\ bound($realm)};";
}

sub attach
{
	my ($realm) = @_;
	return
	  "ALTER TABLE users ATTACH PARTITION users_$realm ${\ bound($realm)};";
}

sub fill
{
	my ($realm, $from) = @_;
	return "INSERT INTO users_$realm
		SELECT $realm, name_of($realm, generate_series($from, $from + 1));";
}

sub create_apart
{
	my ($realm) = @_;
	return "CREATE TABLE users_$realm (LIKE users);" . fill($realm, 1);
}

# SQL that adds a new name to every partition
sub sign_ups
{
	$number++;
	return "INSERT INTO users SELECT realm, name_of(realm, $number)
		FROM pg_partition_tree('users'), CAST(right(relid::text, 2) AS int) realm
		WHERE isleaf;";
}

sub wait_ready
{
	my ($session) = @_;
	my $timeout = $PostgreSQL::Test::Utils::timeout_default;

	$session->query_safe(
		"SELECT username_bloom.wait_ready('users', '$timeout s')") eq 't'
	  or BAIL_OUT('the filter did not become ready');
	return;
}

# Makes the table anew.  With a true argument, a name tells its partition.
sub fresh_users
{
	($pruned) = @_;
	my $strategy = $pruned ? 'RANGE (username)' : 'LIST (realm)';

	$number = 4;
	$writer->query_safe(
		join '',
		'BEGIN; DROP TABLE IF EXISTS users,',
		join(',', map { "users_$_" } 11 .. 28),
		qq{; CREATE TABLE users (realm int, username text COLLATE "C")
			PARTITION BY $strategy;
		CREATE INDEX users_key ON users (username);},
		(map { create($_) . fill($_, 1) } 11 .. 18),
		q{SELECT username_bloom.attach('users_key'); COMMIT});
	wait_ready($writer);
	return;
}

# One test: single lookups, a batch and gated SQL equal plain SQL, and the filter
# alone calls no taken name free.  Names numbered from 20 are never written, and
# it must rule out most of those that satisfy $in_use, if that is given.
sub is_exact
{
	my ($session, $test_name, $in_use) = @_;
	my ($wrong, $taken, $ruled_out) = split /\|/, $session->query_safe(
		"SELECT count(*) FILTER (WHERE (answer = taken AND in_batch = taken
				AND maybe >= taken) IS NOT TRUE),
			count(*) FILTER (WHERE taken),
			avg((NOT maybe)::int) FILTER (WHERE name ~ '_2.\$' AND ${\ ($in_use // 'true')})
		 FROM (SELECT unnest(array_agg(realm)) AS realm, unnest(array_agg(name)) AS name,
				unnest(username_maybe_taken_each('users', array_agg(name))) AS in_batch
			FROM probes) asked,
		 LATERAL (SELECT name IN (SELECT username FROM users) AS taken,
				username_maybe_taken('users', name) AS answer,
				username_bloom.might_contain('users', name) AS maybe) answers");

	# The subquery of IN has no index condition, so it is not gated.
	$wrong += $session->query_safe(
		'SET enable_seqscan = off; SET jit = off;
		 SELECT count(*) FROM probes
		 WHERE EXISTS (SELECT FROM users WHERE username = name OFFSET 0)
			<> (name IN (SELECT username FROM users));
		 RESET enable_seqscan; RESET jit');

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return ok($wrong == 0 && $taken > 0 && (!$in_use || $ruled_out > 0.9),
		$test_name)
	  || diag "$wrong wrong, $taken taken, share ruled out: $ruled_out";
}

# Every build draws a new seed, which is in an export's header.
sub seed
{
	my ($session) = @_;
	return $session->query_safe(
		q{SELECT substr(username_bloom.export('users'), 17, 8) LIMIT 1});
}

sub builds
{
	my ($session) = @_;
	return $session->query_safe('SELECT builds FROM username_bloom.filters');
}

# Each change has the SQL for a realm from 13 to 18, and says what it keeps:
#   bits     the filter is not replaced, and serves the other partitions at once
#   builds   no build begins either
#   use      it serves at once even a name that could be in any partition
my @CHANGES = (
	{
		name => 'a new empty partition',
		keeps => 'bits builds',
		sql => sub { create($_ + 10) }
	},
	{
		name => 'DROP',
		keeps => 'bits builds use',
		sql => sub { "DROP TABLE users_$_;" }
	},
	{
		name => 'DETACH',
		keeps => 'bits builds use',
		sql =>
		  sub { "ALTER TABLE users DETACH PARTITION users_$_;" . fill($_, 3) }
	},
	{
		name => 'DETACH CONCURRENTLY',
		keeps => 'bits builds use',
		no_transaction => 1,
		sql =>
		  sub { "ALTER TABLE users DETACH PARTITION users_$_ CONCURRENTLY;" }
	},
	{
		name => 'TRUNCATE',
		keeps => 'bits',
		sql => sub { "TRUNCATE users_$_;" . fill($_, 3) }
	},
	{
		name => 'ATTACH with rows',
		keeps => 'bits',
		sql => sub { create_apart($_ + 10) . attach($_ + 10) }
	},
	{
		name => 'a partition created and filled',
		keeps => 'bits',
		sql => sub { create($_ + 10) . fill($_ + 10, 1) }
	},
	{
		name => 'DETACH, a write and ATTACH',
		keeps => '',
		sql => sub {
			"ALTER TABLE users DETACH PARTITION users_$_;"
			  . fill($_, 3)
			  . attach($_);
		}
	},
	{
		name => "a write under a leaf's disabled trigger",
		keeps => '',
		sql => sub {
			my $trigger = $writer->query_safe(
				"SELECT quote_ident(tgname) FROM pg_trigger WHERE tgrelid = 'users_$_'::regclass"
			);

			"ALTER TABLE users_$_ DISABLE TRIGGER $trigger;"
			  . fill($_, 3)
			  . "ALTER TABLE users_$_ ENABLE ALWAYS TRIGGER $trigger;";
		}
	},
	{
		name => 'REINDEX of a leaf',
		keeps => '',
		sql => sub { "REINDEX TABLE users_$_;" . fill($_, 3) }
	},
	{
		name => 'REINDEX CONCURRENTLY of a leaf',
		keeps => '',
		no_transaction => 1,
		sql => sub { "REINDEX TABLE CONCURRENTLY users_$_;" . fill($_, 3) }
	});

sub changes
{
	return @CHANGES;
}

sub sql_of
{
	my ($change, $realm) = @_;

	local $_ = $realm;
	return $change->{sql}->();
}

# Makes the change by calling $make, and follows it in a session whose caches
# are filled.  $write runs SQL and returns once that session can see its effect.
sub follows
{
	my ($session, $change, $name, $make, $write) = @_;
	my %keeps = map { $_ => 1 } split ' ', $change->{keeps};
	my ($seed, $builds) = (seed($session), builds($session));
	my $in_use = $keeps{use} || $keeps{bits} && $pruned ? 'realm <= 12' : undef;

	$make->();
	is_exact($session, "$name: exact at once" . ($in_use ? ', and in use' : ''),
		$in_use);
	$write->(sign_ups());
	wait_ready($session);
	$write->(sign_ups());
	is_exact(
		$session,
		"$name: exact and in use when ready",
		q{to_regclass('users_' || realm) IN (SELECT relid FROM pg_partition_tree('users'))}
	);
	is(seed($session), $seed, "$name: the filter is not replaced")
	  if $keeps{bits};
	is(builds($session), $builds, "$name: no build begins") if $keeps{builds};
	return;
}

# Attaches a partition with rows that no worker can add: a prepared transaction
# named "hold" gets a lock that conflicts with a writer's as the ATTACH commits.
sub attach_and_hold
{
	my ($realm) = @_;

	$writer->query_safe(create_apart($realm) . 'BEGIN;' . attach($realm));
	my $holder = $node->session;
	$holder->query_until(qr/asking/,
		"\\echo asking\nBEGIN; LOCK users_$realm IN SHARE MODE;\n");
	$node->wait_until(
		q{SELECT EXISTS (SELECT FROM pg_locks WHERE mode = 'ShareLock' AND NOT granted)}
	);
	$writer->query_safe('COMMIT');
	$holder->query_safe(q{PREPARE TRANSACTION 'hold'});
	$holder->quit;
	return;
}

1;
