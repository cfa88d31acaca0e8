# A standby's filter follows every change to a table's partitions.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Partitions qw(changes follows fresh_users launch_realms
  sql_of wait_ready);
use UsernameBloom::Replication qw(launch_standby);

my ($node, $writer) = launch_realms();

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
