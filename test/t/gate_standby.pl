# The query gate on a hot standby, and after its promotion.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Gate qw(gate_agrees $GATE_ON);
use UsernameBloom::Replication qw(launch_primary launch_standby);

# A condition on this scans users_twin, which has no filter of its own.
my $TWIN = 'username COLLATE "C"';

my $primary = launch_primary('primary', conf => 'autovacuum = off');
$primary->create_users('users', 1000);
$primary->sql("CREATE INDEX users_twin ON users ($TWIN)");
$primary->attach('users_username_key');

my $standby = launch_standby(
	'standby', $primary,
	conf => 'hot_standby_feedback = on
		wal_receiver_status_interval = 1');

sub replay
{
	my ($sql) = @_;

	$primary->sql($sql);
	$primary->wait_for_catchup($standby);
	return;
}

sub both_indexes_agree
{
	my ($occasion, %options) = @_;

	gate_agrees($standby, "$occasion: the filter's index", %options);
	gate_agrees($standby, "$occasion: its twin", %options, column => $TWIN);
	return;
}

$standby->wait_ready('users');
replay("INSERT INTO users VALUES ('replayed')");
both_indexes_agree('on a standby');

# A gated scan of the twin neither waits for the filter's index nor trusts it.
my $reader = $standby->session;
$reader->query_safe("$GATE_ON; SET plan_cache_mode = force_generic_plan");
$reader->query_safe(
	"PREPARE find (text) AS SELECT count(*) FROM users WHERE $TWIN = \$1;
	 EXECUTE find('nobody')");
my $lookups = $standby->status('users', 'lookups');
replay(
	"BEGIN; REINDEX INDEX users_username_key;
	 INSERT INTO users VALUES ('reindexed'); PREPARE TRANSACTION 'reindex'");
is($reader->query_safe("EXECUTE find('nobody')"),
	0, "a cached plan does not wait for a REINDEX of the filter's index");
replay("COMMIT PREPARED 'reindex'");
is($standby->status('users', 'lookups'), $lookups,
	'nor does it ask the filter');
is($reader->query_safe("EXECUTE find('reindexed')"),
	1, "it finds that transaction's row");

# REINDEX CONCURRENTLY does not wait for a standby's snapshot, and leaves out a
# row that only that snapshot sees.  The twin still has it.
$primary->wait_until(
	'SELECT backend_xmin IS NOT NULL FROM pg_stat_replication');
my $old_reader = $standby->session;
my $find_deleted = "SAVEPOINT unlocked;
	SELECT count(*) FROM users WHERE $TWIN = 'user1'; ROLLBACK TO unlocked";
$old_reader->query_safe(
	"$GATE_ON; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1");
replay(
	"DELETE FROM users WHERE username = 'user1';
	 REINDEX INDEX CONCURRENTLY users_username_key");
$standby->wait_ready('users');
is($old_reader->query_safe($find_deleted),
	1, 'a snapshot from before a REINDEX finds a deleted row');
both_indexes_agree('after the REINDEX');

$standby->promote;
$standby->sql("INSERT INTO users VALUES ('promoted')");
is($reader->query_safe("EXECUTE find('promoted')"),
	1, 'a plan from before the promotion finds a new row');
$standby->wait_ready('users');
both_indexes_agree('after promotion');
is($old_reader->query_safe($find_deleted),
	1, 'the old snapshot still finds its row');
$_->quit for $reader, $old_reader;

done_testing();
