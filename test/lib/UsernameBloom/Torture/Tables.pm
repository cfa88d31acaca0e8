# The torture test's tables, and the statements that create and fill them.
package UsernameBloom::Torture::Tables;

use strict;
use warnings;
use Exporter qw(import);

our @EXPORT_OK = qw(%TABLES $WINDOW pick create_tables create_index attach
  sign_up permanent_rows);

# The tables hold what was written under the last so many numbers.
our $WINDOW = 16_000;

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
	my ($table, $realm) = @_;

	$realm //= 1;
	return "INSERT INTO $table ($COLUMNS)
		SELECT -n, 'Permanent' || n, $realm, false, -1
		FROM generate_series(1, 20) n ON CONFLICT DO NOTHING;\n";
}

1;
