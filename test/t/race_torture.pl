# Under concurrent writes, rebuilds, migrations and outages, every answer on a
# primary and on its standby equals plain SQL's.  test/torture/run makes this longer.
use strict;
use warnings;

use List::Util qw(min);
use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);
use UsernameBloom::Torture;
use UsernameBloom::Torture::Comparison qw(%READERS compare_by);
use UsernameBloom::Torture::Tables qw(%TABLES sign_up);

# The two change roles during the run.
my $first = launch_primary(
	'first', conf => 'restart_after_crash = on
		log_statement = none
		jit = off
		plan_cache_mode = force_generic_plan
		wal_keep_size = 1GB
		hot_standby_feedback = on
		max_standby_streaming_delay = 1s');
my $second = launch_standby('second', $first);
my $torture = UsernameBloom::Torture->new(
	primary => $first,
	standby => $second,
	only_migrations => qr/@{[ $ENV{TORTURE_MIGRATIONS} || '.' ]}/,
	reader_pause => $ENV{TORTURE_READER_PAUSE} // 0.1,
	seed => $ENV{TORTURE_SEED} // 1);

$torture->run(
	seconds => $ENV{TORTURE_SECONDS} // 0,
	answers => $ENV{TORTURE_ANSWERS} // 0,
	seconds_between_outages => $ENV{TORTURE_OUTAGE_SECONDS} // 1.5);
diag $torture->summary;

is(join("\n", @{ $torture->{wrong} }), '', 'every answer equals a heap scan');
is(join("\n", @{ $torture->{errors} }),
	'', 'no writer, reader or migration meets an error');
cmp_ok(
	$torture->total('ruled_out'),
	'>',
	$torture->total('free') / 2,
	'the filter answers most of the free names');
cmp_ok($torture->total('located', 'primary'),
	'>', 0, 'logins search only some partitions');
is("@{ $torture->{not_kept} }",
	'', 'a promoted standby keeps each ready filter whose trigger is sound');
cmp_ok(scalar @{ $torture->{kept} }, '>', 0, 'and it had some');
ok($torture->{compared_by}{$_}, "the reader \"$_\" was compared")
  for sort keys %READERS;

# The keys that a filter rules out for each gated reader's statements.  Amid the
# other sessions, the counter would not tell them from lookups.
sub ruled_out_by_gate
{
	my ($node, $table) = @_;
	my $count = "SELECT 'count', definitely_free FROM username_bloom.filters
		WHERE table_name = '$table'::regclass;\n";
	my @statements = map { compare_by($table, $_) }
	  grep { $READERS{$_}{gated} } sort keys %READERS;
	my @counts = $node->sql(join '', $count,
		map { "$_ DEALLOCATE ALL; $count" } @statements) =~ /^count\|(\d+)$/mg;

	return map { $counts[ $_ + 1 ] - $counts[$_] } keys @statements;
}

$torture->{primary}->wait_for_catchup($torture->{standby});
for my $table (sort keys %TABLES)
{
	for my $server ($torture->servers_of($table))
	{
		my $node = $torture->{$server};

		ok( $torture->has_read($server, $table),
			"$table on the $server had taken names, and its filter was in use");
		$node->wait_ready($table);
		is($node->sql("SELECT username_bloom.verify('$table')"),
			0, "$table on the $server ends with every name in its filter");
	}
}

# If a table was just truncated, or has no statistics, a plan may scan a whole
# realm, which cannot be gated.
$torture->{primary}->sql(sign_up($_, 0, 3000)) for sort keys %TABLES;
$torture->{primary}->sql('ANALYZE');
$torture->{primary}->wait_for_catchup($torture->{standby});
for my $table (sort keys %TABLES)
{
	for my $server ($torture->servers_of($table))
	{
		$torture->{$server}->wait_ready($table);
		cmp_ok(min(ruled_out_by_gate($torture->{$server}, $table)),
			'>', 0,
			"$table on the $server has each gated reader use its filter");
	}
}

for my $node ($first, $second)
{
	ok( !$node->log_contains(qr/PANIC|TRAP|terminated by signal (?!9\b)/),
		'the ' . $node->name . ' server crashed only when told to');
}

done_testing();
