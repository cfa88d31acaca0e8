# Random queries on random tables return the same rows, in the same order, and
# raise the same errors with the gate on and off.  A located scan is another
# plan, so it need keep only what the SQL itself decides.
#
# GATE_SEED chooses the tables and queries, and GATE_TABLES how many tables.
# The first difference is shown, and the log has the statements before it.
use strict;
use warnings;

use List::Util qw(pairs shuffle);
use Test::More;
use UsernameBloom::Node;
use UsernameBloom::Random::Query qw(%SHAPES);
use UsernameBloom::Random::Table qw(%LAYOUTS);
use UsernameBloom::Random::Types qw(%TYPES $TYPES_SETUP pick chance);

my $SEED = $ENV{GATE_SEED} // 1;
my $TABLE_COUNT = $ENV{GATE_TABLES} // 2 * keys %TYPES;
my $QUERIES_PER_ROUND = 8;

# The planner's settings that are off for each kind of scan
my @SCAN_SETTINGS = qw(indexscan indexonlyscan bitmapscan);
my %SCANS = (
	'an index scan' => [qw(indexonlyscan bitmapscan)],
	'an index-only scan where possible' => ['bitmapscan'],
	'a bitmap scan' => [qw(indexscan indexonlyscan)]);

# Each of these compares a list of queries.
my %METHODS = (
	'constants' => \&with_constants,
	'a generic plan' => \&with_generic_plans,
	'a cursor' => \&with_cursors,
	'uncommitted writes' => \&after_own_writes);

