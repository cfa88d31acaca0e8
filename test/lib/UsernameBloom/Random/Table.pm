# A random table "t" with indexes, filters and rows, and changes to it.
package UsernameBloom::Random::Table;

use strict;
use warnings;
use Exporter qw(import);

use List::Util qw(shuffle);
use UsernameBloom::Random::Types qw(%TYPES pick chance literal);

our @EXPORT_OK = qw(%LAYOUTS);

my @COLUMNS = qw(a b c);
my @PREDICATES = (
	'NOT deleted', 'deleted', 'score > 3', 'score > 6',
	'score IS NULL',
	'NOT deleted AND score > 3');

# Rows take their values from the numbers up to this one.
my $STORED_NUMBERS = 60;

# Ways to partition the table by something else than a key: its partition key,
# and its partitions' bounds.  The last partition has partitions of its own.
our %LAYOUTS = (
	'range partitions' => [
		'RANGE (id)',
		(map { "FOR VALUES FROM ($_) TO ($_ + 25)" } -50, -25, 0, 25, 50),
		'DEFAULT'
	],
	'list partitions' => [
		'LIST ((abs(id) % 7))',
		(map { "FOR VALUES IN ($_)" } 0 .. 2, '3, 4'),
		'DEFAULT', 'FOR VALUES IN (5)'
	],
	'hash partitions' => [
		'HASH (id)', map { "FOR VALUES WITH (MODULUS 6, REMAINDER $_)" } 0 .. 5
	]);

# "type" is that of the column "a", which is in the key of the first filter.
# Without a layout, the table is partitioned by "a" or not at all.
sub new
{
	my ($class, $type, $layout) = @_;
	my $self = bless { rows => [], last_id => 0, layout => $layout }, $class;

	$self->{types} =
	  { a => $type, map { $_ => pick(sort keys %TYPES) } qw(b c) };
	for my $column (@COLUMNS)
	{
		my $collations = $self->type_of($column)->{collations};

		$self->{collations}{$column} = pick(@$collations)
		  if $collations && chance(0.25);
	}

	my $first = {
		key => [
			shuffle map { $self->_key_column($_) }
			  @COLUMNS[ 0 .. pick(0, 0, 0, 1, 1, 2) ]
		],
		predicate => chance(0.4) ? pick(@PREDICATES) : undef,
		has_filter => 1
	};
	$self->{indexes} =
	  [ $first, map { $self->_twin($first) } 1 .. pick(1 .. 3) ];
	$self->{indexes}[$_]{name} = "index_$_" for keys @{ $self->{indexes} };
	$self->{partition_key} = $layout ? 'id' : pick(undef, undef, undef, 'a');
	return $self;
}

sub type_of
{
	my ($self, $column) = @_;
	return $TYPES{ $self->{types}{$column} };
}

sub random_predicate
{
	return pick(@PREDICATES);
}

sub _key_column
{
	my ($self, $column) = @_;
	my $type = $self->type_of($column);
	my %key = (column => $column, expression => '%s');

	$key{expression} = pick(@{ $type->{expressions} })
	  if $type->{expressions} && chance(0.25);
	$key{collation} = pick(@{ $type->{collations} })
	  if $type->{collations} && chance(0.3);
	return \%key;
}

# An index that differs from another in one way.  Some ways keep its equality.
sub _twin
{
	my ($self, $index) = @_;
	my @key = map { +{%$_} } @{ $index->{key} };
	my %twin = (%$index, key => \@key, has_filter => chance(0.2));
	my $changed = pick(@key);
	my $type = $self->type_of($changed->{column});
	my @changes = (
		sub {
			$twin{predicate} = $index->{predicate} ? undef : pick(@PREDICATES);
		},
		sub { $twin{predicate} = pick(@PREDICATES) },
		sub { %$changed = %{ $self->_key_column($changed->{column}) } },
		sub { @key = shuffle @key, $self->_key_column(pick(@COLUMNS)) },
		sub {
			@key = @key > 1 ? grep { $_ != $changed } @key : @key;
		});

	push @changes,
	  (sub { $changed->{collation} = pick(@{ $type->{collations} }) }) x 3
	  if $type->{collations};
	push @changes, sub { $changed->{pattern_ops} = 1 }
	  if $type->{pattern_ops};
	pick(@changes)->();
	return \%twin;
}

sub _collate
{
	my ($collation) = @_;
	return $collation ? " COLLATE $collation" : '';
}

