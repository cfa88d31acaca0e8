# Builds that fail, are killed or find no worker are tried again, unasked.
use strict;
use warnings;

use Test::More;
use Time::HiRes qw(usleep);
use UsernameBloom::Node;
use UsernameBloom::PacedBuild
  qw(create_paced_table set_pace start_slow_build paced_table_is_exact);

# Room for the launcher and one worker.  Log lines start with the Unix time.
my $node = UsernameBloom::Node->launch(
	'main', conf => "max_worker_processes = 2
	max_logical_replication_workers = 0
	log_line_prefix = '%n '");
create_paced_table($node);

sub is_built_after
{
	my ($action, $test_name) = @_;
	my $offset = $node->log_end;

	$action->();
	$node->wait_for_build('paced', $offset);
	paced_table_is_exact($node, $test_name);
	return;
}

sub terminate
{
	my ($pid) = @_;

	$node->sql("SELECT pg_terminate_backend($pid, 180000)");
	return;
}

# Lookups keep missing the filter, and must not hurry the launcher.
set_pace($node, 'failing');
$node->create_users('users', 100);
$node->sql(
	"SELECT username_bloom.attach('paced'), username_bloom.attach('users')");
my @failures;
while (@failures < 8 && (@failures < 2 || $failures[-1] - $failures[-2] < 1.9))
{
	usleep(100_000);
	$node->sql("SELECT username_maybe_taken('ada')");
	@failures = $node->log_since(0) =~ /^([\d.]+) ERROR: .* out of order/mg;
}
cmp_ok(scalar @failures, '<', 8, 'the pauses between failures grow');
$node->wait_for_status('paced', "reason LIKE '%failed%'");
like(
	$node->status('paced', 'state, reason'),
	qr/^building\|.*out of order/,
	'the view quotes the error');
is( $node->pool('used_bytes'),
	$node->status('users', 'size_bytes'),
	'a failed build keeps no memory');
paced_table_is_exact($node, 'the index answers meanwhile', in_use => 0);
$node->answers_exactly('users', 'one failing filter does not stop another');
is_built_after(sub { set_pace($node, 'fast') }, 'a later attempt succeeds');

my $worker = start_slow_build($node);
terminate($worker);
paced_table_is_exact($node, 'the old filter outlives a terminated worker');
is_built_after(sub { set_pace($node, 'fast') }, 'and the build is done again');

my $launcher = "(SELECT pid FROM pg_stat_activity
	WHERE backend_type = 'username_bloom launcher')";
start_slow_build($node);
terminate($launcher);
$node->wait_until("SELECT $launcher IS NOT NULL");
is_built_after(sub { set_pace($node, 'fast') },
	'a build outlives its launcher');

terminate($launcher);
is_built_after(
	sub { $node->sql("SELECT username_bloom.rebuild('paced')") },
	'a request made while there is no launcher is served by the next');

# A parallel query takes the only free worker, once ours have let go of it.
my $force_parallel =
  $node->pg_version < 16 ? 'force_parallel_mode' : 'debug_parallel_query';
my $hog = $node->session;
$hog->query_until(
	qr/started/, "SET $force_parallel = on;
	CREATE FUNCTION hog() RETURNS void PARALLEL SAFE LANGUAGE sql AS \$\$
		SELECT pg_sleep(CASE backend_type WHEN 'parallel worker' THEN 180 ELSE 0 END)
		FROM pg_stat_activity WHERE pid = pg_backend_pid() \$\$;
	\\echo started
	SELECT hog() \\watch 0.1\n");
my $parallel_worker =
  "(SELECT pid FROM pg_stat_activity WHERE backend_type = 'parallel worker')";
$node->wait_until("SELECT $parallel_worker IS NOT NULL");

my $offset = $node->log_end;
$node->sql('REINDEX INDEX paced_key');
$node->wait_for_log(qr/HINT: .*max_worker_processes/, $offset);
$node->wait_for_status('paced', "reason LIKE '%max_worker_processes%'");
is($node->status('paced', 'state'),
	'building', 'with no worker to be had, the log and the view say so');
paced_table_is_exact($node, 'and the index answers', in_use => 0);
is_built_after(
	sub { terminate($parallel_worker) },
	'the build starts when a worker comes free');
$hog->quit;

$node->append_conf('postgresql.conf', 'max_worker_processes = 0');
$node->stop('immediate');
$node->start;
like($node->status('users', 'reason'),
	qr/max_worker_processes/, 'with no launcher either, the view says so');
$node->add_users('users', 101, 200);
$node->answers_exactly('users', 'and the index answers', in_use => 0);

done_testing();
