# Every column of the filters view is live, and pg_monitor can read it.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PacedBuild qw(create_paced_table set_pace start_slow_build);

my $node = UsernameBloom::Node->launch('main');
$node->create_users('users', 40_000);
my $before = $node->sql('SELECT now()');
$node->attach('users', arguments => '0.02, capacity => 50000');

is( $node->status(
		'users', 'index_name, table_name, is_default, state, reason IS NULL,
		names, capacity, target_rate, builds, build_progress IS NULL'),
	'users_username_key|users|t|ready|t|40000|50000|0.02|1|t',
	'the view describes a new filter');
is( $node->status('users', 'size_bytes, hashes'),
	$node->sql(
		'SELECT size_bytes, hashes FROM username_bloom.estimate(50000, 0.02)'),
	'its size is the estimated one');
is( $node->status(
		'users', "last_build_duration > '0'
		AND last_build_at BETWEEN '$before'::timestamptz + last_build_duration AND now()"
	),
	't',
	'the build is timed');

$node->add_users('users', 40_001, 49_000);
my ($names, $fill_error, $estimated) = split /\|/, $node->status(
	'users', 'names, fill - (1 - exp(-49000.0 * hashes / (8 * size_bytes))),
	estimated_rate');
cmp_ok(abs($names - 49_000), '<', 500, 'names follows inserts');
cmp_ok(abs $fill_error, '<', 0.02, 'fill follows them too');
cmp_ok(abs($node->measured_rate('users') / $estimated - 1),
	'<', 0.25, 'estimated_rate is the rate that the filter gives');

my $counters = 'lookups, definitely_free, false_positives';
my $free_names = "(SELECT 'nobody_' || i FROM generate_series(1, 1000) i) f(n)";
my $passed = $node->sql(
	"SELECT count(*) FROM $free_names WHERE username_bloom.might_contain(n)");
$node->sql("SELECT username_bloom.reset_counters('users')");
is($node->status('users', $counters), '0|0|0', 'the counters can be reset');

my $session = $node->session;
$session->query_safe(
	"BEGIN;
	 SELECT count(username_maybe_taken(n)) FROM $free_names;
	 SELECT cardinality(username_maybe_taken_each(array_agg(n))) FROM $free_names;
	 SELECT username_maybe_taken('user1');
	 ROLLBACK");
my $counted = join '|', 2001, 2 * (1000 - $passed), 2 * $passed;
is($node->status('users', $counters),
	$counted, 'each name is counted by the end of its transaction');

$node->sql("SELECT username_bloom.rebuild('users')");
$node->wait_ready('users');
is($node->status('users', "$counters, builds, names"),
	"$counted|2|49000", 'a rebuild keeps the counters, and recounts the names');

$node->sql("SELECT username_bloom.reset_counters('users')");
$node->pgbench(
	'--no-vacuum --client=8 --transactions=250',
	0,
	[qr{processed: 2000/2000}],
	[qr/^$/],
	'eight clients look names up',
	{ lookup => "SELECT username_maybe_taken('nobody_' || random())" });
is($node->status('users', 'lookups, definitely_free + false_positives'),
	'2000|2000', 'no count is lost between them');

$session->query_safe('BEGIN; LOCK users');
is( $node->status('users', 'index_name, state'),
	'users_username_key|ready',
	'the view does not wait for a migration');
$session->query_safe("SELECT username_bloom.rebuild('users')");
$node->wait_for_status('users', "reason LIKE '%lock%'");
$session->query_safe('COMMIT');
$session->quit;
$node->wait_ready('users');
is($node->status('users', 'builds, reason IS NULL'),
	'3|t', 'a build that waited for a lock says so only until it has run');

create_paced_table($node);
start_slow_build($node);
is( $node->status(
		'paced', 'state, reason IS NOT NULL, size_bytes, last_build_at IS NULL'
	),
	'building|t|0|t',
	'a first build shows as building');
$node->wait_for_status('paced', 'build_progress > 0');
my $progress = $node->status('paced', 'build_progress');
$node->wait_for_status('paced', "build_progress > $progress");
cmp_ok($node->status('paced', 'build_progress'),
	'<', 1, 'build_progress rises while it runs');
set_pace($node, 'fast');
$node->wait_ready('paced');

start_slow_build($node);
is( $node->status('paced', 'state, reason IS NULL, build_progress IS NOT NULL'),
	'ready|t|t',
	'a rebuild shows as ready, with its progress');
set_pace($node, 'fast');
$node->wait_ready('paced');

$node->sql('CREATE ROLE watcher IN ROLE pg_monitor; CREATE ROLE stranger');
for my $view (qw(filters pool))
{
	is( $node->sql("SET ROLE watcher; TABLE username_bloom.$view"),
		$node->sql("TABLE username_bloom.$view"),
		"pg_monitor sees all of $view");
}
is( $node->sql(
		'SET ROLE stranger; SELECT count(*) FROM username_bloom.filters'),
	0,
	'a role sees no filter of a table that it cannot read');
for my $refusal (
	[ stranger => 'TABLE username_bloom.pool' ],
	[ watcher => "SELECT username_bloom.reset_counters('users')" ],
	[ watcher => "SELECT username_maybe_taken('user1')" ])
{
	my ($role, $sql) = @{$refusal};
	my (undef, undef, $error) = $node->psql('postgres', "SET ROLE $role; $sql");

	like($error, qr/permission denied|must be owner/, "$role may not $sql");
}

$node->sql('ALTER SCHEMA public RENAME TO other');
ok( $node->poll_query_until(
		'postgres',
		"SELECT bool_and(schema_name = 'other') FROM username_bloom.server_filters"
	),
	'server_filters follows a renamed schema');

done_testing();
