# Statements that ask about names and compare the answers with a heap scan,
# which trusts no index, under one snapshot.
package UsernameBloom::Torture::Comparison;

use strict;
use warnings;
use Exporter qw(import);

use UsernameBloom::Torture::Tables qw(%TABLES $WINDOW pick);

our @EXPORT_OK = qw(%READERS prepare_comparisons compare compare_without_lock
  compare_by);

# A change of username_bloom.gate_queries would discard the prepared plans, so
# that is on throughout.
my %INDEX_SCANS =
  map { ("enable_$_" => 'off') } qw(seqscan hashjoin mergejoin material);

# The ways to ask.  An entry here is all that a new one needs.
#
# answers      makes a table's query for (name, answer, taken, maybe) on $NAMES
# settings     what is set while that query runs
# locks_table  true if the query locks the table before it takes its snapshot
# gated        true if it is plain SQL, for which only the gate asks the filter
our %READERS = (
	single => { answers => \&_single_lookups, locks_table => 1 },
	batch => { answers => \&_batch_lookup },

	# Partitions are then pruned by the planner and not by the executor.
	custom_plans => {
		answers => \&_single_lookups,
		settings => { plan_cache_mode => 'force_custom_plan' },
		locks_table => 1,
	},
	gated_values => _gated_reader(\&_found_by_value),
	gated_array => _gated_reader(\&_found_in_array),
	gated_join => _gated_reader(\&_found_by_join),
	logins => _gated_reader(\&_found_by_login),);

# The latest $1 names, after a pause of $3 seconds
my $NAMES = 'unnest((SELECT latest_names($1) FROM pg_sleep($3))) name';

# As names_in_heap(), but the table is locked when the statement is parsed.
# It has no index condition, so it cannot be gated.
sub _heap_scan
{
	my ($table, $column, $where) = @_;
	return "SELECT $column FROM $table
		WHERE CASE WHEN (writer, username) IS NOT NULL THEN $where END";
}

# The oracle is the first to lock the table.
sub _single_lookups
{
	my ($table) = @_;
	my ($target, $spelling, $key, $where) =
	  @{ $TABLES{$table} }{qw(target spelling key where)};
	my $asked = sprintf $spelling, 'name';
	my ($asked_key, $row_key) = map { sprintf $key, $_ } 'asked', 'username';

	return "SELECT name, username_maybe_taken($target asked) AS answer,
			$asked_key IN (@{[ _heap_scan($table, $row_key, $where) ]}) AS taken,
			username_bloom.might_contain($target asked) AS maybe
		FROM (SELECT name, $asked AS asked FROM $NAMES OFFSET 0) names";
}

# The lookup is the first to lock the table, unless partitions come and go under
# that lock.  The heap scan must then be planned before the lookup, as the index
# scan of verdicts() is planned after it, so that one of them sees its partitions.
sub _batch_lookup
{
	my ($table) = @_;
	my ($target, $spelling, $key, $where) =
	  @{ $TABLES{$table} }{qw(target spelling key where)};
	my $asked = sprintf $spelling, 'name';
	my ($asked_key, $row_key) = map { sprintf $key, $_ } 'asked', 'username';
	my $heap_scan =
	  $table eq 'partitioned'
	  ? _heap_scan($table, $row_key, $where)
	  : "SELECT $row_key FROM names_in_heap('$table', '$where') username";

	return "SELECT name, answer, $asked_key IN ($heap_scan) AS taken,
			username_bloom.might_contain($target asked) AS maybe
		FROM (SELECT array_agg(name) AS names, array_agg($asked) AS spellings
			FROM $NAMES) batch,
		unnest(names, spellings, username_maybe_taken_each($target spellings))
			answers(name, asked, answer)";
}

# These four make a condition that a row of "names" is in the table.  "names"
# has the column "key", which is to equal $row_key.
sub _found_by_value
{
	my ($table, $row_key, $where) = @_;
	return
	  "EXISTS (SELECT FROM $table WHERE $row_key = key AND $where OFFSET 0)";
}

sub _found_in_array
{
	my ($table, $row_key, $where) = @_;
	return "key IN (SELECT $row_key FROM $table
		WHERE $row_key = ANY (ARRAY(SELECT key FROM names)) AND $where)";
}

sub _found_by_join
{
	my ($table, $row_key, $where) = @_;
	return "name NOT IN (SELECT name FROM names
		WHERE NOT EXISTS (SELECT FROM $table WHERE $row_key = key AND $where))";
}

