# Under concurrent writes, rebuilds, migrations and crashes, every answer on a
# primary and on its standby equals EXISTS.  test/torture/run makes this longer.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);
use UsernameBloom::Torture;
use UsernameBloom::Torture::Workload qw(%TABLES);

my $primary = launch_primary(
	'primary', conf => 'restart_after_crash = on
		log_statement = none
		jit = off
		wal_keep_size = 1GB
		hot_standby_feedback = on
		max_standby_streaming_delay = 1s');
my $standby = launch_standby('standby', $primary);
my $torture = UsernameBloom::Torture->new(
	primary => $primary,
	standby => $standby,
	seed => $ENV{TORTURE_SEED} // 1);

$torture->run(
	seconds => $ENV{TORTURE_SECONDS} // 15,
	answers => $ENV{TORTURE_ANSWERS} // 0,
	seconds_between_outages => $ENV{TORTURE_OUTAGE_SECONDS} // 2.5);
diag $torture->summary;

is(join("\n", @{ $torture->{wrong} }), '', 'every answer equals EXISTS');
is(join("\n", @{ $torture->{errors} }),
	'', 'no writer, reader or migration meets an error');
cmp_ok(
	$torture->total('ruled_out'),
	'>',
	$torture->total('free') / 2,
	'the filter answers most of the free names');

for my $table (sort keys %TABLES)
{
	my @servers = ($primary, $TABLES{$table}{primary_only} ? () : $standby);

	$primary->wait_for_catchup($standby);
	for my $node (@servers)
	{
		my $server = $node->name;
		my $tally = $torture->{tallies}{$server}{$table};

		ok( $tally->{ruled_out} > 0 && $tally->{free} < $tally->{compared},
			"$table on the $server had taken names, and its filter was in use");
		$node->wait_ready($table);
		is($node->sql("SELECT username_bloom.verify('$table')"),
			0, "$table on the $server ends with every name in its filter");
	}
}

for my $node ($primary, $standby)
{
	ok(!$node->log_contains(qr/PANIC|TRAP|terminated by signal (?!9\b)/),
		'the ' . $node->name . ' crashed only when told to');
}

done_testing();