# Without autovacuum, two sessions that take turns make the same plans.  Without
# parallel workers, a plan returns its rows in the same order each time.
my $node = UsernameBloom::Node->new('main');
$node->init(extra => [ '--encoding=UTF8', '--locale=C' ]);
$node->append_conf(
	'postgresql.conf', "shared_preload_libraries = 'username_bloom'
	autovacuum = off
	jit = off
	max_parallel_workers_per_gather = 0
	log_statement = none
	log_min_error_statement = panic
	enable_seqscan = off
	enable_hashjoin = off
	enable_mergejoin = off
	plan_cache_mode = force_generic_plan");
$node->start;
plan skip_all => 'ICU is not available'
  if $node->sql(q{SELECT to_regcollation('"en-x-icu"') IS NULL}) eq 't';
$node->sql("CREATE EXTENSION username_bloom; $TYPES_SETUP");

# Changing the setting discards cached plans, so each value has its own session.
my ($plain, $gated, $writer) = map { $node->session } 1 .. 3;
$plain->query_safe('SET username_bloom.gate_queries = off');
$gated->query_safe('SET username_bloom.gate_queries = on');
$_->query_safe('\set ON_ERROR_ROLLBACK on') for $plain, $gated, $writer;

# attach() warns when it gives a table a second filter.
$writer->query_safe('SET client_min_messages = error');

my ($table, %outcomes, %ruled_out, %skipped, %prepared);
my $differences = 0;

# How many scans have searched some partitions for a key, and skipped others
my $skipping_scans = 0;

# Runs statements that must succeed, in each of the sessions.
sub run
{
	my ($sql, @sessions) = @_;

	return map { scalar $_->query_safe($sql) } @sessions;
}

# What each statement prints: its rows, or its error
sub outcomes
{
	my ($session, @statements) = @_;
	my $output = $session->query(
		join '',
		map {
			"$_;\n\\if :ERROR\n\\echo ERROR :SQLSTATE :LAST_ERROR_MESSAGE\n\\endif\n\\echo END\n"
		} @statements);
	my @outcomes = $output =~ /(.*?)^END$ \n?/gmsx;

	$session->{stderr} = '';
	die "lost some outcomes: $output" if @outcomes != @statements;
	return \@outcomes;
}

# True if another plan may give the other outcome.  It may return rows in another
# order, and test a condition that fails on other rows, or never.
sub may_differ_by_plan
{
	my ($statement, @outcomes) = @_;
	my ($expected, $actual) =
	  map { join "\n", sort split /\n/, $_, -1 } @outcomes;

	return 1 if grep { /^ERROR (22012|23514)/ } @outcomes;
	return $expected eq $actual
	  && ($prepared{ $statement =~ s/^EXECUTE (\w+).*/$1/sr } // $statement) !~
	  /, t\.id( LIMIT 2)?$/;
}

sub is_located
{
	my ($session, $statement) = @_;
	return outcomes($session, "EXPLAIN $statement")->[0] =~
	  /Located Partitions/;
}

sub count_skipping_scans
{
	my ($session, @statements) = @_;
	my @explained = map { "EXPLAIN (ANALYZE, COSTS OFF, TIMING OFF) $_" }
	  grep { /^(SELECT|WITH|EXECUTE)/ } @statements;

	return if !@explained;
	$skipping_scans +=
	  grep { $_->[1] > 0 && $_->[1] < $_->[0] }
	  pairs map { /Partitions: (\d+)\s+Partitions Searched: (\d+)/g }
	  @{ outcomes($session, @explained) };
	return;
}

# "session" has the gate on, and gave the actual outcomes.
sub tally
{
	my ($session, $statements, $expected, $actual) = @_;

	for my $i (keys @$statements)
	{
		my $outcome = $expected->[$i];

		die "$statements->[$i]: $outcome" if $outcome =~ /^ERROR 42601/;
		$outcomes{
			  $outcome =~ /^ERROR/ ? 'an error'
			: $outcome eq '' ? 'no row'
			: 'rows'
		}++;
		next if $outcome eq $actual->[$i];
		if (   may_differ_by_plan($statements->[$i], $outcome, $actual->[$i])
			&& is_located($session, $statements->[$i]))
		{
			$outcomes{excused}++;
			next;
		}
		next if $differences++;
		diag "GATE_SEED=$SEED: $statements->[$i]\n",
		  "gate off:\n$outcome", "gate on:\n$actual->[$i]";
	}
	count_skipping_scans($session, @$statements) if $table->{layout};
	return;
}

sub compare
{
	my @statements = @_;

	tally($gated, \@statements, map { outcomes($_, @statements) } $plain,
		$gated);
	return;
}

sub wait_ready
{
	my ($ready) = run($table->wait_ready, $writer);

	die 'a filter is not ready' if $ready =~ /f/;
	return;
}

sub with_constants
{
	my @queries = @_;

	compare(map { ($_->with_constants, $_->with_constants) } @queries);
	return;
}

# The plans are made before the writes and any DDL, and used again after them.
sub with_generic_plans
{
	my @queries = @_;
	my $execute = sub {
		compare(
			map {
				my $arguments = join ', ', $queries[$_]->arguments;
				"EXECUTE query_$_" . ($arguments && "($arguments)")
			} keys @queries);
	};

	%prepared = map { ("query_$_" => $queries[$_]->sql) } keys @queries;
	compare(map { "PREPARE $_ AS $prepared{$_}" } sort keys %prepared);
	$execute->();
	run($table->write_rows, $writer);
	$execute->();
	if ($table->{layout})
	{
		my $before = $skipping_scans;

		run($table->change_partition, $writer);
		$execute->();
		wait_ready();
		$skipped{'DDL between executions'} += $skipping_scans - $before;
	}
	run('DEALLOCATE ALL', $plain, $gated);
	return;
}

# Most scans start after their rows may have been deleted and the filter rebuilt.
sub with_cursors
{
	my @queries = @_;
	my @cursors = map { "cursor_$_" } keys @queries;

	run('BEGIN', $plain, $gated);
	compare(
		map {
			"DECLARE $cursors[$_] SCROLL CURSOR FOR "
			  . $queries[$_]->with_constants
		  }
		  keys @queries);
	compare(map { "FETCH 1 FROM $_" } @cursors[ 0, 1 ]);
	run($table->write_rows, $writer);
	if (chance(0.2))
	{
		run($table->rebuild, $writer);
		wait_ready();
	}
	compare(
		map {
			(   "FETCH 2 FROM $_",
				pick('FETCH PRIOR', 'FETCH FIRST', 'FETCH BACKWARD ALL')
				  . " FROM $_",
				"FETCH ALL FROM $_")
		} @cursors);
	run('COMMIT', $plain, $gated);
	return;
}

sub after_own_writes
{
	my @queries = @_;

	run('BEGIN; ' . $table->write_rows, $writer);
	my @statements = map { $_->with_constants } @queries;
	my @outcomes = map {
		run("SET LOCAL username_bloom.gate_queries = $_", $writer);
		outcomes($writer, @statements);
	} qw(off on);

	tally($writer, \@statements, @outcomes);
	run(pick('COMMIT', 'ROLLBACK'), $writer);
	return;
}

sub use_scan
{
	my ($scan) = @_;
	my %is_off = map { $_ => 1 } @{ $SCANS{$scan} };

	run(join('',
			map { "SET enable_$_ = " . ($is_off{$_} ? 'off;' : 'on;') }
			  @SCAN_SETTINGS),
		$plain, $gated, $writer);
	return;
}

sub definitely_free
{
	return
	  scalar $writer->query_safe(
		'SELECT coalesce(sum(definitely_free), 0) FROM username_bloom.filters');
}

# What is true of the index that a round's queries are written for
sub features_of
{
	my ($index) = @_;
	my @key = @{ $index->{key} };
	my @features = (
		'a partitioned table' => $table->{partition_key},
		'an index without a filter' => !$index->{has_filter},
		'a partial index' => $index->{predicate},
		'several columns' => @key > 1,
		'an expression' => scalar(grep { $_->{expression} ne '%s' } @key),
		'a collation' => scalar(grep { $_->{collation} } @key));

	for my $type (sort keys %TYPES)
	{
		push @features, "type $type",
		  scalar grep { $table->{types}{ $_->{column} } eq $type } @key;
	}
	return @features;
}

# Compares some queries, and notes for what the filters ruled out a key.
sub round
{
	my ($index, $shape) = @_;
	my $scan = pick(sort keys %SCANS);
	my $method = pick(sort keys %METHODS);
	my $before = definitely_free();
	my $skipping_before = $skipping_scans;

	use_scan($scan);
	$METHODS{$method}
	  ->(map { UsernameBloom::Random::Query->new($table, $index, $shape) }
		  1 .. $QUERIES_PER_ROUND);

	my $count = definitely_free() - $before;

	$ruled_out{$_} += $count for $shape, $scan, $method;
	$ruled_out{ $_->[0] } += $_->[1] ? $count : 0 for pairs features_of($index);

	# A located scan serves neither a cursor nor an OR.
	$skipped{$_} += $skipping_scans - $skipping_before
	  for grep { !/^(a cursor|an OR)$/ } $shape, $method,
	  $table->{layout} // ();
	return;
}

srand $SEED;
my @types = sort keys %TYPES;
my @layouts = map { (undef, undef, $_) } sort keys %LAYOUTS;

for my $number (1 .. $TABLE_COUNT)
{
	$table = UsernameBloom::Random::Table->new($types[ $number % @types ],
		$layouts[ $number % @layouts ]);
	run($table->create, $writer);
	wait_ready();

	my @shapes = shuffle sort keys %SHAPES;
	my $indexes = $table->{indexes};

	for my $i (keys @shapes)
	{
		round($indexes->[ $i % @$indexes ], $shapes[$i]);
		next if !chance(0.1);

		# The first queries may run before the build has ended.
		run(pick($table->migrate, $table->vacuum_and_rebuild), $writer);
		round(pick(@$indexes), pick(@shapes));
		wait_ready();
	}
}
$_->quit for $plain, $gated, $writer;

is($differences, 0, 'the gate changes no row, order or error');
cmp_ok($outcomes{$_}, '>', 0, "$outcomes{$_} statements gave $_")
  for 'rows', 'no row', 'an error';
cmp_ok($ruled_out{$_}, '>', 0, "the gate ruled out $ruled_out{$_} keys with $_")
  for sort keys %ruled_out;
cmp_ok($skipped{$_}, '>', 0, "$skipped{$_} scans skipped partitions with $_")
  for sort keys %skipped;
cmp_ok(
	$outcomes{excused} // 0,
	'<',
	$outcomes{rows} / 20,
	'few outcomes depend on the plan');

done_testing();
