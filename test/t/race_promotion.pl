# Races with a promotion, and with the worker that then puts a standby's filter
# back in use, forced with pause points.  Each promotion is of a new standby.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::PausePoint;
use UsernameBloom::Promotion qw(trigger_sql insert_sql seed is_kept is_rebuilt);
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $old = launch_primary('old', conf => 'autovacuum = off');
$old->create_users('users', 1000);
$old->attach('users');
my $disable = trigger_sql($old, 'users', 'DISABLE');
my $enable = trigger_sql($old, 'users', 'ENABLE ALWAYS');
my ($new, $seed, $pause);

# Sets $new to a standby whose filter is ready, and $seed to that filter's.
sub next_standby
{
	my ($name) = @_;

	$new->stop('immediate') if $new;
	$new = launch_standby($name, $old);
	$seed = seed($new, 'users');
	return;
}

sub arm
{
	my ($point) = @_;
	return UsernameBloom::PausePoint->arm($new, $point);
}

# Promotes, and returns once a worker has stopped at the point.
sub promote_up_to
{
	my ($point) = @_;

	$pause = arm($point);
	$new->promote;
	$new->status('users', 'state');
	$pause->wait_for_arrival;
	return;
}

# A session with plans for a lookup and a gated query, made on the standby
sub open_reader
{
	my $session = $new->session;

	$session->query_safe(
		q{SET username_bloom.gate_queries = on; SET enable_seqscan = off;
		  SET plan_cache_mode = force_generic_plan;
		  PREPARE lookup(text) AS SELECT count(*) FROM generate_series(1, 50) i
			WHERE username_maybe_taken('users', $1 || i);
		  PREPARE gated(text) AS SELECT count(*) FROM generate_series(1, 50) i
			WHERE EXISTS (SELECT FROM users WHERE username = $1 || i OFFSET 0);
		  EXECUTE lookup('user'); EXECUTE gated('user')});
	return $session;
}

# The keys that the filter has ruled out, once the session has reported its own
sub ruled_out
{
	my ($session) = @_;
	return $session->query_safe(
		'SELECT definitely_free FROM username_bloom.filters');
}

# Sessions, and a writer, that span the switch to the trigger
{
	next_standby('sessions');
	my %readers = map { $_ => open_reader() } qw(lookup gated);
	my $snapshot = open_reader();
	$snapshot->query_safe(
		q{BEGIN ISOLATION LEVEL REPEATABLE READ; EXECUTE lookup('user')});
	promote_up_to('worker-keeps-replayed');
	$new->sql(insert_sql('users', 'early'));
	is($readers{lookup}->query_safe(q{EXECUTE lookup('early')}),
		50, 'names are found before the switch');

	my $writer = $new->session;
	my $writing = arm('writer-sets-bits');
	$writer->query_until(qr/writing/,
		"\\echo writing\n" . insert_sql('users', 'during') . "\n");
	$writing->wait_for_arrival;
	$pause->release;
	$new->wait_ready('users');
	$writing->release;
	$writer->query_safe('SELECT');
	$writer->quit;

	for my $query (sort keys %readers)
	{
		my $session = $readers{$query};
		my $before = ruled_out($session);

		is( $session->query_safe(
				join ';',
				map { "EXECUTE $query('$_')" } qw(early during nobody)),
			"50\n50\n0",
			"$query: a plan from the standby is exact afterwards");
		cmp_ok(ruled_out($session) - $before, '>', 40, 'and uses the filter');
		$session->quit;
	}

	my $before = ruled_out($snapshot);
	is( $snapshot->query_safe(
			q{EXECUTE gated('user'); EXECUTE lookup('nobody'); COMMIT}),
		"50\n0",
		'so is a transaction that began on the standby');
	cmp_ok(ruled_out($snapshot) - $before, '>', 40, 'and uses the filter');
	$snapshot->quit;
	is_kept($new, 'users', $seed, 'which is the one that the standby had');
}

next_standby('ddl_after_check');
promote_up_to('worker-keeps-replayed');
$new->sql(
	"BEGIN; $disable" . insert_sql('users', 'bypassed') . "$enable COMMIT");
$pause->release;
is_rebuilt($new, 'users', $seed,
	'a write past the trigger, just after its check, brings a build');

# Pauses a rebuild after its scan, and promotes.  Replay adds some names to it.
sub promote_during_build
{
	my ($name) = @_;

	$pause = arm('build-swaps');
	$new->sql(q{SELECT username_bloom.rebuild('users')});
	$pause->wait_for_arrival;
	$old->sql(insert_sql('users', $name));
	$old->wait_for_catchup($new);
	$new->promote;
	$new->sql(insert_sql('users', 'early'));
	return;
}

next_standby('build');
promote_during_build('replayed');
$pause->release;
is_rebuilt($new, 'users', $seed, 'a build that spans the promotion finishes');
is($new->status('users', 'builds'), 2, 'and no other is needed');

# The standby's filter and its rebuild both miss rows on the new primary.
$old->sql($disable);
next_standby('build_disabled');
promote_during_build('bypassed');
$new->sql($enable);
$pause->release;
is_rebuilt($new, 'users', $seed, 'unless the trigger was disabled');
is($new->status('users', 'builds'), 3, 'when that build is discarded');

# Promotion lets this writer's lock stand beside the prepared transaction's.
{
	next_standby('early_lock');
	$old->sql("BEGIN; $enable PREPARE TRANSACTION 'enable'");
	$old->wait_for_catchup($new);
	my $writer = $new->session;
	$writer->query_safe('BEGIN; LOCK users IN ROW EXCLUSIVE MODE');
	$new->promote;
	$writer->query_safe(
		'SET TRANSACTION READ WRITE;' . insert_sql('users', 'early'));
	$new->sql(q{COMMIT PREPARED 'enable'});
	$new->wait_ready('users');
	my $count = q{SELECT count(*) FROM generate_series(1, 50) i
		WHERE username_maybe_taken('users', 'early' || i)};
	is($writer->query_safe($count),
		50, 'a writer that took its lock on the standby finds its own names');

	my $force_parallel =
	  $new->pg_version < 16 ? 'force_parallel_mode' : 'debug_parallel_query';
	$writer->query_safe("SET LOCAL $force_parallel = on");
	like(
		$writer->query_safe("EXPLAIN (ANALYZE) $count"),
		qr/Workers Launched: 1/,
		'it can hand the lookups to a parallel worker');
	is($writer->query_safe($count), 50, 'which finds them too');
	$writer->query_safe('COMMIT');
	$writer->quit;
	is_rebuilt($new, 'users', $seed, 'and its commit brings a build');
}

# Of three filters, the standby has only the one that was attached second.
$old->sql(
	q{COMMIT PREPARED 'enable';
	  SELECT username_bloom.detach('users');
	  CREATE UNLOGGED TABLE older (username text UNIQUE);
	  CREATE UNLOGGED TABLE younger (username text UNIQUE);
	  SELECT username_bloom.attach(t) FROM unnest('{older,users,younger}'::regclass[]) t}
);
next_standby('order');
$new->wait_until(
	q{SELECT count(*) = 0 FROM pg_stat_activity WHERE backend_type = 'username_bloom worker'}
);
my $offset = $new->log_end;
$new->promote;
$new->wait_for_build($_, $offset) for qw(older younger);
is( join(' ', $new->log_since($offset) =~ /(kept|built) the filter of index/g),
	'kept built built',
	'a filter is put back in use unasked, and before others are built');

done_testing();
