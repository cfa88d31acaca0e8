# The candidates view lists the indexes that a filter would help, and no others.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Manual qw(section code_blocks);
use UsernameBloom::Node;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'autovacuum = off
		enable_seqscan = off
		enable_bitmapscan = off
		jit = off');

# Runs statements, and returns once the statistics have their counts.
sub counted
{
	my ($sql) = @_;

	$node->sql("$sql; SELECT pg_stat_force_next_flush()");
	return;
}

# Searches a table by a condition on n, for each n from 1 to the count.
sub search
{
	my ($table, $condition, $count) = @_;

	counted(
		"SELECT count(*) FROM generate_series(1, $count) n
		 WHERE EXISTS (SELECT FROM $table WHERE $condition OFFSET 0)");
	return;
}

# Columns of the view's rows for a table, or for all if it is undef
sub listed
{
	my ($table, $columns, $prelude) = @_;

	return $node->sql(
		join ' ',
		$prelude // '',
		'; SELECT',
		$columns // 'index_name',
		'FROM username_bloom.candidates',
		defined $table ? "WHERE table_name = '$table'::regclass" : ());
}

# A table with the ids from 1 to 5000, which are indexed
sub create_numbers
{
	my ($table) = @_;

	counted(
		"CREATE TABLE $table AS SELECT generate_series(1, 5000) AS id;
		 CREATE UNIQUE INDEX ON $table (id)");
	return;
}

counted(
	'CREATE TABLE tokens (id bigint PRIMARY KEY, token uuid UNIQUE);
	 INSERT INTO tokens SELECT n, md5(n::text)::uuid FROM generate_series(1, 120000) n;
	 ANALYZE tokens');
is(listed(), '', 'nothing is listed before any search');

search('tokens', 'token = md5((-n)::text)::uuid', 3000);
search('tokens', 'id = n', 3000);
is( listed(undef, 'index_name, table_name, searches, empty_share'),
	'tokens_token_key|tokens|3000|1',
	'an index searched for unknown tokens is listed, and not one for known ids'
);
is( listed('tokens', 'blocks_read, blocks_hit'),
	$node->sql(
		"SELECT idx_blks_read, idx_blks_hit FROM pg_statio_user_indexes
		 WHERE indexrelname = 'tokens_token_key'"),
	"its blocks are PostgreSQL's own counts");
like(
	$node->sql(code_blocks(section('docs/gate.md', 'Pick an index'), 'sql')),
	qr/^tokens_token_key\|3000\|1\|\d+ kB\|SELECT /,
	"the manual's query shows it");

search('tokens', 'token = md5(n::text)::uuid', 1000);
is(listed('tokens', 'searches, empty_share'),
	'4000|0.75', 'searches that find a row lower the share');

# Who sees what
$node->sql('CREATE ROLE reader; CREATE ROLE watcher IN ROLE pg_read_all_stats');
my $size = listed('tokens', 'size_bytes');
my $seen = 'index_name, size_bytes';
is(listed(undef, $seen, 'SET ROLE reader'),
	'', 'a role that may not read the table sees no row');
$node->sql('GRANT SELECT (id) ON tokens TO reader');
is( listed(undef, $seen, 'SET ROLE reader'),
	"tokens_token_key|$size",
	'one that may read a column sees it');
$node->sql('ALTER TABLE tokens ENABLE ROW LEVEL SECURITY');
is(listed(undef, $seen, 'SET ROLE reader'),
	'tokens_token_key|', 'row-level security hides the size');
is(listed(undef, $seen, 'SET ROLE watcher'),
	"tokens_token_key|$size", 'pg_read_all_stats sees everything');

# A build may count the keys by a sample.
$node->sql(listed('tokens', 'attach_call'));
$node->wait_ready('tokens_token_key');
cmp_ok(abs($node->status('tokens', 'size_bytes') / $size - 1),
	'<', 0.1, 'the call attaches a filter of about the size that was given');
is(listed(), '', 'and the index is no longer listed');
$node->sql('DROP TABLE tokens');

# The limits, and the order
create_numbers($_) for qw(few rare enough many);
search('few', 'id = -n', 999);
search('rare', 'id = n - 1000', 4001);
search('enough', 'id = -n', 1000);
search('many', 'id = -n', 2000);
is(listed(), "many_id_idx\nenough_id_idx",
	'it takes 1000 empty searches, and a quarter of all; more come first');
$node->sql('DROP TABLE few, rare, enough, many');

create_numbers('asked');
counted(
	"SELECT count(*) FROM generate_series(1, 3000) n
	 WHERE username_maybe_taken('asked_id_idx', n - 1500)");
is(listed('asked', 'searches, empty_share'),
	'3000|0.5', 'lookups count as searches do');
$node->sql('DROP TABLE asked');

my $odd = q{"it's"."a ""b"" \c"};
$node->sql(q{CREATE SCHEMA "it's"});
create_numbers($odd);
search($odd, 'id = -n', 1000);
is( $node->sql(listed(undef, 'attach_call')),
	q{"it's"."a ""b"" \c_id_idx"},
	'the call quotes its names');
$node->sql("DROP TABLE $odd");

# What attach refuses
counted(
	"CREATE TABLE parent (id int UNIQUE);
	 CREATE TABLE child () INHERITS (parent);
	 CREATE TABLE documents (words tsvector UNIQUE, tags int[] UNIQUE, id int);
	 CREATE INDEX ON documents USING hash (id);
	 CREATE MATERIALIZED VIEW summary AS SELECT 0 AS id;
	 CREATE INDEX ON summary (id)");
search('ONLY parent', 'id = n', 1000);
search('documents', $_, 1000)
  for 'words = n::text::tsvector', 'tags = ARRAY[n]', 'id = n';
search('summary', 'id = n', 1000);
search('pg_class', 'oid = -n', 100_000);
is( $node->sql(
		'SELECT count(*) FROM pg_stat_user_indexes
		 WHERE idx_scan - idx_tup_read >= 1000'),
	5,
	'indexes that can have no filter are searched in vain');
is(listed(), '', 'and none of them is listed');
$node->sql('DROP TABLE child');
is(listed(), 'parent_id_key', 'until it can have one');
$node->sql('DROP TABLE parent');

# Two indexes with the same keys
$node->create_users('users', 1000);
$node->sql('CREATE INDEX users_like ON users (username COLLATE "C")');
search('users', 'username COLLATE "C" = n::text', 1000);
is(listed(), 'users_like', 'an index with the same keys as another is listed');
$node->attach('users_username_key');
is(listed(), '', "but not once the other's filter serves it");

# Partitions, on two levels, of which a token does not tell any
counted(
	join ';',
	'CREATE TABLE events (day int, token int) PARTITION BY LIST (day)',
	'CREATE TABLE old PARTITION OF events DEFAULT PARTITION BY LIST (day)',
	(   map { "CREATE TABLE day_$_ PARTITION OF events FOR VALUES IN ($_)" }
		  0 .. 1),
	(map { "CREATE TABLE day_$_ PARTITION OF old FOR VALUES IN ($_)" } 2 .. 3),
	'INSERT INTO events SELECT n % 4, n FROM generate_series(1, 4000) n',
	'CREATE INDEX events_key ON events (token)');
search('events', 'token = -n', 1000);
is( listed(undef, 'index_name, table_name, searches, empty_share'),
	'events_key|events|4000|1',
	'a partitioned index is one row, with the sums of its partitions');

my $session = $node->session;
for my $table (qw(events old day_3))
{
	$session->query_safe("BEGIN; LOCK ONLY $table");
	is(listed(undef, undef, "SET lock_timeout = '1 min'"),
		'', "the view does not wait for a lock on $table");
	$session->query_safe('COMMIT');
}
is( $session->query_safe(
		"BEGIN;
		 SELECT count(*) FROM username_bloom.candidates;
		 SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
		 WHERE pid = pg_backend_pid() AND relnamespace = 'public'::regnamespace;
		 COMMIT"),
	"1\n0",
	'and keeps none');
$session->quit;

$node->attach('day_3_token_idx');
is(listed('events', 'searches'),
	3000, 'a partition with a filter of its own is left out');

$node->sql('CREATE UNIQUE INDEX day_0_own ON day_0 (token)');
search('day_0', 'token = -n', 1000);
is(listed('day_0'), 'day_0_own', "a partition's own index is listed apart");
$node->sql(listed('events', 'attach_call'));
is(listed(), '', "the partitioned index's filter serves them all");

done_testing();
