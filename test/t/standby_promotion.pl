# Which filters a promoted standby keeps.  Each case has a table of its own, and
# the worker is held before its first check while the new primary is written to.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use UsernameBloom::PausePoint;
use UsernameBloom::Promotion qw(trigger_sql insert_sql seed is_kept is_rebuilt);
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $old = launch_primary('old', conf => 'autovacuum = off');

# The tables whose filters the standby has
my @plain = qw(plain disabled reenabled toggled replica_only reindexed
  made_unlogged prepared prepared_toggle prepared_enable prepared_disable
  rolled_back held);
my @partitioned = qw(parts leaf_disabled leaf_reattached leaf_changed
  leaf_unlogged leaf_held);

$old->sql(
	join '',
	'CREATE UNLOGGED TABLE scratch (username text UNIQUE);',
	(map { "CREATE TABLE $_ (username text UNIQUE);" } @plain),
	(   map {
			"CREATE TABLE $_ (username text UNIQUE) PARTITION BY HASH (username);
			 CREATE TABLE ${_}_0 PARTITION OF $_ FOR VALUES WITH (MODULUS 2, REMAINDER 0);
			 CREATE TABLE ${_}_1 PARTITION OF $_ FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
		} @partitioned),
	map { insert_sql($_, 'first') . "SELECT username_bloom.attach('$_');" }
	  'scratch',
	@plain,
	@partitioned);

my $new = launch_standby('new', $old);
my %seed = map { $_ => seed($new, $_) } @plain, @partitioned;

sub disable
{
	my ($table) = @_;
	return trigger_sql($old, $table, 'DISABLE');
}

sub enable
{
	my ($table) = @_;
	return trigger_sql($old, $table, 'ENABLE ALWAYS');
}

sub prepare
{
	my ($name, @statements) = @_;
	return "BEGIN; @statements PREPARE TRANSACTION '$name';";
}

# From here on no worker acts, so these are like the last records replayed.
my $pause = UsernameBloom::PausePoint->arm($new, 'worker-checks-trigger');
$old->sql(
	join '',
	(map { insert_sql($_, 'replayed') } 'scratch', @plain, @partitioned),
	(   map { disable($_) }
		  qw(disabled reenabled toggled prepared_enable leaf_disabled_1 leaf_reattached_1)
	),
	insert_sql('toggled', 'bypassed'),
	enable('toggled'),
	trigger_sql($old, 'replica_only', 'ENABLE REPLICA'),

	# These put keys into new index files, which replay does not follow.
	q{ALTER TABLE reindexed ALTER username TYPE text USING username || '!';
	  REINDEX TABLE leaf_changed_1;
	  ALTER TABLE made_unlogged SET UNLOGGED;
	  ALTER TABLE leaf_unlogged_1 SET UNLOGGED;},
	(   map { insert_sql($_, 'moved') }
		  qw(leaf_changed made_unlogged leaf_unlogged)),

	prepare('prepared', insert_sql('prepared', 'prepared')),
	prepare(
		'prepared_toggle', disable('prepared_toggle'),
		insert_sql('prepared_toggle', 'prepared'), enable('prepared_toggle')),
	prepare(
		'prepared_enable', insert_sql('prepared_enable', 'prepared'),
		enable('prepared_enable')),
	(   map { prepare($_, disable($_)) }
		  qw(prepared_disable rolled_back held leaf_held_1)));
$old->wait_for_catchup($new);
$pause->wait_for_arrival;
$new->promote;

like(
	$new->status('plain', 'state, reason'),
	qr/^building\|the server was promoted/,
	'the view tells that the trigger has not been checked yet');

my (undef, undef, $error) = $new->psql('postgres',
	'SET lock_timeout = 1;' . insert_sql('prepared_enable', 'early'));
like(
	$error,
	qr/lock timeout/,
	'a prepared change to the trigger keeps writers out');

$new->sql(
	join '',
	(map { "COMMIT PREPARED 'prepared_$_';" } qw(toggle enable disable)),

	# Or else the counts of rows would show that some bypassed a trigger.
	'SET track_counts = off;',
	map { insert_sql($_, 'early') }
	  grep { !/held|rolled_back/ } 'scratch',
	@plain,
	@partitioned);
$new->answers_exactly($_, "$_: the index answers until then", in_use => 0)
  for qw(plain parts disabled);

# Rows have bypassed these triggers, which look sound when the worker goes on.
$new->sql(
	enable('reenabled') . q{
	ALTER TABLE leaf_reattached DETACH PARTITION leaf_reattached_1;
	ALTER TABLE leaf_reattached ATTACH PARTITION leaf_reattached_1
		FOR VALUES WITH (MODULUS 2, REMAINDER 1)});
$pause->release;

is_kept($new, $_, $seed{$_}, "$_: the filter is kept")
  for qw(plain parts toggled prepared_toggle prepared_enable);
is_kept($new, $_, $seed{$_}, "$_: the filter is kept, and gets the partition")
  for qw(leaf_reattached leaf_changed leaf_unlogged);
is_rebuilt($new, $_, $seed{$_}, "$_: the filter is built again")
  for qw(reenabled reindexed made_unlogged);

$new->wait_ready('scratch');
$new->answers_exactly('scratch', 'an unlogged table gets a filter');

$new->wait_ready('prepared');
$new->sql(q{COMMIT PREPARED 'prepared'});
is_kept($new, 'prepared', $seed{prepared},
	'a prepared INSERT does not hold up the check');

for my $table (qw(rolled_back held leaf_held))
{
	$new->wait_for_status($table, q{reason ~ 'waiting for another'});
	$new->answers_exactly(
		$table,
		"$table: a prepared DISABLE TRIGGER keeps the filter out of use",
		in_use => 0);
}
$new->sql(
	q{ROLLBACK PREPARED 'rolled_back';
	  COMMIT PREPARED 'held'; COMMIT PREPARED 'leaf_held_1'});
is_kept($new, 'rolled_back', $seed{rolled_back},
	'it is kept if that is rolled back');

for my $table (
	qw(disabled replica_only prepared_disable held leaf_disabled leaf_held))
{
	$new->sql(insert_sql($table, 'late'));
	$new->answers_exactly(
		$table,
		"$table: an unsound trigger keeps the filter out of use",
		in_use => 0);
	$new->sql(enable($table =~ s/^leaf_.*\K/_1/r));
	is_rebuilt($new, $table, $seed{$table}, 'its repair brings a build');
}

$new->restart;
is(seed($new, 'plain'), $seed{plain}, 'a kept filter is saved at shutdown');

done_testing();
