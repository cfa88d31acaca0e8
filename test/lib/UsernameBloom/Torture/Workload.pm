# The torture test's tables, and random scripts that read and write them.
package UsernameBloom::Torture::Workload;

use strict;
use warnings;
use Exporter qw(import);

our @EXPORT_OK = qw(%TABLES pick create_tables create_index attach
  sign_up permanent_rows compare prepared session_prelude reader bare_lookup
  writer maintenance);

# The tables hold what was written under the last so many numbers.
my $WINDOW = 16_000;

# A migration can change the order of a table's columns.
my $COLUMNS = 'id, username, realm, deleted, writer';

# target     the lookups' arguments before the name; none for the default filter
# spelling   how a name is asked about
# key, where the oracle: which names are equal, and which rows count
# partitions the rest of CREATE TABLE, for a partitioned table
our %TABLES = (
	plain => { index => '(username)', target => '' },
	folded => {
		index => '(lower(username)) WHERE NOT deleted',
		spelling => 'upper(%s)',
		key => 'lower(%s)',
		where => 'NOT deleted',
	},

	# Wide entries make a build take several transactions.
	realms => {
		index => '(realm, username DESC) INCLUDE (note)',
		note => 'x' x 450,
		target => q{'realms', 1,},
		where => 'realm = 1',
	},
	caseless => {
		index => '(username)',
		type => 'citext',
		spelling => 'lower(%s)',
		key => '%s::citext',
		primary_only => 1,
	},
	partitioned => {
		index => '(username)',
		unique => '',
		partitions => 'PARTITION BY LIST (realm);
			CREATE TABLE realm_0 PARTITION OF partitioned FOR VALUES IN (0);
			CREATE TABLE realms_1_2 PARTITION OF partitioned FOR VALUES IN (1, 2);
			CREATE TABLE realm_3 PARTITION OF partitioned FOR VALUES IN (3)',
	},

	# A query for one name is pruned to one partition.
	hashed => {
		index => '(username)',
		primary_key => 'id, username',
		partitions => join ";\n",
		'PARTITION BY HASH (username)',
		map {
			"CREATE TABLE hashed_$_ PARTITION OF hashed
				FOR VALUES WITH (MODULUS 3, REMAINDER $_)"
		} 0 .. 2
	},);

for my $table (keys %TABLES)
{
	$TABLES{$table} = {
		type => 'varchar(40)',
		note => '',
		unique => 'UNIQUE',
		primary_key => 'id, realm',
		partitions => '',
		target => "'$table',",
		spelling => '%s',
		key => '%s',
		where => 'true',
		%{ $TABLES{$table} }
	};
}

sub pick
{
	my (@choices) = @_;
	return $choices[ rand @choices ];
}

sub create_index
{
	my ($table, $name, $how) = @_;
	return "CREATE $TABLES{$table}{unique} INDEX @{[ $how // '' ]} $name
		ON $table $TABLES{$table}{index};\n";
}

# Small capacities make filters grow.
sub attach
{
	my ($table) = @_;
	my $rate = pick(0.01, 0.001);
	my $capacity = pick('NULL', 500, 5000);
	return "SELECT username_bloom.attach('${table}_key', $rate, $capacity);\n";
}

sub _create_table
{
	my ($table) = @_;
	my $definition = $TABLES{$table};

	return "CREATE SEQUENCE ${table}_epoch;
		SELECT setval('${table}_epoch', 2);
		CREATE TABLE $table (id bigint, username $definition->{type}, realm int,
			deleted boolean, writer int, note text DEFAULT '$definition->{note}',
			PRIMARY KEY ($definition->{primary_key})) $definition->{partitions};\n"
	  . create_index($table, "${table}_key");
}

sub create_tables
{
	my @tables = sort keys %TABLES;
	return join '',
	  (map { _create_table($_) . permanent_rows($_) . sign_up($_, 0, 2000) }
		  @tables),
	  map { attach($_) } 'plain', @tables;
}

# Writes only those of the new names for which $condition holds.
sub sign_up
{
	my ($table, $writer, $count, $realm, $condition) = @_;

	$count //= pick(1, 1, 5, 20, 100);
	$realm //= 'n % 3';
	$condition //= 'true';
	return "INSERT INTO $table ($COLUMNS)
		SELECT n, name_of(n), $realm, n % 7 = 0, $writer
		FROM fresh_numbers($count) n WHERE $condition;\n";
}

