# A lookup tries the buffer in which it last found an index page.  That changes
# no answer, nor which pages stay in shared buffers, nor the statistics.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

# The indexes have several times as many pages as there are buffers.
my $node = UsernameBloom::Node->launch('main',
	conf => "shared_buffers = 1MB\nautovacuum = off");
$node->sql(
	"CREATE EXTENSION pg_buffercache;
	 CREATE TABLE evens AS SELECT 'user' || i AS username FROM generate_series(0, 200000, 2) i;
	 CREATE TABLE odds AS SELECT 'user' || i AS username FROM generate_series(1, 200000, 2) i;
	 CREATE UNIQUE INDEX evens_key ON evens (username);
	 CREATE UNIQUE INDEX odds_key ON odds (username)");

# How many of a few names have a wrong answer.  Each is asked often enough for
# its pages to reach the highest usage count.  There is no filter, so every name
# reaches the index.
$node->sql(
	q{CREATE FUNCTION wrong_answers(tab regclass, seed int) RETURNS bigint
	  LANGUAGE plpgsql AS $$
	  DECLARE
		names text[] := ARRAY(SELECT 'user' || abs(hashint4extended(i, seed)) % 200000
							  FROM generate_series(1, 20) i);
		taken text[];
	  BEGIN
		EXECUTE format('SELECT ARRAY(SELECT username FROM %s WHERE username = ANY ($1))', tab)
		INTO taken USING names;
		RETURN (SELECT count(*)
				FROM generate_series(1, 7) nth,
					 unnest(names, username_maybe_taken_each(tab, names[1:20 + nth])) u(name, answer)
				WHERE answer <> (name = ANY (taken))
				   OR answer <> username_maybe_taken(tab, name));
	  END $$});

# Passes if a statement gives no wrong answer, and pins a remembered buffer.
sub answers_from_recent_buffers
{
	my ($statement, $test_name) = @_;
	my $session = $node->session;
	my $pause = UsernameBloom::PausePoint->arm($node, 'pinned-recent-buffer');

	$session->query_until(qr/started/,
		"\\echo started\n$statement AS wrong \\gset\n");
	$pause->release;
	is($session->query_safe('SELECT :wrong'), 0, $test_name);
	$session->quit;
	return;
}

my $BOTH_TABLES =
  "SELECT (SELECT sum(wrong_answers('evens', seed) + wrong_answers('odds', seed))
		   FROM generate_series(1, 100) seed)";

answers_from_recent_buffers($BOTH_TABLES,
	'answers are right while buffers pass from page to page');
$node->sql(
	"DELETE FROM evens WHERE username < 'user15'; REINDEX TABLE evens;
	 TRUNCATE odds; INSERT INTO odds SELECT 'user' || i FROM generate_series(0, 200000, 3) i"
);
answers_from_recent_buffers($BOTH_TABLES,
	'and after the indexes get new files');

is( $node->sql(
		"CREATE TEMP TABLE local AS TABLE evens; CREATE UNIQUE INDEX ON local (username);
		 SELECT sum(wrong_answers('evens', seed) + wrong_answers('local', seed))
		 FROM generate_series(1, 10) seed"),
	0,
	'a temporary table has right answers beside another');

# Asks a number of times for one name, in an index of two levels.
sub ask
{
	my ($times) = @_;

	return "SELECT FROM generate_series(1, $times) nth
		WHERE NOT username_maybe_taken('users', left('user3000', 8 + nth));";
}

# With buffers to spare, no usage count is lowered.
$node->create_users('users', 5000);
$node->append_conf('postgresql.conf', 'shared_buffers = 32MB');
$node->restart;
is( $node->sql(
		ask(20)
		  . "SELECT array_agg(usagecount) FROM pg_buffercache
			 WHERE relfilenode = pg_relation_filenode('users_username_key')
			   AND relblocknumber > 0"
	),
	'{5,5}',
	'a leaf in steady use, like the root, reaches the highest usage count');

# How much a figure from the statistics grows in 10,000 lookups
sub growth_of
{
	my ($figure) = @_;
	my $flush = 'SELECT FROM pg_stat_force_next_flush();';

	return $node->sql(ask(1)
		  . "$flush SELECT ($figure) AS before \\gset\n"
		  . ask(10_000)
		  . "$flush SELECT ($figure) - :before") =~ s/^\s+//r;
}

is( growth_of("SELECT pg_stat_get_blocks_hit('users_username_key'::regclass)"),
	20_000, 'the index counts a hit for its root and one for the leaf');
SKIP:
{
	skip 'pg_stat_io is new in PostgreSQL 16', 1 if $node->pg_version < 16;
	cmp_ok(growth_of('SELECT sum(hits) FROM pg_stat_io'),
		'>=', 30_000, 'pg_stat_io counts those, and the heap page');
}

done_testing();
