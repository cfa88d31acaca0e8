# A standby's filter follows every change to a table's partitions.
use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);
use UsernameBloom::Partitions qw(changes follows fresh_users launch_realms
  sql_of wait_ready);
use UsernameBloom::Replication qw(launch_standby);

my ($node, $writer) = launch_realms();

# The delay makes queries on the standby overlap with its replay.
my $standby =
  launch_standby('standby', $node, conf => 'recovery_min_apply_delay = 10ms');
my $follower = $standby->session;

# A commit flushes the WAL of a rollback before it, too.
sub replay
{
	my ($sql) = @_;
	my ($lsn) = $writer->query_safe(
		"$sql; UPDATE probes SET name = name WHERE name = 'r11_1';
		 SELECT pg_current_wal_flush_lsn()") =~ /(.*)\z/;
	my $is_behind = "SELECT pg_last_wal_replay_lsn() < '$lsn'";
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	# wait_for_catchup() is slow enough to let a build end before the checks.
	# A loop in SQL would hold a snapshot, which can conflict with the replay.
	while ($follower->query_safe($is_behind) eq 't')
	{
		die "timed out waiting for replay up to $lsn" if time > $deadline;
		usleep(2_000);
	}
	return;
}

for my $change (changes())
{
	fresh_users('by name');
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
$_->quit for $writer, $follower;

done_testing();
