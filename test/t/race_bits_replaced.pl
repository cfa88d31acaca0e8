# Lookups and writers take no lock on a filter.  Each is paused at its worst
# moment while the filter is replaced, and still no name is called free.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PausePoint;

my $node = UsernameBloom::Node->launch(
	'main', conf => 'username_bloom.max_memory = 32kB
		autovacuum = off');
my $session = $node->session;

# The pool has room for two copies of this filter, and little more.
$node->create_users('users', 1000);
$node->attach('users', arguments => 'capacity => 12500');

sub arm
{
	my ($point) = @_;
	return UsernameBloom::PausePoint->arm($node, $point);
}

# Starts a statement in the session, and returns once it is paused.
sub pause_statement
{
	my ($point, $sql) = @_;
	my $pause = arm($point);

	$session->query_until(qr/started/, "\\echo started\n$sql\n");
	$pause->wait_for_arrival;
	return $pause;
}

sub pause_rebuild
{
	my ($point) = @_;
	my $pause = arm($point);

	$node->sql(q{SELECT username_bloom.rebuild('users')});
	$pause->wait_for_arrival;
	return $pause;
}

sub finish_build
{
	my ($pause) = @_;

	$pause->release;
	$node->wait_ready('users');
	return;
}

my %READERS = (
	'lookup-reads-bits' => q{SELECT username_maybe_taken('user1') AS taken},
	'batch-reads-bits' => q{SELECT true = ALL (username_maybe_taken_each(
		array_agg(username))) AS taken FROM users},);

for my $point (sort keys %READERS)
{
	my $reader = pause_statement($point, "$READERS{$point} \\gset");

	finish_build(pause_rebuild('build-swaps'));
	my $build = pause_rebuild('build-reads-leaves');
	is($node->pool('free_bytes < used_bytes / 10'),
		't', "$point: a second build has zeroed the memory that it will read");
	$reader->release;
	is($session->query_safe('SELECT :\'taken\''),
		't', "$point: a taken name is still taken");
	finish_build($build);
}

{
	my $before = $node->status('users', 'definitely_free');
	my $reader = pause_statement(
		'batch-reads-bits',
		q{SELECT username_maybe_taken_each(array_agg('free' || n)) AS taken
			FROM generate_series(1, 300) n \gset});

	# This advances the generation, and leaves the bits as they are.
	$node->sql(q{SELECT count(*) FROM username_bloom.export('users')});
	$reader->release;
	$session->query_safe('SELECT');
	cmp_ok($node->status('users', 'definitely_free') - $before,
		'>', 290,
		'a batch reads the same bits again after an unrelated change');
}

{
	my $reader = pause_statement(
		'lookup-reads-bits',
		q{DO $$ BEGIN PERFORM username_maybe_taken('user1');
		  EXCEPTION WHEN query_canceled THEN SET test.canceled = yes; END $$;});

	$node->sql('SELECT pg_cancel_backend(' . $reader->wait_for_arrival . ')');
	is($session->query_safe('SHOW test.canceled'),
		'yes', 'a paused statement can be canceled');
	$reader->release;
}

sub pause_insert
{
	my ($name) = @_;
	return pause_statement('writer-sets-bits',
		"INSERT INTO users VALUES ('$name');");
}

sub finish_insert
{
	my ($writer) = @_;

	$writer->release;
	$session->query_safe('SELECT');
	return;
}

{
	my $writer = pause_insert('across_a_whole_build');

	finish_build(pause_rebuild('build-swaps'));
	finish_insert($writer);
	$node->answers_exactly('users', 'a writer across a publish and a swap');
}

# The session's handle is from before the publish, and the scan is over.
{
	$session->query_safe(q{INSERT INTO users VALUES ('before_the_build')});
	my $build = pause_rebuild('build-swaps');
	my $writer = pause_insert('after_the_scan');

	finish_build($build);
	finish_insert($writer);
	$node->answers_exactly('users', 'a writer behind the scan, across a swap');
}

# The writer's handle says that there is no journal, and the copy is made before
# its bits are set.
{
	my $writer = pause_insert('across_an_export');
	my $cursor = $node->sql(
		q{SELECT substr(chunk, 41, 16) FROM username_bloom.export('users') chunk
		  LIMIT 1});

	finish_insert($writer);
	is( $node->sql(
			"SELECT reload, length(hashes) / 8
			 FROM username_bloom.changes('users', '$cursor')"),
		'f|1',
		'a writer across an export reports its name as a change');
}

# The lock keeps the next build from covering up a wrong swap.
{
	my $build = pause_rebuild('build-swaps');

	$session->query_safe(
		q{BEGIN; ALTER TABLE users DISABLE TRIGGER ALL;
		  INSERT INTO users VALUES ('past_the_trigger');
		  ALTER TABLE users
			ENABLE ALWAYS TRIGGER username_bloom_default_users_username_key;
		  COMMIT; BEGIN; LOCK users IN SHARE MODE});
	$build->release;
	$node->wait_for_status('users', 'build_progress IS NULL');
	$node->answers_exactly(
		'users',
		'a build that is invalidated just before its swap is discarded',
		in_use => 0);
	$session->quit;
	$node->wait_ready('users');
	$node->answers_exactly('users', 'and the next one has the name');
}

# A session computes its first row's key again, and here it must then retry.
$node->sql(
	q{SELECT username_bloom.detach('users');
	  CREATE FUNCTION folded(text) RETURNS text LANGUAGE plpgsql IMMUTABLE
		AS 'BEGIN RETURN lower($1); END';
	  CREATE TABLE people (username text);
	  CREATE UNIQUE INDEX people_key ON people (folded(username))});
$node->attach('people_key', arguments => 'capacity => 100');
my $writer =
  pause_statement('writer-sets-bits', q{INSERT INTO people VALUES ('Ada');});
my $position = $node->sql(
	q{SELECT substr(chunk, 41, 16) FROM username_bloom.export('people_key') chunk LIMIT 1}
);
$writer->release;
is( $session->query_safe(
		"SELECT reload OR length(hashes) > 0 FROM username_bloom.changes('people_key', '$position')"
	),
	't',
	'a writer that is overtaken by an export adds its key to the changes');

# A gated scan of another index may use the old bits until it hears of a REINDEX.
my $BITS =
  q{SELECT names FROM username_bloom.filters WHERE index_name = 'people_key'::regclass};
my $names = $node->sql($BITS);
$session->query_safe(
	q{BEGIN; REINDEX INDEX people_key; INSERT INTO people VALUES ('Bob'); ROLLBACK}
);
is($node->sql($BITS), $names + 1,
	'a row written after a REINDEX goes into the old bits');

done_testing();