# Each name is planned, so only the latest hundred are asked about in this way.
sub _found_by_login
{
	my ($table, $row_key, $where) = @_;
	my $key = sprintf $TABLES{$table}{key}, '$1';

	return "CASE WHEN name IN (SELECT unnest(latest_names(100)))
		THEN logs_in('$table', '$row_key = $key AND $where', key::text)
		ELSE @{[ _found_by_value($table, $row_key, $where) ]} END";
}

sub _gated_reader
{
	my ($found) = @_;
	my $answers = sub {
		my ($table) = @_;
		my ($target, $spelling, $key, $where) =
		  @{ $TABLES{$table} }{qw(target spelling key where)};
		my $asked = sprintf $spelling, 'name';
		my ($asked_key, $row_key) = map { sprintf $key, $_ } $asked, 'username';

		return
		  "WITH names AS MATERIALIZED (SELECT name, $asked_key AS key FROM $NAMES)
			SELECT name, @{[ $found->($table, $row_key, $where) ]} AS answer,
				key IN (@{[ _heap_scan($table, $row_key, $where) ]}) AS taken,
				username_bloom.might_contain($target $asked) AS maybe
			FROM names";
	};

	return {
		answers => $answers,
		settings => \%INDEX_SCANS,
		locks_table => 1,
		gated => 1
	};
}

# One row for the driver to add up.  $2 is the table's epoch from before the
# transaction, or -1 to excuse nothing.
sub _comparison
{
	my ($table, $reader) = @_;
	my ($key, $where) = @{ $TABLES{$table} }{qw(key where)};
	my $matches = sprintf "$key = $key AND $where", 'username', '$1';

	return "SELECT 'tally', '$reader', '$table', compared, free, ruled_out,
			CASE WHEN differences IS NOT NULL THEN array_to_string(ARRAY(
				SELECT verdicts(differences, '$table', '$matches', \$2)), ' ') END
		FROM (SELECT count(*) AS compared, count(*) FILTER (WHERE NOT taken) AS free,
				count(*) FILTER (WHERE NOT maybe) AS ruled_out,
				array_agg((name, answer, taken, maybe)::difference) FILTER (
					WHERE answer IS DISTINCT FROM taken OR (taken AND NOT maybe))
					AS differences
			FROM (@{[ $READERS{$reader}{answers}->($table) ]} OFFSET 0) answers) counts";
}

# The comparison with constants in place of its parameters
sub _unprepared_comparison
{
	my ($table, $reader, @arguments) = @_;
	return _comparison($table, $reader) =~
	  s/('[^']*')|\$(\d)/$1 \/\/ $arguments[$2 - 1]/ger . ";\n";
}

sub _with_settings
{
	my ($reader, $sql) = @_;
	my $settings = $READERS{$reader}{settings} // {};
	my @names = sort keys %$settings;

	return join '', (map { "SET $_ = $settings->{$_};\n" } @names), $sql,
	  map { "RESET $_;\n" } @names;
}

# What a session runs before it can compare
sub prepare_comparisons
{
	my $sql = '';

	for my $table (sort keys %TABLES)
	{
		$sql .=
		  "PREPARE ${table}_$_(int, bigint, float8) AS "
		  . _comparison($table, $_) . ";\n"
		  for sort keys %READERS;
	}
	return $sql;
}

# Compares the latest names, or with $sweep all that the table has held lately.
# The session has locked the table, or is the one that migrates it.
sub compare
{
	my ($table, $epoch, $sweep) = @_;
	my $reader = $sweep ? 'batch' : pick(sort keys %READERS);
	my $count = $sweep ? 2 * $WINDOW : pick(100, 300, 2000);

	return _with_settings($reader,
		rand() < 0.5
		? "EXECUTE ${table}_$reader($count, $epoch, 0);\n"
		: _unprepared_comparison($table, $reader, $count, $epoch, 0));
}

# EXECUTE takes its snapshot before it locks, so this statement is not prepared.
sub compare_without_lock
{
	my ($table, $epoch, $pause) = @_;
	my $reader = pick(grep { $READERS{$_}{locks_table} } sort keys %READERS);

	return _with_settings($reader,
		_unprepared_comparison($table, $reader, 2000, $epoch, $pause));
}

# One reader's comparison of the latest names, unprepared and then prepared as
# "comparison".  It excuses nothing.
sub compare_by
{
	my ($table, $reader) = @_;
	my $comparison = _comparison($table, $reader);

	return map { _with_settings($reader, $_) }
	  _unprepared_comparison($table, $reader, 300, -1, 0),
	  "PREPARE comparison(int, bigint, float8) AS $comparison;
		EXECUTE comparison(300, -1, 0);\n";
}

1;
