# Column types for random tables, and values of them.
package UsernameBloom::Random::Types;

use strict;
use warnings;
use Exporter qw(import);

our @EXPORT_OK = qw(%TYPES $TYPES_SETUP pick chance literal);

sub pick
{
	my @choices = @_;
	return $choices[ rand @choices ];
}

sub chance
{
	my ($probability) = @_;
	return rand() < $probability;
}

# The values contain no quotes or backslashes.
sub literal
{
	my ($value) = @_;
	return defined $value ? "'$value'" : 'NULL';
}

our $TYPES_SETUP = q{
	CREATE EXTENSION citext;
	CREATE DOMAIN handle AS varchar(20) CHECK (VALUE <> 'name13');
	CREATE COLLATION english (provider = icu, locale = 'en');
	CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
	CREATE COLLATION any_accent (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
};

# The fourth and fifth have an a with a diaeresis, in UTF-8.
sub _string
{
	my ($number) = @_;
	return sprintf pick(
		'name%d', 'Name%d', 'NAME%d', "n\xc3\xa4me%d",
		"N\xc3\x84ME%d", 'name%d '),
	  $number;
}

# Half of the numbers need the type's whole width.
sub _integer
{
	my ($bits) = @_;
	return sub {
		my ($number) = @_;
		return pick(1, -1) * ($number + ($number % 2 << $bits - 2));
	};
}

my @DETERMINISTIC = ('"C"', 'english');
my %STRING = (
	value => \&_string,
	compared_with => [qw(text varchar bpchar name citext)],
	expressions => [ 'lower(%s)', 'upper(%s::text)', q{coalesce(%s, '')} ],
	collations => [ @DETERMINISTIC, qw(any_case any_accent) ]);
my %INTEGER = (
	compared_with => [ (qw(int2 int4 int8)) x 3, 'numeric' ],
	expressions => [ 'abs(%s)', '(%s / 2)' ]);
my %FLOAT = (
	value => sub { $_[0] % 9 ? $_[0] / 4 : pick(qw(0 -0 NaN)) },
	compared_with => [qw(float4 float8)]);

# value          makes a value from a number; some equalities tell apart the
#                values of one number, and others do not
# cast           the type of a value that a query seeks, if not the column's
# compared_with  other types for that value
# expressions, collations, pattern_ops   what an index can apply to the column
our %TYPES = (
	text => { %STRING, pattern_ops => 'text_pattern_ops' },
	'varchar(20)' =>
	  { %STRING, cast => 'varchar', pattern_ops => 'varchar_pattern_ops' },
	'char(12)' =>
	  { %STRING, cast => 'bpchar', pattern_ops => 'bpchar_pattern_ops' },
	handle => { %STRING, pattern_ops => 'text_pattern_ops' },
	name => {
		%STRING,
		expressions => [ 'lower(%s)', 'upper(%s::text)' ],
		collations => \@DETERMINISTIC
	},
	citext => {
		%STRING,
		expressions => [ '(%s::text)', 'lower(%s::text)' ],
		collations => \@DETERMINISTIC,
		pattern_ops => 'citext_pattern_ops'
	},
	int2 => { %INTEGER, value => _integer(16) },
	int4 => { %INTEGER, value => _integer(32) },
	int8 => { %INTEGER, value => _integer(64) },
	float4 => {%FLOAT},
	float8 => {%FLOAT},
	numeric => {
		value => sub { $_[0] . pick('', '.0', '.000') },
		compared_with => ['float8']
	},
	date => {
		value => sub { (1900 + $_[0]) . '-01-01' },
		compared_with => [qw(timestamp timestamptz)]
	},
	uuid => { value => sub { sprintf '%032x', $_[0] } },);

1;
