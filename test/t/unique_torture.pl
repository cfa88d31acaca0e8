# Writers that fight over a unique key's names, amid rebuilds, migrations and
# outages, meet no duplicate, no wrongful refusal and no deadlock.
# test/torture/run makes this longer.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Replication qw(launch_primary launch_standby);
use UsernameBloom::UniqueTorture;

my $is_long = defined $ENV{TORTURE_ATTEMPTS};

# The two change roles during the run.
my $first = launch_primary(
	'first', conf => 'restart_after_crash = on
		log_statement = none
		jit = off
		plan_cache_mode = force_generic_plan
		enable_seqscan = off
		enable_bitmapscan = off
		wal_keep_size = 1GB');
my $second = launch_standby('second', $first);
my $torture = UsernameBloom::UniqueTorture->new(
	primary => $first,
	standby => $second,
	batch => $is_long ? 2000 : 100,
	migration_pause => $is_long ? 0.5 : 0.02,
	seed => $ENV{TORTURE_SEED} // 1);

$torture->run(
	attempts => $ENV{TORTURE_ATTEMPTS} // 5000,
	more_outages => $is_long,
	seconds_between_outages => $ENV{TORTURE_OUTAGE_SECONDS} // 0.4);
diag $torture->summary;

is(join("\n", @{ $torture->{errors} }),
	'', 'there is no duplicate, wrongful refusal, deadlock or other error');
ok($torture->{outcomes}{$_}, "some attempts ended as \"$_\"")
  for qw(root leaf rename move update replace delete undone refused outrun);
ok($torture->{by_state}{ready}, 'the filter was in use');

$torture->{primary}->wait_for_catchup($torture->{standby});
for my $server (qw(primary standby))
{
	my $node = $torture->{$server};

	is($node->sql('SELECT discrepancies()'),
		'', "on the $server, each name that is held has exactly one row");
	is($node->sql(q{SELECT username_bloom.is_unique('users_name')}),
		't', "the key is still unique on the $server");
	ok(!$node->log_contains(qr/PANIC|TRAP|terminated by signal (?!9\b)/),
		"the $server crashed only when told to");
}

done_testing();
