# Lookups are exact in the tables whose rows Citus keeps in shards.
use strict;
use warnings;

use Test::More;
use UsernameBloom::Citus qw(launch_citus);

my ($coordinator, $worker) = launch_citus();
my $NAMES = q{'{user1, user2, user3, user4, user7, user8, ada, bob}'::text[]};
my $REASON = qr/Citus keeps the table's rows in shards/;

# Every kind of lookup, compared with the table's rows.  $target is the start
# of the argument list: empty for the default filter.
sub lookups_query
{
	my ($table, $target) = @_;
	$target //= "'$table'::regclass,";
	my $suggest_in = $target ? "'$table'" : 'NULL';

	return "
		SELECT array_agg(username) AS stored FROM $table \\gset
		SELECT bool_and(username_maybe_taken($target n) = taken),
			array_agg(taken) = username_maybe_taken_each($target $NAMES),
			bool_and(username_bloom.might_contain($target n) >= taken),
			(SELECT username_suggest('user', 1, $suggest_in))
		FROM unnest($NAMES) n, LATERAL (SELECT n = ANY (:'stored')) t(taken);";
}

sub is_exact
{
	my ($node, $table, $occasion, $target) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($node->sql(lookups_query($table, $target)),
		't|t|t|user8', "$occasion: exact on ${\ $node->name}");
}

sub error_of
{
	my ($node, $sql) = @_;
	my (undef, undef, $error) = $node->psql('postgres', $sql);
	return $error;
}

my %conversions = (
	distributed => q{create_distributed_table('%s', 'username')},
	reference => q{create_reference_table('%s')},
	managed => q{citus_add_local_table_to_metadata('%s')});

for my $table (sort keys %conversions)
{
	my $convert = sprintf "SELECT $conversions{$table} \\gset\n", $table;

	# One session asks before and after, so that it has something cached.
	$coordinator->create_users($table, 4);
	is( $coordinator->sql(
			"SELECT username_maybe_taken('$table', 'user7'::text); $convert
			 INSERT INTO $table VALUES ('user5'), ('user6'), ('user7');
			 SELECT username_maybe_taken('$table', 'user7'::text)"),
		"f\nt",
		"$table: an open session follows the rows");
	is_exact($_, $table, $table) for $coordinator, $worker;
	is( $coordinator->sql(
			"SELECT username_taken_in('user7', '{$table}'),
				username_suggest_in('user', '{$table}', 1)"),
		"$table|user8",
		"$table: exact in an array of targets");
	like(error_of($coordinator, "SELECT username_bloom.attach('$table')"),
		$REASON, "$table: attach is refused");

	$coordinator->sql("SELECT undistribute_table('$table')");
	$coordinator->attach($table, arguments => 'make_default => true');
	like(
		error_of($coordinator, $convert),
		qr/has triggers|depends on an extension/,
		"$table: Citus refuses a table with a filter");
	$coordinator->answers_exactly($table, "$table: a filter works once undone");

	# When forced, it copies the trigger, marked as the default, to each shard.
	my $trigger = $coordinator->sql(
		"SELECT tgname FROM pg_trigger WHERE tgrelid = '$table'::regclass");
	$coordinator->sql(
		"DELETE FROM $table WHERE username > 'user4';
		 ALTER TRIGGER $trigger ON $table NO DEPENDS ON EXTENSION username_bloom;
		 SET citus.enable_unsafe_triggers = on; $convert
		 INSERT INTO $table VALUES ('user5'), ('user6'), ('user7')");
	like($coordinator->status($table, 'state, reason'),
		qr/^bypassed\|$REASON/, "$table: an earlier filter is bypassed");
	is_exact($_, $table, "$table, as the default", '')
	  for $coordinator, $worker;

	$coordinator->sql("SELECT undistribute_table('$table')");
	is_exact($coordinator, $table, "$table, undone with its filter", '');
	$coordinator->sql("DROP TABLE $table");
}

# Citus turns the planned query back into text for the workers.  Each index is
# asked often enough to reach a generic plan.
$coordinator->sql('CREATE EXTENSION citext');
for my $case (
	[ 'varchar(20)', '(username)', 'username = n' ],
	[ 'citext', '(username)', 'username = n::citext' ],
	[ 'text', '(lower(username))', 'lower(username) = lower(n)' ],
	[ 'text', '(username COLLATE "C")', 'username = n' ],
	[ 'text', '(username) WHERE id > 2', 'username = n AND id > 2' ])
{
	my ($type, $index, $matches) = @$case;

	is( $coordinator->sql(
			"CREATE TABLE keyed (id int, username $type);
			 CREATE INDEX keyed_index ON keyed $index;
			 SELECT create_distributed_table('keyed', 'username') \\gset
			 INSERT INTO keyed SELECT i, 'user' || i FROM generate_series(1, 7) i;
			 INSERT INTO keyed VALUES (8, 'Ada');
			 CREATE TEMP TABLE copied AS TABLE keyed;
			 SELECT bool_or(taken), bool_and(username_maybe_taken('keyed_index', n) = taken)
			 FROM unnest($NAMES) n,
				LATERAL (SELECT EXISTS (SELECT FROM copied WHERE $matches)) t(taken);
			 DROP TABLE keyed"),
		't|t',
		"exact for an index on $type $index");
}

$coordinator->create_users('archived', 7);
$coordinator->sql(
	'CREATE EXTENSION IF NOT EXISTS citus_columnar;
	 ALTER TABLE archived SET ACCESS METHOD columnar');
is_exact($coordinator, 'archived', 'a columnar table');
like(
	error_of($coordinator, q{SELECT username_bloom.attach('archived')}),
	qr/does not use the heap access method/,
	'which cannot have a filter');

$coordinator->create_users('users', 7);
$coordinator->sql(
	q{SELECT create_distributed_table('users', 'username');
	  SELECT truncate_local_data_after_distributing_table('users');
	  SELECT run_command_on_placements('users', $$SELECT username_bloom.attach('%s')$$)}
);

my $shard =
  $worker->sql('SELECT min(table_name::text) FROM username_bloom.filters');
$worker->wait_ready($shard);
$worker->answers_exactly($shard, 'a shard has a filter of its own');
like(
	error_of(
		$worker, "SELECT username_bloom.attach('$shard', make_default => true)"
	),
	qr/cannot be the default/,
	'which cannot be the default');

# Citus sends these calls to the workers, inside its queries on the shards.
like(
	error_of(
		$coordinator,
		q{SELECT username_maybe_taken('users', username) FROM users}),
	qr/cannot execute a distributed query from a query on a shard/,
	'a lookup that is pushed down fails as a nested query does');
like(
	error_of($coordinator, 'SELECT username_maybe_taken(username) FROM users'),
	qr/no default filter/,
	'and does not take a shard for the default');

# A parallel worker's own connections would not see this transaction's rows.
my $force_parallel =
  $coordinator->pg_version < 16
  ? 'force_parallel_mode'
  : 'debug_parallel_query';
is( $coordinator->sql(
		"BEGIN; INSERT INTO users VALUES ('ada');
	SET LOCAL $force_parallel = on;
	SELECT username_maybe_taken('users', 'ada'::text)"),
	't',
	'a lookup stays out of parallel plans');

done_testing();
