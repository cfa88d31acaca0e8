# The library serves a database whose extension is still at 1.0.0, and
# ALTER EXTENSION UPDATE keeps that database's filters.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main');
$node->sql(
	"DROP EXTENSION username_bloom;
	 CREATE EXTENSION username_bloom VERSION '1.0.0'");
$node->create_users($_, 1000) for qw(users teams);
$node->attach('users', arguments => 'make_default => true');

my $FREE = "generate_series(1, 1000) i, concat('nobody_', i) n";

# Each function and view of 1.0.0, statements that use it, and their output.
# They run in order, and leave the database ready for another pass.
my @USES = (
	[
		'username_bloom.reset_counters(regclass)',
		"SELECT username_maybe_taken('nobody');
		 SELECT username_bloom.reset_counters('users');
		 SELECT lookups FROM username_bloom.filters",
		"f\n\n0"
	],
	[
		'username_maybe_taken(text)',
		"SELECT username_maybe_taken('user1'), bool_or(username_maybe_taken(n))
		 FROM $FREE", 't|f'
	],
	[
		'username_bloom.filters',
		'SELECT index_name, table_name, is_default, state, lookups,
			definitely_free > 900, definitely_free + false_positives
		 FROM username_bloom.filters',
		'users_username_key|users|t|ready|1001|t|1000'
	],
	[
		'username_bloom.filter_status()',
		'SELECT count(to_json(f)), min(target_rate),
			bool_and(last_build_at <= now() AND last_build_duration >= \'0\')
		 FROM username_bloom.filter_status() f', '1|0.01|t'
	],
	[
		'username_maybe_taken(regclass,"any")',
		"SELECT username_maybe_taken('users', 'user1'::text),
			username_maybe_taken('users', 'nobody'::text)", 't|f'
	],
	[
		'username_maybe_taken_each(text[])',
		"SELECT username_maybe_taken_each('{user1,nobody}'::text[])", '{t,f}'
	],
	[
		'username_maybe_taken_each(regclass,"any")',
		"SELECT username_maybe_taken_each('users', '{user1,nobody}'::text[])",
		'{t,f}'
	],
	[
		'username_suggest(text,integer,regclass,text[],text)',
		"SET username_bloom.gate_queries = off;
		 SELECT count(*), count(username) FROM username_suggest('user1') s
		 LEFT JOIN users ON username = s", '5|0'
	],
	[
		'username_bloom.might_contain(text)',
		"SELECT username_bloom.might_contain('user1'),
			avg(username_bloom.might_contain(n)::int) < 0.1 FROM $FREE", 't|t'
	],
	[
		'username_bloom.might_contain(regclass,"any")',
		"SELECT username_bloom.might_contain('users', 'user1'::text),
			avg(username_bloom.might_contain('users', n)::int) < 0.1 FROM $FREE",
		't|t'
	],
	[
		'username_bloom.estimate(bigint,double precision)',
		'SELECT size_bytes > 1000000, round(bits_per_name), hashes > 1,
			expected_rate <= 0.01 FROM username_bloom.estimate(1000000)',
		't|10|t|t'
	],
	[
		'username_bloom.attach(regclass,double precision,bigint,boolean)',
		"SELECT username_bloom.attach('teams', 0.001, 5000)",
		'teams_username_key'
	],
	[
		'username_bloom.wait_ready(regclass,interval)',
		"SELECT username_bloom.wait_ready('teams', '3 min')",
		't'
	],
	[
		'username_bloom.rebuild(regclass)',
		"SELECT username_bloom.rebuild('teams');
		 SELECT username_bloom.wait_ready('teams', '3 min');
		 SELECT builds FROM username_bloom.filters
		 WHERE table_name = 'teams'::regclass", "\nt\n2"
	],
	[
		'username_bloom.registration()',
		"SELECT tgfoid::regproc FROM pg_trigger WHERE tgrelid = 'teams'::regclass",
		'username_bloom.registration'
	],
	[
		'username_bloom.feed(oid,tid)',
		"INSERT INTO teams VALUES (gen_random_uuid());
		 SELECT bool_and(username_bloom.might_contain('teams', username))
		 FROM teams", 't'
	],
	[
		'username_bloom.verify(regclass)',
		"SELECT username_bloom.verify('teams')",
		'0'
	],
	[
		'username_bloom.export(regclass)',
		"SELECT encode(substr(chunk, 1, 8), 'escape')
		 FROM username_bloom.export('teams') chunk LIMIT 1", 'UBLOOMEX'
	],
	[
		'username_bloom.changes(regclass,bytea)',
		"SELECT substr(chunk, 41, 16) AS since
		 FROM username_bloom.export('teams') chunk LIMIT 1 \\gset
		 INSERT INTO teams VALUES (gen_random_uuid());
		 SELECT reload, next <> :'since', length(hashes)
		 FROM username_bloom.changes('teams', :'since')", 'f|t|8'
	],
	[
		'username_bloom.detach(regclass)',
		"SELECT username_bloom.detach('teams');
		 SELECT table_name FROM username_bloom.filters", "\nusers"
	],
	[
		'username_bloom.pool',
		'SELECT used_bytes > 0, used_bytes + free_bytes = max_bytes
		 FROM username_bloom.pool', 't|t'
	],
	[
		'username_bloom.pool_status()',
		"SELECT filters > 0,
			max_filters = current_setting('username_bloom.max_filters')::int
		 FROM username_bloom.pool_status()", 't|t'
	]);

sub everything_works
{
	my ($occasion, %options) = @_;

	for my $use (@USES)
	{
		my ($object, $sql, $expected) = @{$use};

		is($node->sql($sql), $expected, "$occasion: $object works");
	}
	$node->answers_exactly('users', "$occasion: lookups are exact", %options);
	return;
}

my $members = $node->sql(
	"SELECT CASE classid WHEN 'pg_proc'::regclass THEN objid::regprocedure::text
		ELSE objid::regclass::text END
	 FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
	 WHERE extname = 'username_bloom' AND deptype = 'e'
		AND classid IN ('pg_proc'::regclass, 'pg_class'::regclass)");
is_deeply(
	[ sort map { $_->[0] } @USES ],
	[ sort split /\n/, $members ],
	'every function and view of 1.0.0 is tested');
everything_works('at 1.0.0', gated => 0);

my $build = 'state, is_default, builds, last_build_at';
my $before = $node->status('users', $build);
my $session = $node->session;
$session->query_safe("INSERT INTO users VALUES ('before')");
$session->query_safe("SELECT username_maybe_taken('before')");

$node->sql('ALTER EXTENSION username_bloom UPDATE');
is( $node->sql(
		"SELECT installed_version = default_version, installed_version <> '1.0.0'
		 FROM pg_available_extensions WHERE name = 'username_bloom'"),
	't|t',
	'the update reaches the current version');

$session->query_safe("INSERT INTO users VALUES ('after')");
is( $session->query_safe(
		"SELECT username_maybe_taken_each('{before,after,nobody}'::text[])"),
	'{t,t,f}',
	'a session from before the update still writes and looks up');
$session->quit;

everything_works('after the update');
is($node->status('users', $build),
	$before, 'the update keeps the filter, without a build');

done_testing();