# Rows that no writer touches and every migration keeps
sub permanent_rows
{
	my ($table) = @_;
	return "INSERT INTO $table ($COLUMNS)
		SELECT -n, 'Permanent' || n, 1, false, -1
		FROM generate_series(1, 20) n ON CONFLICT DO NOTHING;\n";
}

# As names_in_heap(), but the table is locked when the statement is parsed.
sub _heap_scan
{
	my ($table, $column, $where) = @_;
	return "SELECT $column FROM $table
		WHERE CASE WHEN writer IS NOT NULL THEN $where END";
}

# Queries for (name, answer, taken, maybe) on the latest $1 names, after a pause
# of $3 seconds.  In the batch, the lookup is the first to lock the table; in
# the other, the oracle.  The oracle reads the heap, and so trusts no index.
sub _answers
{
	my ($table, $form) = @_;
	my ($target, $spelling, $key, $where) =
	  @{ $TABLES{$table} }{qw(target spelling key where)};
	my $asked = sprintf $spelling, 'name';
	my ($asked_key, $row_key) = map { sprintf $key, $_ } 'asked', 'username';
	my $maybe = "username_bloom.might_contain($target asked) AS maybe";
	my $names = 'unnest((SELECT latest_names($1) FROM pg_sleep($3))) name';

	return "SELECT name, username_maybe_taken($target asked) AS answer,
			$asked_key IN (@{[ _heap_scan($table, $row_key, $where) ]}) AS taken,
			$maybe
		FROM (SELECT name, $asked AS asked FROM $names OFFSET 0) names"
	  if $form eq 'single';
	return "SELECT name, answer, $asked_key IN (SELECT $row_key
			FROM names_in_heap('$table', '$where') username) AS taken, $maybe
		FROM (SELECT array_agg(name) AS names, array_agg($asked) AS spellings
			FROM $names) batch,
		unnest(names, spellings, username_maybe_taken_each($target spellings))
			answers(name, asked, answer)";
}

# One row for the driver to add up.  $2 is the table's epoch from before the
# transaction, or -1 to excuse nothing.
sub _comparison
{
	my ($table, $form) = @_;
	my ($key, $where) = @{ $TABLES{$table} }{qw(key where)};
	my $matches = sprintf "$key = $key AND $where", 'username', '$1';
	my $names_before =
	  $table eq 'partitioned'
	  ? 'ARRAY(' . _heap_scan($table, 'username::text', 'true') . ')'
	  : "'{}'";

	return "SELECT 'tally', '$table', compared, free, ruled_out,
			CASE WHEN differences IS NOT NULL THEN array_to_string(ARRAY(
				SELECT verdicts(differences, '$table', '$matches', \$2, $names_before)),
				' ') END
		FROM (SELECT count(*) AS compared, count(*) FILTER (WHERE NOT taken) AS free,
				count(*) FILTER (WHERE NOT maybe) AS ruled_out,
				array_agg((name, answer, taken, maybe)::difference) FILTER (
					WHERE answer IS DISTINCT FROM taken OR (taken AND NOT maybe))
					AS differences
			FROM (@{[ _answers($table, $form) ]} OFFSET 0) answers) counts";
}

# The comparison with constants in place of its parameters
sub _unprepared_comparison
{
	my ($table, $form, @arguments) = @_;
	return _comparison($table, $form) =~
	  s/('[^']*')|\$(\d)/$1 \/\/ $arguments[$2 - 1]/ger . ";\n";
}

# Also commits what the actor's previous session left prepared, once the builds
# that follow a crash have had time to meet it.
sub session_prelude
{
	my ($transaction_id) = @_;
	my $sql = "SET client_min_messages = warning;
		SET plan_cache_mode = force_generic_plan;
		SELECT 'SELECT pg_sleep(0.3)', format('COMMIT PREPARED %L', gid)
		FROM pg_prepared_xacts WHERE gid = '$transaction_id' \\gexec\n";

	for my $table (sort keys %TABLES)
	{
		$sql .=
		  "PREPARE ${table}_$_(int, bigint, float8) AS "
		  . _comparison($table, $_) . ";\n"
		  for qw(single batch);
	}
	return $sql;
}

# Compares the latest names, or with $sweep all that the table has held lately.
sub compare
{
	my ($table, $epoch, $sweep) = @_;
	my $form = $sweep ? 'batch' : pick(qw(single batch));
	my $count = $sweep ? 2 * $WINDOW : pick(100, 300, 2000);

	return "EXECUTE ${table}_$form($count, $epoch, 0);\n" if rand() < 0.5;
	return _unprepared_comparison($table, $form, $count, $epoch, 0);
}

