# A standby's build that is published, scanned and swapped in during the replay
# of one insertion still gets that insertion's name.
use strict;
use warnings;

use Test::More;
use UsernameBloom::PausePoint;
use UsernameBloom::Replication qw(launch_primary launch_standby);

my $primary = launch_primary('primary', conf => 'autovacuum = off');
$primary->create_users('users', 100);
my $standby = launch_standby('standby', $primary);

# Returns once the startup process is about to insert the name's index entry.
sub pause_redo
{
	my ($name) = @_;
	my $redo = UsernameBloom::PausePoint->arm($standby, 'redo-inserts-entry');

	$primary->sql("INSERT INTO users VALUES ('$name')");
	$redo->wait_for_arrival;
	return $redo;
}

sub builds_during_redo
{
	my ($name, $request_build) = @_;
	my $build = UsernameBloom::PausePoint->arm($standby, 'build-publishes');

	$request_build->();
	$build->wait_for_arrival;
	my $redo = pause_redo($name);
	$build->release;
	$standby->wait_ready('users');
	$redo->release;
	$primary->wait_for_catchup($standby);

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	$standby->answers_exactly('users', "$name during redo misses no name");
	return;
}

# When replay of the record begins, its index has no filter to add keys to.
builds_during_redo(
	'a first build',
	sub {
		$primary->sql(q{SELECT username_bloom.attach('users')});
		$primary->wait_for_catchup($standby);
		$standby->sql(q{SELECT username_maybe_taken('user1')});
	});
builds_during_redo('a rebuild',
	sub { $standby->sql(q{SELECT username_bloom.rebuild('users')}) });

pause_redo('last');
ok($standby->stop('fast', fail_ok => 1),
	'a standby shuts down while its startup process is paused');

done_testing();