sub _key_column_sql
{
	my ($self, $key) = @_;
	my $column = $key->{column};
	my $collation = $key->{collation} // $self->{collations}{$column} // '';
	my $sql = sprintf($key->{expression}, $column);

	# A pattern operator class needs its own type and a deterministic collation.
	my $pattern_ops =
	  $key->{pattern_ops} && $sql eq $column && $collation !~ /^any_/;

	return
		"($sql)"
	  . _collate($key->{collation})
	  . ($pattern_ops ? ' ' . $self->type_of($column)->{pattern_ops} : '')
	  . pick('', '', '', ' DESC', ' NULLS FIRST');
}

sub _create_index
{
	my ($self, $index) = @_;
	my @key = map { $self->_key_column_sql($_) } @{ $index->{key} };
	my $partition_key = $self->{partition_key};
	my $may_be_unique = !$partition_key
	  || grep { /^\($partition_key\)( DESC)?$/ } @key;

	return sprintf "CREATE %sINDEX $index->{name} ON t (%s)%s%s;\n",
	  $may_be_unique && chance(0.4) ? 'UNIQUE ' : '', join(', ', @key),
	  chance(0.3) ? ' INCLUDE (id, deleted, score)' : '',
	  $index->{predicate} ? " WHERE $index->{predicate}" : '';
}

# Some partitions have their columns in another order.
sub _create_by_layout
{
	my ($self, @orders) = @_;
	my ($key, @bounds) = @{ $LAYOUTS{ $self->{layout} } };
	my $sql = "CREATE TABLE t ($orders[0]) PARTITION BY $key;
		CREATE TABLE middle ($orders[1]) PARTITION BY HASH (@{[ pick('id', 'a') ]});
		ALTER TABLE t ATTACH PARTITION middle @{[ pop @bounds ]};\n";

	$self->{leaves} = [
		(map { [ "t_$_", 't', $bounds[$_] ] } keys @bounds),
		map {
			[
				"middle_$_", 'middle',
				"FOR VALUES WITH (MODULUS 2, REMAINDER $_)"
			]
		} 0 .. 1
	];
	for my $leaf (@{ $self->{leaves} })
	{
		my ($name, $parent, $bounds) = @$leaf;

		$sql .= "CREATE TABLE $name (@{[ pick(@orders) ]});
			ALTER TABLE $parent ATTACH PARTITION $name $bounds;\n";
	}
	return $sql;
}

# One partition has its columns in another order, and partitions of its own.
sub _create_table
{
	my ($self) = @_;
	my @columns = (
		'id int',
		(   map { "$_ $self->{types}{$_}" . _collate($self->{collations}{$_}) }
			  @COLUMNS),
		'deleted boolean',
		'score int');
	my ($forward, $backward) = map { join ', ', @$_ } \@columns,
	  [ reverse @columns ];
	my $key = $self->{partition_key};

	return "CREATE TABLE t ($forward);\n" if !$key;
	return $self->_create_by_layout($forward, $backward) if $self->{layout};
	return "CREATE TABLE t ($forward) PARTITION BY HASH ($key);
		CREATE TABLE t_0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE t_1 ($backward) PARTITION BY HASH ($key);
		CREATE TABLE t_1_1 PARTITION OF t_1 FOR VALUES WITH (MODULUS 4, REMAINDER 1);
		CREATE TABLE t_1_3 PARTITION OF t_1 FOR VALUES WITH (MODULUS 4, REMAINDER 3);
		ALTER TABLE t ATTACH PARTITION t_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);\n";
}

sub _for_each_filter
{
	my ($self, $function) = @_;
	return join '', map { "SELECT username_bloom.$function('$_->{name}');\n" }
	  grep { $_->{has_filter} } @{ $self->{indexes} };
}

# SQL that prints "t" for each filter once it is ready
sub wait_ready
{
	my ($self) = @_;
	return $self->_for_each_filter('wait_ready');
}

# SQL that makes the table and a view "v" of it.  The order of the indexes
# decides between those of equal cost.
sub create
{
	my ($self) = @_;
	return join '', "DROP TABLE IF EXISTS t CASCADE;\n", $self->_create_table,
	  (map { $self->_create_index($_) } shuffle @{ $self->{indexes} }),
	  "CREATE VIEW v AS TABLE t;\n", $self->_insert(80),
	  pick('', "ANALYZE t;\n", "VACUUM ANALYZE t;\n"),
	  $self->_for_each_filter('attach');
}

