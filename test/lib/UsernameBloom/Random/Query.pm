# A random query on a UsernameBloom::Random::Table.  It is written for one of
# the indexes, but strays from that index's definition now and then.
package UsernameBloom::Random::Query;

use strict;
use warnings;
use Exporter qw(import);

use List::Util qw(shuffle);
use UsernameBloom::Random::Types qw(pick chance literal);

our @EXPORT_OK = qw(%SHAPES);

our %SHAPES = (
	'an equality' => sub { $_[0]->_select($_[0]->_matches(0)) },
	'an IN list' => sub { $_[0]->_select($_[0]->_matches(0, \&_in_list)) },
	'an array' => sub { $_[0]->_select($_[0]->_matches(0, \&_in_array)) },
	'an OR' => sub {
		$_[0]->_select(join ' OR ', map { $_[0]->_matches($_) } 0 .. 2);
	},
	'a UNION ALL' => sub {
		join ' UNION ALL ',
		  map { 'SELECT id FROM t WHERE ' . $_[0]->_matches($_) } 0 .. 1;
	},
	'a join' => \&_join,
	'a subquery' => \&_subquery,);

sub new
{
	my ($class, $table, $index, $shape) = @_;
	my $self = bless { table => $table, index => $index, parameters => [] },
	  $class;

	$self->{sql} = $SHAPES{$shape}->($self);
	return $self;
}

# The query with parameters
sub sql
{
	my ($self) = @_;
	return $self->{sql};
}

# Literals for the parameters, different ones at each call
sub arguments
{
	my ($self) = @_;
	my @sought = map { $self->{table}->sought_values } 1 .. 8;

	return map { literal($_->(@sought)) } @{ $self->{parameters} };
}

sub with_constants
{
	my ($self) = @_;
	my @arguments = $self->arguments;

	return $self->{sql} =~ s/\$(\d+)/$arguments[$1 - 1]/gr;
}

# Adds a parameter.  "make" gets a list of sought_values(), and gives its value.
sub _parameter
{
	my ($self, $type, $make) = @_;

	push @{ $self->{parameters} }, $make;
	return '$' . @{ $self->{parameters} } . "::$type";
}

sub _value_type
{
	my ($self, $column) = @_;
	my $type = $self->{table}->type_of($column);

	return pick(@{ $type->{compared_with} })
	  if $type->{compared_with}
	  && chance($self->{table}{types}{$column} =~ /^int/ ? 0.6 : 0.2);
	return $type->{cast} // $self->{table}{types}{$column};
}

# Makes an integer fit its type.  In a wide type it is sometimes one that a
# narrow column cannot hold, but whose low bits equal a stored value's.
sub _fit
{
	my ($value, $type) = @_;
	my ($bytes) = $type =~ /^int(\d)/;

	return $value if !$bytes || !defined $value;
	return $value % 1000 if abs $value >= 2**(8 * $bytes - 1);
	return $bytes > 2 && chance(0.1) ? $value + (1 << 4 * $bytes) : $value;
}

# A parameter with a column's value in the sought row of that number
sub _value
{
	my ($self, $column, $row, $type) = @_;

	$type //= $self->_value_type($column);
	return $self->_parameter($type, sub { _fit($_[$row]{$column}, $type) });
}

# An array that may be NULL or empty, hold NULLs, or have two dimensions
sub _array
{
	my ($self, $column) = @_;
	my $type = $self->_value_type($column);

	return $self->_parameter(
		"$type\[]",
		sub {
			my @elements = map { defined $_ ? qq{"$_"} : 'NULL' }
			  map { _fit($_->{$column}, $type) } @_;
			my $list = join ',', @elements;

			return pick(("{$list}") x 9, "{{$list},{$list}}", '{}', undef);
		});
}

sub _in_list
{
	my ($self, $key) = @_;
	my $type = $self->_value_type($key->{column});
	my @values =
	  map {
		sprintf $key->{expression}, $self->_value($key->{column}, $_, $type)
	  } 0 .. pick(1 .. 5);

	return pick(('IN') x 9, 'NOT IN') . ' (' . join(', ', @values) . ')';
}

sub _in_array
{
	my ($self, $key) = @_;
	my $array = $self->_array($key->{column});

	$array = sprintf "ARRAY(SELECT $key->{expression} FROM unnest(%s) e)", 'e',
	  $array
	  if $key->{expression} ne '%s' || chance(0.2);
	return pick(('= ANY') x 12, '= ALL', '> ANY', '<> ALL') . " ($array)";
}

