# Under old_snapshot_threshold, a lookup gives a query's answer or its error.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch('main', conf => 'autovacuum = off');

# PostgreSQL 17 removed the setting, and a snapshot then keeps its rows.
my $has_threshold = $node->sql(
	"SELECT count(*) FROM pg_settings WHERE name = 'old_snapshot_threshold'");
if ($has_threshold)
{
	$node->append_conf('postgresql.conf', 'old_snapshot_threshold = 1min');
	$node->restart;
}
$node->create_users('users', 1000);
$node->attach('users');
$node->answers_exactly('users', 'the filter is used under a new snapshot',);

my $session = $node->session;
$session->query_safe(<<~'SQL');
	CREATE FUNCTION pg_temp.outcome(question text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE answer text;
	BEGIN
		EXECUTE 'SELECT ' || question INTO answer;
		RETURN answer;
	EXCEPTION WHEN SQLSTATE '72000' THEN
		RETURN 'snapshot too old';
	END $$;
	CREATE FUNCTION pg_temp.gated_exists() RETURNS boolean LANGUAGE sql STABLE
	SET username_bloom.gate_queries = on SET enable_seqscan = off
	RETURN EXISTS (SELECT FROM users WHERE username = 'user5');
	SET username_bloom.gate_queries = off;
	BEGIN ISOLATION LEVEL REPEATABLE READ;
	SELECT count(*) FROM users
	SQL

sub check_lookups
{
	my ($when) = @_;
	my ($query, @lookups) =
	  map { $session->query_safe("SELECT pg_temp.outcome(\$q\$ $_ \$q\$)") }
	  "EXISTS (SELECT FROM users WHERE username = 'user5')",
	  "username_maybe_taken('user5')",
	  "(username_maybe_taken_each(ARRAY['user5']))[1]",
	  'pg_temp.gated_exists()';

	is( $query,
		$has_threshold ? 'snapshot too old' : 'true',
		"$when: a query's outcome");
	is_deeply(
		\@lookups,
		[ ($query) x 3 ],
		"$when: lookups and a gated query have the same");
	is($session->query_safe("SELECT username_bloom.might_contain('user5')"),
		't', "$when: the filter alone does not rule the name out");
	return;
}

# VACUUM may remove the row within two minutes.  A threshold of 0 never lets it.
$node->sql("DELETE FROM users WHERE username = 'user5'");
if ($has_threshold)
{
	$node->sql('CREATE EXTENSION pageinspect');
	local $PostgreSQL::Test::Utils::timeout_default = 30;    # 300 tries
	$node->wait_until(
		"\\set QUIET on
		 SELECT txid_current(), pg_sleep(1) \\gset
		 VACUUM (INDEX_CLEANUP on) users;
		 SELECT lp_flags = 0 FROM heap_page_items(get_raw_page('users', 0)) WHERE lp = 5"
	);
}
check_lookups('after VACUUM');
$node->sql("SELECT username_bloom.rebuild('users')");
$node->wait_ready('users');
check_lookups('after a rebuild');
$session->quit;
done_testing();