sub _on_some_table
{
	my ($script) = @_;
	my $table = pick(sort keys %TABLES);
	return "SELECT epoch('$table') \\gset\n" . $script->($table);
}

sub _sleep
{
	my ($longest) = @_;
	return sprintf "SELECT pg_sleep(%.3f);\n", rand $longest;
}

# Rewrites are not MVCC-safe, so the snapshot must be taken under the lock.
sub _lock
{
	my ($table) = @_;
	return "LOCK $table IN ACCESS SHARE MODE;\n";
}

sub _read
{
	my ($table) = @_;
	return compare($table, ':epoch', rand() < 0.3);
}

# Without a transaction block, the statement itself waits for a migration, or
# is running when one commits.
sub _read_committed
{
	my ($table) = @_;

	return _unprepared_comparison($table, 'single', 2000, ':epoch',
		pick(0, 0, 0, 0.05))
	  if rand() < 0.3;
	return join '', "BEGIN;\n", _lock($table), _read($table), 'COMMIT';
}

sub _read_under_old_snapshot
{
	my ($table) = @_;
	return join '', "BEGIN ISOLATION LEVEL REPEATABLE READ;\n",
	  _sleep(0.6), _read($table), _sleep(0.05), _read($table), 'COMMIT';
}

sub reader
{
	my ($old_snapshots) = @_;
	return _on_some_table(
		$old_snapshots ? \&_read_under_old_snapshot : \&_read_committed);
}

# A lookup alone in its statement, as applications send it, has nothing else to
# lock the table for it.  It has no oracle beside it: the name is taken.
sub bare_lookup
{
	my $table = pick(sort keys %TABLES);
	my $name = 'Permanent' . pick(1 .. 20);
	my $asked = sprintf $TABLES{$table}{spelling}, "'$name'::text";
	my $lookup = sprintf pick(
		'username_maybe_taken(%s %s)',
		'(username_maybe_taken_each(%s ARRAY[%s]))[1]'),
	  $TABLES{$table}{target}, $asked;

	return "SELECT 'bare', '$table', '$name', $lookup";
}

# Ends a transaction in two phases.
sub prepared
{
	my ($transaction_id, $ending) = @_;
	return
		"PREPARE TRANSACTION '$transaction_id';\n"
	  . _sleep(0.1)
	  . "$ending PREPARED '$transaction_id';\n";
}

# A writer keeps to its own rows, so it has no reason to meet any error.
sub _write
{
	my ($table, $writer) = @_;
	my $some = "writer = $writer AND id % 50 = " . int rand 50;

	return pick(
		(map { sign_up($table, $writer) } 1 .. 4),
		"UPDATE $table SET username = name_of(nextval('numbers')) WHERE $some;\n",
		"UPDATE $table SET deleted = NOT deleted WHERE $some;\n",
		"UPDATE $table SET realm = (realm + 1) % 3 WHERE $some;\n",
		"DELETE FROM $table WHERE $some;\n",
		'SAVEPOINT s;' . sign_up($table, $writer) . "ROLLBACK TO s;\n",
		"SET LOCAL session_replication_role = replica;\n",
		_delete_old($table, $writer),
		_sleep(0.03));
}

sub _delete_old
{
	my ($table, $writer) = @_;
	return "DELETE FROM $table WHERE writer = $writer
		AND id < (SELECT last_value FROM numbers) - $WINDOW;\n";
}

sub writer
{
	my ($writer, $transaction_id) = @_;

	return _on_some_table(
		sub {
			my ($table) = @_;
			return join '', "BEGIN;\n",
			  (map { _write($table, $writer) } 0 .. rand 3),
			  rand() < 0.1 ? _lock($table) . compare($table, ':epoch') : (),
			  pick(('COMMIT') x 9,
				'ROLLBACK',
				map { prepared($transaction_id, $_) } qw(COMMIT ROLLBACK));
		});
}

# Writer 0 stands for the migrations.  One of them may replace the table: so
# rebuild() is called under a lock, and VACUUM may skip the table in silence.
sub maintenance
{
	my $table = pick(sort keys %TABLES);
	my $rebuild = "BEGIN; LOCK ONLY $table IN ACCESS SHARE MODE;
		SELECT username_bloom.rebuild('$table'); COMMIT";

	return pick(
		($rebuild) x 3,
		_delete_old($table, 0)
		  . "SET client_min_messages = error;
			VACUUM (INDEX_CLEANUP on) $table; SET client_min_messages = warning");
}

1;
