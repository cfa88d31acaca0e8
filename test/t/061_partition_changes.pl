# No change to a table's partitions causes a false "free", and one that adds no
# names does not cost the filter.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $node = launch_primary('primary', conf => 'autovacuum = off');
my $writer = $node->session;
my $reader = $node->session;

# Partition users_R holds realm R, whose names are r<R>_<number>.  Realms 11 and
# 12 are never changed, 13 to 18 are there at first, and 23 to 28 come later.
$node->sql(
	q{CREATE FUNCTION name_of(realm int, number int) RETURNS text IMMUTABLE
		RETURN 'r' || realm || '_' || number;
	CREATE TABLE probes AS
		SELECT realm, name_of(realm, number) COLLATE "C" AS name
		FROM generate_series(11, 28) realm, generate_series(1, 25) number});

# Whether a name tells its partition; the table's layout follows from this.
my $pruned;

# The number of the names written last
my $number;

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

sub fresh_users
{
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

# One test: single lookups and a batch equal EXISTS, and the filter alone calls
# no taken name free.  Names numbered from 20 are never written, and it must rule
# out most of those that satisfy $in_use, if that is given.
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

# What comes before a change, and what after
my @TRANSACTIONS = (
	[ 'without a transaction block', '', '' ],
	[ 'committed', 'BEGIN;', 'COMMIT' ],
	[ 'rolled back', 'BEGIN;', 'ROLLBACK' ],
	[
		'rolled back to a savepoint',
		'BEGIN; SAVEPOINT s;',
		'ROLLBACK TO s; COMMIT'
	],
	[
		'prepared from a savepoint and committed',
		'BEGIN; SAVEPOINT s;',
		q{RELEASE s; PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}
	],
	[
		'prepared and rolled back',
		'BEGIN;', q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'}
	]);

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

sub write_on_primary
{
	my ($sql) = @_;
	return $writer->query_safe($sql);
}

for my $layout ('by realm', 'by name')
{
	$pruned = $layout eq 'by name';
	for my $change (@CHANGES)
	{
		my $realm = 13;

		fresh_users();
		for (
			@TRANSACTIONS[
			0 .. ($change->{no_transaction} ? 0 : $#TRANSACTIONS)
			])
		{
			my ($how, $begin, $end) = @{$_};
			my $name = "$layout, $change->{name}, $how";
			my $make = sub {
				$writer->query_safe($begin . sql_of($change, $realm++));
				return if !$end;
				is_exact($writer, "$name: exact in its own transaction");
				$writer->query_safe($end);
			};

			follows($reader, $change, $name, $make, \&write_on_primary);
		}
	}
}

# A client's copy, after docs/export-format.md; nothing if there is no export
sub export_copy
{
	my ($failed, $output, $error) = $node->psql(
		'postgres',
		q{SELECT encode(username_bloom.export('users'), 'hex')},
		extra_params => ['--set=VERBOSITY=sqlstate']);
	return if $failed && $error =~ /55000/;
	BAIL_OUT($error) if $failed;

	my ($header, @chunks) = map { pack 'H*', $_ } split /\n/, $output;
	my %copy = (bits => join '', map { substr $_, 0, -8 } @chunks);
	@copy{qw(seed blocks hashes cursor)} = unpack 'x16 H16 Q< L< x4 H32',
	  $header;
	return \%copy;
}

my @SALTS = map { int((sqrt($_) - int sqrt $_) * 2**32) | 1 }
  qw(2 3 5 7 11 13 17 19 23 29);

# The copy with the feed's changes applied; nothing if the feed says to reload
sub caught_up
{
	my ($copy) = @_;
	my ($reload, $hashes) = split /\|/, $reader->query_safe(
		"SELECT reload, encode(hashes, 'hex')
		 FROM username_bloom.changes('users', '\\x$copy->{cursor}')"),
	  -1;
	return if $reload eq 't';

	my %new = %{$copy};
	for my $hash (unpack 'Q<*', pack 'H*', $hashes)
	{
		my ($high, $low) = ($hash >> 32, $hash & 0xffffffff);
		my $block = ($high * $new{blocks} + ($low * $new{blocks} >> 32)) >> 32;

		vec($new{bits}, $block * 512 + (($low * $_ & 0xffffffff) >> 23), 1) = 1
		  for @SALTS[ 0 .. $new{hashes} - 1 ];
	}
	return \%new;
}

# Whether a copy has every bit that the ready filter has now
sub is_complete
{
	my ($copy) = @_;
	my $now = export_copy();

	return $copy->{seed} eq $now->{seed}
	  && ($copy->{bits} | $now->{bits}) eq $copy->{bits};
}

for my $change (@CHANGES)
{
	fresh_users();
	my $before = export_copy();

	$writer->query_safe(sql_of($change, 13) . sign_ups());
	wait_ready($reader);
	my $copy = caught_up($before);
	if ($change->{keeps} =~ /use/)
	{
		ok($copy && is_complete($copy),
			"the feed goes on after $change->{name}");
		next;
	}
	ok(!$copy || is_complete($copy),
		"the feed is complete or says to reload after $change->{name}");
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

{
	fresh_users();
	my $before = export_copy();

	attach_and_hold(23);
	is($node->status('users', 'state'),
		'building', 'the view says so while a partition has yet to be added');
	is_exact($reader, 'its index answers for it');
	is_exact($reader, 'the filter serves the others', 'realm <= 18');
	my %meanwhile =
	  (feed => scalar caught_up($before), export => scalar export_copy());

	$writer->query_safe(q{ROLLBACK PREPARED 'hold'});
	wait_ready($reader);
	ok( !$meanwhile{$_} || is_complete($meanwhile{$_}),
		"the $_ never lacked that partition's names") for sort keys %meanwhile;
	is_exact($reader, 'the filter serves it once it is added', 'realm = 23');
}

sub restart
{
	$_->quit for $writer, $reader;
	$node->restart;
	($writer, $reader) = ($node->session, $node->session);
	return;
}

fresh_users();
$writer->query_safe(sql_of($CHANGES[$_], 13 + $_)) for 0 .. 5;
wait_ready($reader);
restart();
wait_ready($reader);
is(builds($reader), 0, 'the saved copy is used after partitions have changed');
$writer->query_safe(sign_ups());
is_exact($reader, 'it is exact', 'realm IN (11, 17, 23, 28)');

# This partition has the same index file as when the filter last held it.
$writer->query_safe('ALTER TABLE users DETACH PARTITION users_18');
wait_ready($reader);
restart();
$writer->query_safe('BEGIN;' . fill(18, 3) . attach(18));
is_exact($writer, 'the saved copy does not serve a partition that was away');
$writer->query_safe('COMMIT');
wait_ready($reader);
is_exact($reader, 'that partition is added again', 'realm = 18');

attach_and_hold(24);
restart();
is_exact($reader, 'the saved copy does not serve a partition that it lacks');
$writer->query_safe(q{ROLLBACK PREPARED 'hold'});
wait_ready($reader);
is_exact($reader, 'that partition is added after the restart', 'realm = 24');

my $standby = launch_standby('standby', $node);
my $follower = $standby->session;

# A commit flushes the WAL of a rollback before it, too.
sub replay
{
	my ($sql) = @_;
	my ($lsn) = $writer->query_safe(
		"$sql; UPDATE probes SET name = name WHERE name = 'r11_1';
		 SELECT pg_current_wal_flush_lsn()") =~ /(.*)\z/;

	$follower->query_safe(
		"DO \$\$ BEGIN WHILE pg_last_wal_replay_lsn() < '$lsn' LOOP
			PERFORM pg_sleep(0.002); END LOOP; END \$\$");
	return;
}

for my $change (@CHANGES)
{
	fresh_users();
	replay('');
	wait_ready($follower);
	follows(
		$follower, $change,
		"standby, $change->{name}",
		sub { replay(sql_of($change, 13)) }, \&replay);
	next if $change->{no_transaction};
	follows(
		$follower, $change,
		"standby, $change->{name}, rolled back",
		sub { replay('BEGIN;' . sql_of($change, 14) . 'ROLLBACK') }, \&replay);
}
$_->quit for $writer, $reader, $follower;

done_testing();