# "row" is the number of a sought row, or the alias of an outer relation.
sub _comparison
{
	my ($self, $key, $row) = @_;
	my $column = $key->{column};

	return pick('IS NULL', 'IS NULL', 'IS NOT NULL') if chance(0.06);

	my $value = $row =~ /\d/ ? $self->_value($column, $row) : "$row.$column";
	my $operator =
	  chance(0.9) ? '=' : pick(qw(< <= >= > <>), 'IS NOT DISTINCT FROM');

	$value = sprintf $key->{expression}, $value if chance(0.9);
	return "$operator " . pick(($value) x 9, "(SELECT $value)");
}

# The index's expression and collation, or seldom others
sub _operand
{
	my ($self, $key) = @_;
	my $collations = $self->{table}->type_of($key->{column})->{collations};
	my $collation = $collations
	  && chance(0.1) ? pick(undef, @$collations) : $key->{collation};
	my $operand = sprintf chance(0.95) ? $key->{expression} : '%s',
	  "t.$key->{column}";

	return $collation ? "$operand COLLATE $collation" : $operand;
}

# A condition on the index's key.  "list" makes the comparison for one column,
# or seldom for several.
sub _matches
{
	my ($self, $row, $list) = @_;
	my ($table, $index) = @$self{qw(table index)};
	my @key = shuffle @{ $index->{key} };
	my @conditions;

	pop @key if @key > 1 && chance(0.1);
	push @key, pick(@key) if chance(0.1);
	for my $key (@key)
	{
		my $comparison =
			$list && (!@conditions || chance(0.1))
		  ? $self->$list($key)
		  : $self->_comparison($key, $row);

		push @conditions, $self->_operand($key) . " $comparison";
	}

	my @others = (
		chance(0.9) ? $index->{predicate} : undef,
		chance(0.3) ? $table->{indexes}[0]{predicate} : undef,
		chance(0.1) ? $table->random_predicate : undef);

	# An error that depends on which rows the scan finds
	unshift @others, '1 / (score % 3) >= 0' if chance(0.1);
	push @conditions,
	  map { s/\b(deleted|score)\b/t.$1/gr } grep { defined } @others;
	return '(' . join(' AND ', @conditions) . ')';
}

sub _select
{
	my ($self, $condition) = @_;
	my @key = @{ $self->{index}{key} };
	my $columns =
	  pick(('*', 'id', join ', ', map { $_->{column} } @key) x 2, 't');
	my $order = ' ORDER BY ' . $self->_operand($key[0]) . pick('', ' DESC');
	my $limit = pick('', '', '', ' LIMIT 2');

	return pick(
		"SELECT tableoid::regclass, ctid FROM t WHERE $condition",
		"SELECT min(score), max(score), count(*) FROM t WHERE $condition",
		"WITH w AS MATERIALIZED (SELECT id FROM t WHERE $condition) TABLE w"
	) if chance(0.15);

	# Which rows pass a LIMIT must not depend on the plan, if that may change.
	$order .= ', t.id' if $self->{table}{partition_key};
	$order = '' if !($limit && $self->{table}{partition_key}) && chance(0.67);

	return
		"SELECT $columns FROM "
	  . pick('t', 't', 'v t')
	  . " WHERE $condition$order$limit";
}

# A relation "o" for a nested loop or a subquery to take its values from
sub _outer
{
	my ($self) = @_;
	my %types = map { $_ => $self->_value_type($_) } qw(a b c);
	my @rows;

	return '(SELECT * FROM t WHERE id % 9 = 0 OFFSET 0) o' if chance(0.2);
	for my $row (0 .. 5)
	{
		push @rows, join ', ',
		  map { $self->_value($_, $row, $types{$_}) } qw(a b c);
	}
	return '(VALUES (' . join('), (', @rows) . ')) o(a, b, c)';
}

sub _join
{
	my ($self) = @_;
	my $form = pick(
		'SELECT o.a, t.id FROM %s JOIN t ON %s',
		'SELECT o.a, t.id FROM %s LEFT JOIN t ON %s',
		'SELECT o.a, l.id FROM %s, LATERAL (SELECT id FROM t WHERE %s OFFSET 0) l',
		'SELECT o.a FROM %s WHERE EXISTS (SELECT FROM t WHERE %s)',
		'SELECT o.a FROM %s WHERE NOT EXISTS (SELECT FROM t WHERE %s)');

	return sprintf $form, $self->_outer,
	  $self->_matches(chance(0.85) ? 'o' : 0);
}

# A scalar subquery raises an error if it finds two rows.
sub _subquery
{
	my ($self) = @_;
	my $order = $self->{table}{partition_key} ? ' ORDER BY t.id' : '';
	my $form = pick('EXISTS (%s)', "ARRAY(%s$order)", '(%s)');

	return sprintf "SELECT $form",
	  'SELECT id FROM t WHERE ' . $self->_matches(0)
	  if chance(0.3);
	return sprintf "SELECT $form FROM %s",
	  'SELECT id FROM t WHERE ' . $self->_matches('o'), $self->_outer;
}

1;