# A row is a hash of each column's number and value.
sub _new_row
{
	my ($self, $numbers) = @_;
	my %row;

	for my $column (@COLUMNS)
	{
		my $number = 14 + int rand $numbers;    # above what "handle" rejects
		my $value = $self->type_of($column)->{value}->($number);

		$row{$column} =
		  { number => $number, value => chance(0.08) ? undef : $value };
	}
	return \%row;
}

sub _stored_values
{
	my ($self) = @_;
	my $row = $self->_new_row($STORED_NUMBERS);

	push @{ $self->{rows} }, $row;
	return join ', ', (map { literal($row->{$_}{value}) } @COLUMNS),
	  pick(qw(true false false)), pick('NULL', 0 .. 9);
}

# Values for a query to seek, by column.  Most are those of a row that has been
# written, often lately, or are equal to them under some equality.
sub sought_values
{
	my ($self) = @_;
	my $rows = $self->{rows};
	my $row =
		chance(0.3) ? $self->_new_row(3 * $STORED_NUMBERS)
	  : chance(0.3) ? $rows->[ -1 - int rand 5 ]
	  : pick(@$rows);

	return {
		map {
				$_ => chance(0.75)
			  ? $row->{$_}{value}
			  : $self->type_of($_)->{value}
			  ->(chance(0.05) ? 13 : $row->{$_}{number})
		} @COLUMNS
	};
}

sub _insert
{
	my ($self, $count) = @_;
	my @rows =
	  map { '(' . ++$self->{last_id} . ', ' . $self->_stored_values . ')' }
	  1 .. $count;

	return
	  "INSERT INTO t VALUES @{[ join ', ', @rows ]} ON CONFLICT DO NOTHING;\n";
}

# SQL that changes rows, and holds up no reader
sub write_rows
{
	my ($self) = @_;
	my $some = 'id % 10 = ' . int rand 10;
	my $update = pick(
		'deleted = NOT deleted',
		'score = 9 - score',
		$self->{layout} ? ('id = -id') x 2 : (),
		'(a, b, c, deleted, score) = (' . $self->_stored_values . ')');

	return $self->_insert(4) . pick(
		"DELETE FROM t WHERE $some;\n",
		"DO \$\$ BEGIN UPDATE t SET $update WHERE $some;
			EXCEPTION WHEN unique_violation THEN END \$\$;\n");
}

# SQL that changes one partition of a table with a layout
sub change_partition
{
	my ($self) = @_;
	my ($name, $parent, $bounds) = @{ pick(@{ $self->{leaves} }) };
	my $columns = 'a, b, c, deleted, score';
	my $detach = "ALTER TABLE $parent DETACH PARTITION $name;";
	my $attach = "ALTER TABLE $parent ATTACH PARTITION $name $bounds;";
	my $save = "CREATE TABLE saved AS TABLE $name;";
	my $reload = "INSERT INTO t (id, $columns) SELECT -id, $columns FROM saved;
		DROP TABLE saved;";

	# The middle level may be partitioned by "a".
	my $rename =
	  $parent eq 't'
	  ? "UPDATE $name SET ($columns) = (@{[ $self->_stored_values ]}) WHERE id % 3 = 0;"
	  : '';

	return pick(
		"$detach $rename $attach",
		"$detach $rename $attach",
		"$save TRUNCATE $name; $reload",
		"$save DROP TABLE $name;
		 CREATE TABLE $name PARTITION OF $parent $bounds; $reload",
		"VACUUM FULL $name;") . "\n";
}

# SQL that asks for new builds, and holds up no reader
sub rebuild
{
	my ($self) = @_;
	return $self->_for_each_filter('rebuild');
}

# The same without the deleted keys.  It would wait for an open cursor's pin.
sub vacuum_and_rebuild
{
	my ($self) = @_;
	return "VACUUM (INDEX_CLEANUP on, TRUNCATE off) t;\n" . $self->rebuild;
}

# SQL that puts the filters out of use until they have been built again
sub migrate
{
	my ($self) = @_;
	my $attach = $self->_for_each_filter('attach');

	return "REINDEX TABLE t;\n" if chance(0.3);
	return pick(
		"ALTER TABLE t DISABLE TRIGGER USER;\n",
		$self->_for_each_filter('detach'))
	  . $self->_insert(5)
	  . $attach;
}

1;
