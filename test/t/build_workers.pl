# Workers are easy to recognise, and even a long build is in nobody's way.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Node;
use UsernameBloom::PacedBuild
  qw(create_paced_table set_pace start_slow_build paced_table_is_exact);

my $node = UsernameBloom::Node->launch('main', conf => 'shared_buffers = 16MB');
my @app = (dbname => 'app');
$node->sql('CREATE ROLE app_owner; CREATE DATABASE app');
$node->sql('CREATE EXTENSION username_bloom', @app);
create_paced_table($node, @app);

my $activity = "SELECT backend_type, datname, query FROM pg_stat_activity
	WHERE backend_type LIKE 'username_bloom%' ORDER BY 1";

# Runs an action during a build that has many seconds to go.
sub runs_during_a_build
{
	my ($dbname, $test_name, $action) = @_;
	my $offset = $node->log_end;

	start_slow_build($node, dbname => $dbname);
	$action->();
	unlike(
		$node->log_since($offset),
		qr/built the filter .* in database "$dbname"/,
		"$test_name does not wait for a build");
	return;
}

sub recovers
{
	my ($test_name, @in) = @_;

	set_pace($node, 'fast', @in);
	$node->wait_ready('paced', @in);
	paced_table_is_exact($node, $test_name, @in);
	return;
}

start_slow_build($node, @app);
is( $node->sql($activity),
	qq{username_bloom launcher||\n}
	  . 'username_bloom worker|app|building the filter of index "paced_key"',
	'pg_stat_activity says who is doing what');
recovers('the first build ends', @app);
ok( $node->poll_query_until('postgres', $activity, 'username_bloom launcher||'),
	'an idle database has no connection');
like(
	join('', $node->log_since(0) =~ /LOG:  (username_bloom .*\n)/g),
	qr/\A[^\n]*"paced_key" in database "app"[^\n]*: 8000 names, \d+ bytes, \d+ ms\n\z/,
	'a build logs one line');

runs_during_a_build(
	'app',
	'a migration',
	sub {
		$node->sql(
			"INSERT INTO paced VALUES ('during_the_build');
			 ALTER TABLE paced ADD COLUMN email text", @app);
	});
recovers('the build goes on after a migration', @app);

runs_during_a_build(
	'app',
	'CREATE INDEX CONCURRENTLY',
	sub { $node->sql('CREATE INDEX CONCURRENTLY ON paced (email)', @app) });
recovers('the build goes on after that too', @app);

# The copies inherit the slow pace, so each is soon in a build of its own.
runs_during_a_build(
	'app',
	'CREATE DATABASE ... TEMPLATE',
	sub { $node->sql('CREATE DATABASE first TEMPLATE app') });
recovers('the template is built afterwards', @app);

runs_during_a_build(
	'first',
	'ALTER DATABASE ... RENAME',
	sub { $node->sql('ALTER DATABASE first RENAME TO second') });
runs_during_a_build(
	'second',
	'DROP DATABASE',
	sub { $node->sql('DROP DATABASE second') });

$node->sql('CREATE DATABASE third TEMPLATE app OWNER app_owner');
$node->wait_ready('paced', dbname => 'third');
runs_during_a_build(
	'third',
	'DROP DATABASE ... FORCE by its ordinary owner',
	sub { $node->sql('SET ROLE app_owner; DROP DATABASE third WITH (FORCE)') });
is( $node->pool('filters, used_bytes'),
	'1|' . $node->status('paced', 'size_bytes', @app),
	'the abandoned builds keep no memory');

for my $mode (qw(fast smart))
{
	runs_during_a_build('app', "a $mode shutdown", sub { $node->stop($mode) });
	$node->start;
	recovers('the old filter is saved, not the unfinished one', @app);
}

# A 3 MB table, read once, is all that a flood of 32 MB would need to evict.
$node->sql('CREATE TABLE hot AS SELECT generate_series(1, 80000)');
$node->restart;
$node->sql('SELECT count(*) FROM hot');
$node->sql("SELECT username_bloom.rebuild('paced')", @app);
$node->wait_ready('paced', @app);
like(
	$node->sql('EXPLAIN (ANALYZE, BUFFERS, FORMAT YAML) TABLE hot'),
	qr/\A(?:(?!Shared).)*Shared Hit Blocks: [1-9]\d+\s+Shared Read Blocks: 0$/ms,
	'a build leaves the buffer cache as it was');

runs_during_a_build('app', 'DROP TABLE',
	sub { $node->sql('DROP TABLE paced', @app) });
ok( $node->poll_query_until(
		'postgres', 'SELECT used_bytes = 0 FROM username_bloom.pool'),
	'which frees both copies');

done_testing();
